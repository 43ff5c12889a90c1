package dispatch

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// After a uprobe's programs have run, the kernel executes the instruction that the breakpoint
// covers. For a ret on x86-64 it does that by single-stepping a copy, which takes a second trap and
// costs many times as much as the probe. It skips that step if a program has moved the instruction
// pointer. So the program does what the ret would do: it pops the return address.
//
// Unlike a uretprobe, this leaves no trace on the stack, so it works in any language and at any
// depth. Wherever the result could differ from the real instruction's, the program leaves the
// registers alone, and the kernel single-steps as usual.

// emulateReturn ends the program at a plain ret instruction. It comes last, because it changes the
// registers.
func (p *program) emulateReturn() {
	const trapFlag, shadowStackOn = 1 << 8, 1 // X86_EFLAGS_TF and ARCH_SHSTK_SHSTK
	arch, done := p.Kernel.Arch, p.NewBlock()
	// A debugger that is stepping expects a trap after the instruction.
	p.JumpIf(p.Immediate(ssa.OpAnd, p.ContextWord(arch.Registers["flags"]), trapFlag), done)
	// A real ret also pops the shadow stack, which a program cannot do.
	if mayHave, _ := p.Kernel.HasField("struct task_struct", "thread.features"); mayHave {
		p.JumpIf(p.Immediate(ssa.OpAnd, p.OwnInteger("thread", "features"), shadowStackOn), done)
	}
	p.JumpIf(p.Not(p.isOnlyConsumer()), done)
	stack := p.ContextWord(arch.StackPointer)
	caller := p.Peek(ssa.UserSpace, stack, 0, types.WordSize)
	p.JumpIf(p.Not(caller), done) // it could not be read
	p.Store(p.Context(), int(arch.InstructionPointer), types.WordSize, caller)
	p.Store(p.Context(), int(arch.StackPointer), types.WordSize, p.Immediate(ssa.OpAdd, stack, arch.ReturnAddressSize))
	p.Start(done)
}

// isOnlyConsumer returns 1 if no other attachment, of any tracer, is on the instruction that has
// fired. Any other might run after this one, and would see the changed registers.
//
// The attachments on an instruction form a circular list. If both of this one's neighbours are the
// same node, that is the list's head. One that is added meanwhile goes in front, where the kernel's
// walk has already passed.
func (p *program) isOnlyConsumer() *ssa.Value {
	run := p.Container(p.Field(p.Task(), "task_struct", "bpf_ctx"), "bpf_uprobe_multi_run_ctx", "session_ctx", "run_ctx")
	own := p.Field(run, "bpf_uprobe_multi_run_ctx", "uprobe")
	next, previous := p.Field(own, "bpf_uprobe", "consumer", "cons_node", "next"), p.Field(own, "bpf_uprobe", "consumer", "cons_node", "prev")
	return p.Binary(ssa.OpAnd, p.Binary(ssa.OpEq, next, previous), p.Immediate(ssa.OpNe, next, 0))
}
