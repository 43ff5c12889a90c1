package support

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

func onRawTracepoint(unit *lower.Unit, name string, body func(p *lower.Program)) Program {
	p := unit.NewProgram(target.RawTracepoint)
	p.Identify()
	body(p)
	p.Return(0)
	return Program{Program: p.Program, RawTracepoint: name}
}

// onNewTask sets or clears the bit of each new thread or process before it runs,
// so that an id that is used again carries no old mark. It runs in the parent.
func onNewTask(unit *lower.Unit, bit func(p *lower.Program, isThread *ssa.Value) *ssa.Value) Program {
	return onRawTracepoint(unit, "task_newtask", func(p *lower.Program) {
		const cloneThreadBit = 16
		task, flags := p.ContextWord(0), p.ContextWord(8)
		p.SetScopeBit(p.ThreadID(task), bit(p, p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, flags, cloneThreadBit), 1)))
	})
}

// FollowProcess returns the programs that keep the ScopeBits of a process's scope.
func FollowProcess(unit *lower.Unit) []Program {
	return []Program{
		onNewTask(unit, func(p *lower.Program, isThread *ssa.Value) *ssa.Value {
			if unit.Scope == object.OneProcess {
				return p.Binary(ssa.OpAnd, p.InScope(), isThread)
			}
			inScope := p.InScope()
			p.If(p.Binary(ssa.OpAnd, inScope, p.Not(isThread)), func() {
				p.Atomic(ssa.OpAtomicAdd, p.Global(unit.Control(), object.ControlForks), 0, p.Const(1))
			})
			return inScope
		}),
		onRawTracepoint(unit, "sched_process_exec", func(p *lower.Program) {
			pending := p.Global(unit.Control(), object.ControlPending)
			p.If(p.Binary(ssa.OpEq, p.Load(pending, 0, 8), p.PID()), func() {
				p.SetScopeBit(p.PID(), p.Const(1))
				p.Store(pending, 0, 8, p.Const(0))
			})
			before, now := p.Extend(p.ContextWord(8), 32, false), p.Extend(p.Query(asm.FnGetCurrentPidTgid), 32, false)
			p.If(p.Binary(ssa.OpAnd, p.Not(p.Binary(ssa.OpEq, before, now)), isTarget(p)), func() {
				p.Atomic(ssa.OpAtomicAdd, p.Global(unit.Control(), object.ControlNewLeader), 0, p.Const(1))
			})
		}),
	}
}

// followThreads keeps the ScopeBits for traced(), where the scope is not made of
// them. In the whole system's scope they mark gtr's own threads instead.
func followThreads(unit *lower.Unit) []Program {
	bit := func(p *lower.Program, isThread *ssa.Value) *ssa.Value {
		if unit.Scope == object.WholeSystem {
			return p.Binary(ssa.OpAnd, p.Not(p.InScope()), isThread)
		}
		return p.InScope()
	}
	return []Program{
		onNewTask(unit, bit),
		onRawTracepoint(unit, "sched_switch", func(p *lower.Program) { p.SetScopeBit(p.TID(), bit(p, p.Const(1))) }),
	}
}
