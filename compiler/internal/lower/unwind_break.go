package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// noteBreak marks a stack as broken after its last frame, and tells the host whose code that is.
func (w *walk) noteBreak() {
	w.note(walkBroken)
	last := w.Load(w.IndexWords(w.frames, w.Immediate(ssa.OpSub, w.count.get(), 1), w.depth-1), 0, types.WordSize)
	code := w.Immediate(ssa.OpShr, w.Immediate(ssa.OpAnd, last, ^int64(object.FrameReturns)), object.FrameOffsetBits)
	byFramePointer := w.Immediate(ssa.OpEq, w.lastRule.get(), int64(object.RuleFramePointer))
	slot := w.IndexWords(w.Global(w.codeState(), object.CodeBreaks), w.Immediate(ssa.OpAnd, code, object.BreakSlots-1), object.BreakSlots-1)
	w.Store(slot, 0, types.WordSize, w.Binary(ssa.OpOr, code, w.Immediate(ssa.OpMul, byFramePointer, object.BrokeByFramePointer)))
}

// leaveIfStackless ends a walk that has failed at its first step, if the thread has no stack to lose.
func (w *walk) leaveIfStackless() {
	if w.Hook.InUserCode() || w.Hook.Iterates() {
		return
	}
	w.If(w.Immediate(ssa.OpEq, w.count.get(), 1), func() {
		// The exec of a vfork's child lets the parent go on, which may then unmap the child's stack.
		w.If(w.ownFlag("in_execve"), func() {
			w.count.set(w.Const(0))
			w.Return(1)
		})
		if w.onAMD64() {
			// A new thread is at the end of its parent's call, but on a new stack that has no callers.
			const clone, clone3 = 56, 435
			number := w.register("orig_ax")
			isClone := w.Binary(ssa.OpOr, w.Immediate(ssa.OpEq, number, clone), w.Immediate(ssa.OpEq, number, clone3))
			w.leaveLoopIf(w.Binary(ssa.OpAnd, isClone, w.Not(w.register("ax"))))
		}
	})
}
