package dispatch

import (
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// beginHold starts the hold of a span's call, and stores its mark at an offset in the saved call.
func (p *program) beginHold(call *ssa.Value, offset int) {
	holding := lower.HoldingCall{ID: p.Const(0), ByGoroutine: p.Code.Go} // A thread makes one system call at a time.
	if !p.Hook.IsSyscall() {
		key := p.callKey(p.Site, false)
		holding.ID = p.Mix(key[1], key[2])
		if p.Hook.InUserCode() {
			holding.Base, holding.Frame = p.Const(0), key[1]
		}
		if p.Code.Go { // The key has the frame's distance from the top of the stack.
			holding.Base, holding.Frame = p.Binary(ssa.OpAdd, p.ContextWord(p.Kernel.Arch.StackPointer), key[1]), p.Negate(key[1])
		}
	}
	for i, word := range p.BeginHold(holding) {
		p.Store(call, offset+i*types.WordSize, types.WordSize, word)
	}
}

// endHold ends the hold that beginHold has started.
func (p *program) endHold(call *ssa.Value, offset int, verdict *ssa.Value) {
	var mark lower.HoldMark
	for i := range mark {
		mark[i] = p.Load(call, offset+i*types.WordSize, types.WordSize)
	}
	p.EndHold(mark, p.Load(verdict, 0, types.WordSize))
}

// newVerdict returns the value for a lower.Call's Verdict.
func (p *program) newVerdict() *ssa.Value {
	if !p.batch.probes[p.Probe].Hold {
		return nil
	}
	return p.Spill(p.Const(0))
}
