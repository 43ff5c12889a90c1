package lower

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// ScopeBits returns the ScopeBits map.
func (u *Unit) ScopeBits() *object.Map {
	return u.mapped(object.ScopeBits, "scope", object.MaxThreadID/8)
}

func (p *Program) scopeWord(id *ssa.Value) *ssa.Value {
	return p.IndexWords(p.Global(p.ScopeBits(), 0), p.Immediate(ssa.OpShr, id, 6), object.MaxThreadID/64-1)
}

func (p *Program) scopeBit(id *ssa.Value) *ssa.Value {
	return p.Immediate(ssa.OpAnd, p.Binary(ssa.OpShr, p.Load(p.scopeWord(id), 0, types.WordSize), id), 1)
}

// SetScopeBit sets a thread's bit to on, which is 0 or 1. It writes only if the bit changes, since
// every firing on every CPU reads these words.
func (p *Program) SetScopeBit(id, on *ssa.Value) {
	done, clearing := p.NewBlock(), p.NewBlock()
	p.JumpIf(p.Not(id), done) // the thread is outside gtr's pid namespace
	p.JumpIf(p.Binary(ssa.OpEq, p.scopeBit(id), on), done)
	word, bit := p.scopeWord(id), p.Binary(ssa.OpShl, p.Const(1), id)
	p.JumpIf(p.Not(on), clearing)
	p.Atomic(ssa.OpAtomicOr, word, 0, bit)
	p.Jump(done)
	p.Start(clearing)
	p.Atomic(ssa.OpAtomicAnd, word, 0, p.Immediate(ssa.OpXor, bit, -1))
	p.Start(done)
}

// InScope returns 1 if the current task is in scope.
func (p *Program) InScope() *ssa.Value {
	other := func() *ssa.Value { return p.Immediate(ssa.OpNe, p.PID(), int64(p.Self)) }
	switch p.Scope {
	case object.WholeSystem:
		return other()
	case object.Cgroup:
		return p.Binary(ssa.OpAnd, p.underCgroup(), other())
	}
	return p.scopeBit(p.PID())
}

func (p *Program) underCgroup() *ssa.Value {
	if p.Selection != nil {
		return p.isSelected(p.currentID(sema.OpCgroup), p.Task)
	}
	if p.MaySleep {
		return p.hasAncestor(p.CgroupID)
	}
	cgroup := p.mapFor(mapKey{role: object.ScopeCgroup}, func() *object.Map {
		return &object.Map{Name: "cgroup", Type: object.CgroupArray, KeySize: 4, ValueSize: 4, MaxEntries: 1}
	})
	return p.Immediate(ssa.OpEq, p.Extend(p.Query(asm.FnCurrentTaskUnderCgroup, p.Map(cgroup), p.Const(0)), 32, false), 1)
}

// hasAncestor returns 1 if the current task is in or below the cgroup with an id. It is for
// programs that may sleep, in which the kernel allows no cgroup array. It tries each level from the
// root down, since a cgroup namespace hides from gtr how deep that cgroup is.
func (p *Program) hasAncestor(id uint64) *ssa.Value {
	const levels = 32
	done := p.NewScalarBlock(1)
	for level := range int64(levels) {
		ancestor := p.Query(asm.FnGetCurrentAncestorCgroupId, p.Const(level))
		found := p.Immediate(ssa.OpEq, ancestor, int64(id))
		p.JumpIf(p.Binary(ssa.OpOr, found, p.Not(ancestor)), done, found)
	}
	p.Count(object.Counter{Cause: object.Skipped, What: fmt.Sprintf("the task's cgroup is %d or more levels deep, and may be in scope", levels)})
	p.Start(done, p.Const(0))
	return done.Params[0]
}

// takesInterruptsOfSelf reports whether a firing may be in scope while gtr is the current task.
// Tracing the whole system includes the interrupts that happen to arrive while gtr runs.
func (p *Program) takesInterruptsOfSelf() bool {
	return p.Scope == object.WholeSystem && p.Hook.MayBeInInterrupt()
}

// JumpIfOutsideScope jumps to outside unless the firing is in scope.
func (p *Program) JumpIfOutsideScope(outside *ssa.Block) {
	if !p.takesInterruptsOfSelf() {
		p.JumpIf(p.Not(p.InScope()), outside)
		return
	}
	p.If(p.Not(p.InScope()), func() { p.JumpIf(p.Not(p.inInterrupt()), outside) })
}

// inInterrupt returns 1 if the CPU is serving an interrupt. It is always 0 on a kernel where
// programs cannot tell.
func (p *Program) inInterrupt() *ssa.Value {
	var place *target.PreemptCount
	if p.Kernel.PreemptCount != nil {
		place = p.Kernel.PreemptCount()
	}
	var count *ssa.Value
	switch {
	case place == nil:
		return p.Const(0)
	case place.PerCPU == 0:
		count = p.TypedField(ssa.CurrentTask, place.Offset, 4)
	default:
		count = p.PerCPUField(place.PerCPU, place.Offset, 4)
	}
	// Bit 8 is set in a softirq. A kprobe's breakpoint on x86-64 adds 1 to the depths of both hard
	// interrupts and NMIs, so that value still means a task. The top bit may be the flag for rescheduling.
	const inSoftIRQ, bothDepths, breakpoint = 0x100, 0x7f, 0x11
	depths := p.Immediate(ssa.OpAnd, count, inSoftIRQ|bothDepths<<place.DepthShift)
	return p.Binary(ssa.OpAnd, p.Immediate(ssa.OpNe, depths, 0), p.Immediate(ssa.OpNe, depths, breakpoint<<place.DepthShift))
}

// TaskInScope returns 1 if a task is in scope.
func (p *Program) TaskInScope(task *ssa.Value) *ssa.Value {
	return p.traced(p.wordValue(types.VoidPointer(), task))
}

// traced returns 1 if a task, or the thread with an id, is in scope.
func (p *Program) traced(thread value) *ssa.Value {
	id := thread.word
	switch {
	case thread.Kind != types.Pointer:
	case p.Scope == object.WholeSystem:
		return p.Immediate(ssa.OpNe, p.taskID(sema.OpPID, id), int64(p.Self))
	case p.Selection != nil:
		selected := p.isSelected(p.taskID(sema.OpCgroup, id), func() *ssa.Value { return id })
		return p.Binary(ssa.OpAnd, selected, p.Immediate(ssa.OpNe, p.taskID(sema.OpPID, id), int64(p.Self)))
	case p.Scope == object.Cgroup:
		id = p.ThreadID(id)
	default:
		return p.scopeBit(p.taskID(sema.OpPID, id))
	}
	p.UsesTraced = true
	marked := p.Binary(ssa.OpAnd, p.Immediate(ssa.OpULt, id, object.MaxThreadID), p.scopeBit(id))
	if p.Scope == object.WholeSystem {
		return p.Not(marked)
	}
	return marked
}
