package dispatch

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// The tracepoints at which the scope changes.
const (
	newTask = "task_newtask"
	exec    = "sched_process_exec"
)

func onRawTracepoint(unit *lower.Unit, name string, body func(p *lower.Program)) Program {
	p := unit.NewInternalProgram()
	p.Identify()
	body(p)
	p.Return(0)
	return Program{Program: p.Program, RawTracepoint: name}
}

// markedAs returns the value for the scope bit of the current task, or of a new task that it has
// created. When the whole system is traced, the bits mark gtr's own threads. In the other scopes
// they mark the threads in scope.
func markedAs(p *lower.Program, isThread *ssa.Value) *ssa.Value {
	switch p.Scope {
	case object.WholeSystem:
		return p.Binary(ssa.OpAnd, p.Not(p.InScope()), isThread)
	case object.OneProcess:
		return p.Binary(ssa.OpAnd, p.InScope(), isThread)
	}
	return p.InScope()
}

// markNewTask sets or clears the scope bit of a new thread or process before it runs, so that a
// reused id does not keep an old bit. It runs in the parent.
func markNewTask(p *lower.Program, task *ssa.Value) (isThread *ssa.Value) {
	isThread = p.Binary(ssa.OpNe, p.Field(task, "task_struct", "pid"), p.Field(task, "task_struct", "tgid"))
	p.SetScopeBit(p.ThreadID(task), markedAs(p, isThread))
	return isThread
}

// onNewTask returns the programs that mark each task as soon as it is created, so that probes on
// the fork can ask about it. A kernel that preempts raw tracepoints may skip that program. There
// the task is marked again at its first wake-up, which happens under a lock that keeps preemption
// off.
func onNewTask(unit *lower.Unit) []Program {
	mark := func(p *lower.Program) { markNewTask(p, p.ContextWord(0)) }
	markAndCount := func(p *lower.Program) {
		if isThread := markNewTask(p, p.ContextWord(0)); unit.Scope == object.ProcessTree {
			p.If(p.Binary(ssa.OpAnd, p.InScope(), p.Not(isThread)), func() {
				p.Atomic(ssa.OpAtomicAdd, p.Global(unit.Control(), object.ControlForks), 0, p.Const(1))
			})
		}
	}
	if !unit.Kernel.MayPreemptRawTracepoints() {
		return []Program{onRawTracepoint(unit, newTask, markAndCount)}
	}
	early := onRawTracepoint(unit, newTask, mark)
	early.Redundant = true
	return []Program{early, onRawTracepoint(unit, "sched_wakeup_new", markAndCount)}
}

// admitCommand puts the traced command in scope at its exec, if the current process is the one at
// ControlPending.
func admitCommand(p *lower.Program) {
	pending := p.Global(p.Control(), object.ControlPending)
	p.If(p.Binary(ssa.OpEq, p.Load(pending, 0, 8), p.PID()), func() {
		p.SetScopeBit(p.PID(), p.Const(1))
		p.Store(pending, 0, 8, p.Const(0))
	})
}

// execCopies is how many copies of the exec program are attached on a kernel that preempts raw
// tracepoints, where no tracepoint in an exec runs with preemption off. An exec is missed only if,
// on its CPU, a task has been preempted inside each of the copies. Together they take some tens of
// nanoseconds for each exec. A classic tracepoint would never be skipped, but detaching it would
// add an RCU grace period to the end of every run.
const execCopies = 4

// FollowProcess returns the programs that keep the ScopeBits up to date when a process is traced.
func FollowProcess(unit *lower.Unit) []Program {
	programs, copies := onNewTask(unit), 1
	if unit.Kernel.MayPreemptRawTracepoints() {
		copies = execCopies
	}
	counted := unit.AddMap(&object.Map{Name: "exec", Role: object.Private, Type: object.Array, KeySize: 4, ValueSize: types.WordSize, MaxEntries: 1})
	for range copies {
		program := onRawTracepoint(unit, exec, func(p *lower.Program) {
			admitCommand(p)
			countNewLeader(p, p.Global(counted, 0))
		})
		program.Redundant = copies > 1
		programs = append(programs, program)
	}
	return programs
}

// countNewLeader counts an exec by a thread of the target other than its main thread. The word at
// last has the self_exec_id of the exec that was counted last, so that several copies of the
// program count it once.
func countNewLeader(p *lower.Program, last *ssa.Value) {
	before, now := p.Extend(p.ContextWord(8), 32, false), p.Extend(p.Query(asm.FnGetCurrentPidTgid), 32, false)
	p.If(p.Binary(ssa.OpAnd, p.Binary(ssa.OpNe, before, now), isTarget(p)), func() {
		number := p.OwnInteger("self_exec_id")
		p.If(p.Binary(ssa.OpNe, p.Load(last, 0, types.WordSize), number), func() {
			p.Store(last, 0, types.WordSize, number)
			p.Atomic(ssa.OpAtomicAdd, p.Global(p.Control(), object.ControlNewLeader), 0, p.Const(1))
		})
	})
}

// followThreads returns the programs that keep the ScopeBits up to date for traced(), in the scopes
// that do not otherwise use them.
func followThreads(unit *lower.Unit) []Program {
	return append(onNewTask(unit),
		onRawTracepoint(unit, "sched_switch", func(p *lower.Program) { p.SetScopeBit(p.TID(), markedAs(p, p.Const(1))) }))
}

// precedesScope reports whether a site fires before gtr's own scope programs on the same
// tracepoint.
func precedesScope(site *target.Site) bool {
	return site.Iterator && (site.Func == newTask || site.Func == exec)
}

// updateScope does the work of those scope programs early, so that the site's probes see the new
// scope.
func (p *program) updateScope(site *target.Site) {
	switch {
	case !precedesScope(site):
	case site.Func == exec && (p.Scope == object.ProcessTree || p.Scope == object.OneProcess):
		admitCommand(p.Program)
	case site.Func == newTask:
		markNewTask(p.Program, p.ContextWord(site.Args()[0].Loc.Offset))
	}
}
