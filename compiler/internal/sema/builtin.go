package sema

import (
	"fmt"
	"strings"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A builtinCall is a call of one of gtr's or Lua's functions.
type builtinCall struct {
	*checker
	name    string
	args    list
	at      diag.Span
	written *syntax.Call // nil if a loop or a metatable made the call
}

func (call *builtinCall) usage() string {
	b := call.builtins[call.name]
	return "it is " + b.Name + b.Signature
}

// arg returns an argument that must be there.
func (call *builtinCall) arg(i int) term {
	if i >= len(call.args.terms) {
		call.fail(call.at, call.usage(), "%s needs more arguments", call.name)
	}
	return call.args.terms[i]
}

// optional returns an argument, or fallback if it is absent or nil.
func (call *builtinCall) optional(i int, fallback value) term {
	if t := call.args.get(i, call.at); t.value != (known{}) {
		return t
	}
	return term{fallback, call.at}
}

// exact returns the arguments, whose number must be known.
func (call *builtinCall) exact() []term {
	if call.args.count != nil {
		call.fail(call.at, "put the last argument in parentheses, which makes it one value",
			"the number of values that %s gets here is known only at run time", call.name)
	}
	return call.args.terms
}

func (call *builtinCall) role(i int) string { return fmt.Sprintf("argument %d of %s", i+1, call.name) }

func (call *builtinCall) intArg(i int) *Node { return call.integer(call.arg(i), call.role(i)) }

// limit returns an optional constant size.
func (call *builtinCall) limit(i int, fallback, most int64) int {
	return call.constantInt(call.optional(i, knownInt(fallback)), call.role(i), 1, most)
}

func (c *checker) builtin(call *builtinCall) list {
	b, declared := call.builtins[call.name]
	if !declared || b.Side&builtin.Probe == 0 {
		c.fail(call.at, hostOnlyHint(call.name), "a probe cannot call %s", call.name)
	}
	// Lua's own functions ignore what they have no use for; for gtr's it is a slip.
	if most := mostArguments(b.Signature); !b.Standard && len(call.args.terms) > most && call.args.count == nil {
		c.fail(call.args.terms[most].at, call.usage(), "too many arguments for %s", call.name)
	}
	switch call.name {
	case "select":
		return c.selectArgs(call)
	case "assert":
		c.faultIf(call.arg(0), false, c.faultMessage(call, 1, "an assertion failed"))
		return call.args
	case "string.byte":
		return c.stringByte(call)
	case "string.find":
		return c.stringFind(call)
	case "string.unpack":
		return c.stringUnpack(call)
	}
	for _, group := range []func(*builtinCall) value{c.contextBuiltin, c.memoryBuiltin, c.typeBuiltin, c.standardBuiltin} {
		if v := group(call); v != nil {
			return single(v, call.at)
		}
	}
	c.effectBuiltin(call)
	return list{}
}

func mostArguments(signature string) int {
	switch {
	case strings.Contains(signature, "..."):
		return maxSteps
	case signature == "()":
		return 0
	}
	return strings.Count(signature, ",") + 1
}

func hostOnlyHint(name string) string {
	switch name {
	case "string.format":
		return "use printf, or emit an event and format it in its handler"
	case "os.time", "os.clock", "os.date":
		return "now() gives nanoseconds, and walltime() turns those into a date on the host"
	case "math.random":
		return "random() works in a probe"
	case "pcall", "xpcall":
		return "try(expr) gives nil where expr would fault"
	case "map", "shared", "event":
		return "make it outside the probe, and use it inside"
	case "table.insert", "table.remove":
		return "keep what grows in a map()"
	case "value", "rows", "drain":
		return aggregationHint
	}
	return "call it outside the probe, or emit an event and call it in the handler"
}

func (c *checker) faultMessage(call *builtinCall, i int, fallback string) string {
	return c.constantString(call.optional(i, knownString(fallback)), "the message of "+call.name)
}

func (c *checker) effectBuiltin(call *builtinCall) {
	for kind := capture.Count; kind <= capture.Hist; kind++ {
		if call.name == kind.String() {
			c.inlineAggregate(call, kind)
			return
		}
	}
	switch call.name {
	case "print":
		c.print(call)
	case "printf":
		c.printf(call)
	case "error":
		c.faultIf(term{knownBool(true), call.at}, true, c.faultMessage(call, 0, "error() was called"))
	case "exit":
		exit := &Node{Op: OpExit, At: call.at}
		if status := call.optional(0, known{}); status.value != (known{}) {
			exit.Args = []*Node{c.integer(status, "the exit status")}
		}
		c.add(exit)
		c.jump(c.abort, list{})
		c.mustGoOn()
	case "try":
		c.fail(call.at, "write try(expr)", "try cannot be called through another function")
	default:
		c.check(call.at, &diag.InternalError{Problem: "the builtin " + call.name + " is declared for probes, and has no code"})
	}
}

func (c *checker) contextBuiltin(call *builtinCall) value {
	switch call.name {
	case "pid", "tid", "ppid", "uid", "gid", "cgroup":
		op := map[string]Op{"pid": OpPID, "tid": OpTID, "ppid": OpPPID, "uid": OpUID, "gid": OpGID, "cgroup": OpCgroup}[call.name]
		return c.word(op, call.at, c.taskArg(call)...)
	case "comm":
		return c.apply(OpComm, types.Text(object.CommSize), call.at, c.taskArg(call)...)
	case "traced":
		if c.runTimeType(call.arg(0)).Kind == types.Int {
			return c.test(OpTraced, call.at, call.intArg(0))
		}
		return c.test(OpTraced, call.at, c.taskArg(call)...)
	case "task":
		return c.apply(OpTask, c.kernelPointer("struct task_struct", call.at), call.at)
	case "cpu", "now", "random":
		return c.word(map[string]Op{"cpu": OpCPU, "now": OpNow, "random": OpRandom}[call.name], call.at)
	case "site":
		c.readsSite = true
		return known{capture.String(c.site.Name), OpSiteName}
	case "func":
		c.readsSite = true
		return known{capture.String(c.site.Func), OpFuncName}
	case "reg":
		return c.register(call)
	case "kstack":
		return c.kernelStack(call)
	case "ustack":
		return c.stack(OpUserStack, call.limit(0, deepestStack, deepestStack), len(call.args.terms) == 0, call.at)
	case "within":
		return c.within(call)
	}
	return nil
}

// taskArg returns the task that a builtin was given, or nothing.
func (c *checker) taskArg(call *builtinCall) []*Node {
	if len(call.args.terms) == 0 {
		return nil
	}
	task := call.arg(0)
	if t := c.runTimeType(task); !pointsTo(t, "task_struct") && !c.isNil(task) {
		hint := `cast("struct task_struct *", p) says that a pointer is one`
		if t.Kind == types.Int {
			hint = "a probe cannot find a task by its id"
		}
		c.fail(task.at, hint, "%s takes a struct task_struct *, not %s", call.name, c.describeC(task))
	}
	c.present(task, "read through")
	return []*Node{c.node(task)}
}
