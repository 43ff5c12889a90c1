package sema

import (
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// ofTask implements a builtin that gives an integer of the current task, or of the task in its argument.
func ofTask(op Op) implementation {
	return one(func(call *builtinCall) value { return call.word(op, call.at, call.taskArg()...) })
}

func (call *builtinCall) comm() value {
	return call.apply(OpComm, types.Text(object.CommSize), call.at, call.taskArg()...)
}

func (call *builtinCall) task() value {
	task := call.apply(OpTask, call.site.kernelPointer("struct task_struct", call.at), call.at)
	if slices.ContainsFunc(call.probe.Sites, func(site *target.Site) bool { return site.Owners != nil }) {
		return call.apply(OpConvert, task.Type.OrNil(), call.at, task) // a socket may have none
	}
	return task
}

func (call *builtinCall) traced() value {
	if call.runTimeType(call.arg(0)).Kind == types.Int {
		return call.test(OpTraced, call.at, call.intArg(0))
	}
	return call.test(OpTraced, call.at, call.taskArg()...)
}

// taskArg returns the task that a builtin was given, or nothing.
func (call *builtinCall) taskArg() []*Node {
	if len(call.args.terms) == 0 {
		return nil
	}
	return []*Node{call.taskIn(call.arg(0), call.name)}
}

// taskIn checks an argument of a function that takes a task.
func (b *builder) taskIn(task term, function string) *Node {
	if t := b.runTimeType(task); !pointsTo(t, "task_struct") && !b.isNil(task) {
		hint := `cast("struct task_struct *", p) says that a pointer is one`
		if t.Kind == types.Int {
			hint = "a probe cannot find a task by its id"
		}
		fail(task.at, hint, "%s takes a struct task_struct *, not %s", function, b.describeC(task))
	}
	b.requirePresent(task, "read through")
	return b.node(task)
}
