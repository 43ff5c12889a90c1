package lower

import "gtr/compiler/internal/ssa"

// uprobeTask returns the current thread's struct uprobe_task, or 0 if it has never hit a uprobe.
func (p *Program) uprobeTask() *ssa.Value { return p.Field(p.Task(), "task_struct", "utask") }

// trampoline returns the address of the current process's uretprobe trampoline, or 0.
func (p *Program) trampoline() *ssa.Value {
	return p.Field(p.Field(p.mm(), "mm_struct", "uprobes_state", "xol_area"), "xol_area", "vaddr")
}

// ifTrampoline builds code that runs if an address is that of the uretprobe trampoline, which the
// kernel puts in place of return addresses. The code gets the innermost of the kernel's records of
// such calls.
func (p *Program) ifTrampoline(address *ssa.Value, then func(pending *ssa.Value)) {
	if !p.hasField("task_struct", "utask") {
		return
	}
	// The trampoline is at the start of a page, so most other addresses are ruled out cheaply.
	p.If(p.Not(p.bits(address, 0, mappingBits)), func() {
		p.If(p.Binary(ssa.OpEq, address, p.trampoline()), func() {
			then(p.Field(p.uprobeTask(), "uprobe_task", "return_instances"))
		})
	})
}

// TrueReturnAddress returns the current function's original return address, if a uretprobe has
// replaced it.
func (p *Program) TrueReturnAddress(address *ssa.Value) *ssa.Value {
	done := p.NewScalarBlock(1)
	p.ifTrampoline(address, func(pending *ssa.Value) { p.Jump(done, p.Field(pending, "return_instance", "orig_ret_vaddr")) })
	p.Start(done, address)
	return done.Params[0]
}

// skipTrampoline ends the iteration if a uretprobe has replaced this return address. The next
// iteration then starts from the original one, which the kernel keeps together with the call's
// stack pointer.
func (w *walk) skipTrampoline() {
	const maxPending = 64 // MAX_URETPROBE_DEPTH
	w.ifTrampoline(w.ip.get(), func(innermost *ssa.Value) {
		pending := w.newCell(innermost)
		w.ip.set(w.Const(0))
		w.returns.set(w.Const(1))
		w.Loop(w.Const(maxPending), func(*ssa.Value) {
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
