package lower

import "gtr/compiler/internal/ssa"

// ifTrampoline runs code if an address is that with which uretprobes replace return
// addresses. The code is given the innermost of the calls that the kernel keeps for them.
func (p *Program) ifTrampoline(address *ssa.Value, then func(pending *ssa.Value)) {
	if !p.hasField("task_struct", "utask") {
		return
	}
	// It starts a page, so other addresses seldom pay for the question.
	p.If(p.Not(p.bits(address, 0, mappingBits)), func() {
		trampoline := p.Field(p.Field(p.mm(), "mm_struct", "uprobes_state", "xol_area"), "xol_area", "vaddr")
		p.If(p.Binary(ssa.OpEq, address, trampoline), func() {
			then(p.Field(p.Field(p.Task(), "task_struct", "utask"), "uprobe_task", "return_instances"))
		})
	})
}

// TrueReturnAddress undoes what a uretprobe may have done to the current function's.
func (p *Program) TrueReturnAddress(address *ssa.Value) *ssa.Value {
	done := p.NewScalarBlock(1)
	p.ifTrampoline(address, func(pending *ssa.Value) { p.Jump(done, p.Field(pending, "return_instance", "orig_ret_vaddr")) })
	p.Start(done, address)
	return done.Params[0]
}

// passTrampoline ends the turn if a return probe has replaced this return address.
// The next has the true one, which the kernel keeps with the call's stack pointer.
func (w *walk) passTrampoline() {
	const mostPending = 64 // MAX_URETPROBE_DEPTH
	w.ifTrampoline(w.ip.get(), func(innermost *ssa.Value) {
		pending := w.newCell(innermost)
		w.ip.set(w.Const(0))
		w.returns.set(w.Const(1))
		w.Loop(w.Const(mostPending), func(*ssa.Value) {
			w.leaveLoopIf(w.Not(pending.get()))
			call := w.snapshot(pending.get(), "return_instance", "stack", "orig_ret_vaddr", "next")
			pending.set(call("next", 0))
			w.If(w.Binary(ssa.OpULe, w.sp.get(), w.Immediate(ssa.OpAdd, call("stack", 0), w.Kernel.Arch.ReturnAddressSize)), func() {
				w.ip.set(call("orig_ret_vaddr", 0))
				w.Return(1)
			})
		})
		w.Return(0)
	})
}
