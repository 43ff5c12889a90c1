package lower

import (
	"bytes"
	"fmt"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/builtin"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// bareAddressBits is how many bits of an address fit in a frame that has no code number.
const bareAddressBits = 48

// addressMask returns the bits that an address in the current process can have. The bits above them
// hold tags, and on arm64 the signatures of return addresses. Their number depends on the kernel
// and the processor, so it is derived from the size of the address space, which is a power of two
// or a little less.
func (p *Program) addressMask() *ssa.Value {
	last := p.Immediate(ssa.OpSub, p.memoryInteger("task_size"), 1)
	return p.Binary(ssa.OpOr, last, p.Immediate(ssa.OpShr, last, 1))
}

// userFrame returns an address in the current process in the form of a stack's
// frame. It returns a kernel address, and 0, as they are.
func (p *Program) userFrame(address *ssa.Value) *ssa.Value {
	done := p.NewScalarBlock(1)
	p.JumpIf(p.Immediate(ssa.OpLe, address, 0), done, address)
	bare := p.Extend(address, bareAddressBits, false)
	space := p.addressSpace(false, done, bare)
	address = p.Binary(ssa.OpAnd, address, p.addressMask())
	frame := space.frame(address, done, bare)
	p.noteFrame(frame)
	p.Start(done, frame)
	return done.Params[0]
}

// userStack returns the current thread's user stack, of at most t.Cap bytes. If whole is set, a
// deeper stack counts as a loss.
func (p *Program) userStack(t types.Type, whole bool) value {
	frames, done := p.Zeroed(t.Cap), p.NewScalarBlock(2)
	if p.takesInterruptsOfSelf() {
		// gtr has no tables for its own code, which an interrupt may find running.
		p.JumpIf(p.Not(p.InScope()), done, p.Const(0), p.Const(0))
	}
	w := walk{
		addressSpace: p.addressSpace(true, done, p.Const(0), p.Const(0)),
		frames:       frames, depth: t.Cap / types.WordSize, whole: whole,
	}
	// Until an exec has loaded the new program, the registers are those of one that has gone.
	p.JumpIf(p.Not(p.memoryInteger("start_code")), done, p.Const(0), p.Const(0))
	w.begin(p.userRegisters(done, p.Const(0), p.Const(0)))
	// A thread that the kernel started for a process has never run its code.
	p.JumpIf(p.Not(p.Binary(ssa.OpOr, w.ip.get(), w.sp.get())), done, p.Const(0), p.Const(0))
	w.beginRuntime()
	// Some iterations give no frame: that of a uretprobe's trampoline, and some of a walker's.
	iterations := int64(4*w.depth + 16)
	p.Loop(p.Const(iterations), func(iteration *ssa.Value) {
		p.If(p.Immediate(ssa.OpEq, iteration, iterations-1), func() {
			w.note(walkBroken)
			p.Return(1)
		})
		w.iteration()
	})

	outcome := w.outcome.get()
	p.If(outcome, func() {
		w.count.set(p.Min(w.count.get(), p.Const(int64(w.depth-1))))
		w.push(p.Const(int64(object.FrameIncomplete)))
		p.countBy(p.loss(object.Stacks, object.BrokenWalk, ""), p.Immediate(ssa.OpEq, outcome, walkBroken))
		p.countBy(p.loss(object.Stacks, "gtr had not read a file's unwind table yet, or could not",
			"gtr reads beforehand the tables of the command, of programs that its arguments name, and of running processes"), p.Immediate(ssa.OpEq, outcome, walkGuessed))
		p.countBy(p.loss(object.Stacks, "gtr does not walk the stacks of 32-bit processes", ""), p.Immediate(ssa.OpEq, outcome, walk32Bit))
		w.countWalkerLosses(outcome)
		if whole {
			hint := ""
			if w.depth < builtin.MaxUserStackDepth {
				hint = fmt.Sprintf("ustack(N) takes up to %d frames, and so does a tool that has the option --stack-depth", builtin.MaxUserStackDepth)
			}
			p.countBy(p.loss(object.Stacks, fmt.Sprintf("deeper than %d frames", w.depth), hint), p.Immediate(ssa.OpEq, outcome, walkTooDeep))
		}
	})
	p.Start(done, p.Immediate(ssa.OpMul, w.count.get(), types.WordSize), p.Immediate(ssa.OpNe, outcome, walkWhole))
	return p.buffer(t, frames, done.Params[0], done.Params[1])
}

// userRegisters returns a function that reads the thread's registers as they were in user code.
// It jumps to none, with args, if an iterator has no task.
func (p *Program) userRegisters(none *ssa.Block, args ...*ssa.Value) func(name string) *ssa.Value {
	registers := p.Kernel.Arch.Registers
	if p.Hook.InUserCode() {
		return func(name string) *ssa.Value { return p.ContextWord(registers[name]) }
	}
	size := types.WordSize + max(registers["sp"], registers["pc"])
	saved := p.NewSlot(int(size))
	var task *ssa.Value
	if p.Hook.Iterates() {
		task = p.FindInContext(target.IterObject, none, args...)
	} else {
		task = p.Call(asm.FnGetCurrentTaskBtf)
	}
	p.Read(ssa.KernelSpace, saved, p.Const(size), p.Call(asm.FnTaskPtRegs, task))
	return func(name string) *ssa.Value { return p.Load(saved, int(registers[name]), types.WordSize) }
}

// siteRule returns the unwind rule for the innermost frame if the site alone determines it, and
// else 0.
func (p *Program) siteRule() *ssa.Value {
	if !p.Hook.InUserCode() {
		return p.Const(0)
	}
	frameless := make([]byte, len(p.Object.Sites))
	for i, site := range p.Object.Sites {
		if site.Entry == nil && site.Code.AtEntry || site.Entry != nil && site.Code.BeforeReturn {
			frameless[i] = 1
		}
	}
	rule, site := p.Const(int64(object.RuleAtEntry(p.Kernel.Arch.ReturnAddressSize))), p.Site()
	if id, known := site.Constant(); known {
		return p.Keep(p.Const(int64(frameless[id])), rule)
	}
	if !bytes.Contains(frameless, []byte{1}) {
		return p.Const(0)
	}
	table := p.Global(p.Constants("frameless", frameless, 1), 0)
	return p.Keep(p.Load(p.Index(table, site, len(frameless)), 0, 1), rule)
}
