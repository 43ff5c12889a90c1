package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// windowSize is how many bytes of the stack are copied at once. That costs little more than copying
// one word, and serves several frames.
const windowSize = 512

// readStack copies from the thread's memory, and returns a status that is 0 on success.
func (w *walk) readStack(to, size, from *ssa.Value) *ssa.Value {
	if !w.Hook.Iterates() {
		return w.Read(ssa.UserSpace, to, size, from)
	}
	// The helper for another task's memory waits for that process's mmap_lock. A process that hangs with
	// the lock would make gtr hang too, so the read fails if a writer has the lock or waits for it.
	const writerOrWaiters = 3
	done, failed := w.NewScalarBlock(1), w.Const(1)
	if w.hasField("rw_semaphore", "count") {
		w.JumpIf(w.Immediate(ssa.OpAnd, w.memoryInteger("mmap_lock", "count"), writerOrWaiters), done, failed)
	}
	task := w.FindInContext(target.IterObject, done, failed)
	w.Start(done, w.Call(asm.FnCopyFromUserTask, to, size, from, task, w.Const(0)))
	return done.Params[0]
}

// stackWord reads a word of the stack through the window, or jumps to broken.
func (w *walk) stackWord(address *ssa.Value, broken *ssa.Block) *ssa.Value {
	const within = windowSize - types.WordSize
	start := w.Immediate(ssa.OpAnd, address, ^within)
	w.If(w.Binary(ssa.OpNe, start, w.windowStart.get()), func() {
		w.JumpIf(w.readStack(w.window, w.Const(windowSize), start), broken)
		w.windowStart.set(start)
	})
	return w.Load(w.Index(w.window, w.Immediate(ssa.OpAnd, address, within), within), 0, types.WordSize)
}

// userWords reads count words directly, without the window, or jumps to broken.
func (w *walk) userWords(address *ssa.Value, count int, broken *ssa.Block) func(i int) *ssa.Value {
	slot := w.NewSlot(count * types.WordSize)
	w.JumpIf(w.readStack(slot, w.Const(int64(count*types.WordSize)), address), broken)
	return func(i int) *ssa.Value { return w.Load(slot, i*types.WordSize, types.WordSize) }
}

func (w *walk) below(base, slot *ssa.Value) *ssa.Value {
	return w.Binary(ssa.OpSub, base, w.Immediate(ssa.OpMul, slot, types.WordSize))
}

// returnTo continues the walk at a return address. The address 0 ends the stack.
func (w *walk) returnTo(address *ssa.Value, outermost *ssa.Block) {
	w.JumpIf(w.Not(address), outermost)
	if !w.onAMD64() {
		address = w.Binary(ssa.OpAnd, address, w.mask.get())
	}
	w.ip.set(address)
	w.returns.set(w.Const(1))
}

// step restores the registers to their values in the caller. It jumps to outermost if there is no
// caller, and to broken if the caller cannot be found.
func (w *walk) step(rule *ssa.Value, outermost, broken *ssa.Block) {
	kind := w.bits(rule, 0, object.RuleKindBits)
	is := func(k object.Rule) *ssa.Value { return w.Immediate(ssa.OpEq, kind, int64(k)) }
	distance := w.Immediate(ssa.OpMul, w.Immediate(ssa.OpShr, rule, object.RuleWordsShift), types.WordSize)
	based := w.NewScalarBlock(1)
	w.If(is(object.RuleFromFP), func() {
		w.JumpIf(w.Not(w.fp.get()), outermost)
		w.Jump(based, w.Binary(ssa.OpAdd, w.fp.get(), distance))
	})
	if w.onAMD64() {
		w.JumpIf(is(object.RuleFromSP), based, w.Binary(ssa.OpAdd, w.sp.get(), distance))
	}
	w.JumpIf(is(object.RuleOutermost), outermost)
	w.If(w.Binary(ssa.OpAnd, is(object.RuleInLink), w.Immediate(ssa.OpEq, w.count.get(), 1)), func() {
		w.returnTo(w.link.get(), outermost)
		w.Return(0)
	})
	if w.onAMD64() {
		w.uncommonRules(is, distance, based, broken)
	}
	w.Jump(broken)

	w.Start(based)
	base := based.Params[0]
	w.sp.set(base)
	if w.onAMD64() {
		slot := w.bits(rule, object.RuleBXSlotShift, object.RuleBXSlotBits)
		w.If(slot, func() { w.bxSavedAt.set(w.below(base, slot)) })
	}
	slot := w.bits(rule, object.RuleFPSlotShift, object.RuleFPSlotBits)
	w.If(slot, func() { w.fp.set(w.stackWord(w.below(base, slot), broken)) })
	w.returnTo(w.stackWord(w.below(base, w.Const(1)), broken), outermost)
}

// uncommonRules applies the uncommon rules: those for signal handlers, and for code that realigns its
// stack.
func (w *walk) uncommonRules(is func(object.Rule) *ssa.Value, distance *ssa.Value, based, broken *ssa.Block) {
	w.If(is(object.RuleFromBX), func() {
		w.If(w.bxSavedAt.get(), func() { w.bx.set(w.userWords(w.bxSavedAt.get(), 1, broken)(0)) })
		w.Jump(based, w.Binary(ssa.OpAdd, w.bx.get(), distance))
	})
	w.If(is(object.RuleThroughSP), func() {
		entry := w.userWords(w.Binary(ssa.OpAdd, w.sp.get(), distance), 1, broken)(0)
		w.Jump(based, w.Immediate(ssa.OpAdd, entry, types.WordSize))
	})
	w.If(is(object.RuleThroughFP), func() {
		base := w.userWords(w.Binary(ssa.OpSub, w.fp.get(), distance), 1, broken)(0)
		w.fp.set(w.userWords(w.fp.get(), 1, broken)(0))
		w.Jump(based, base)
	})
	w.If(is(object.RuleSignal), func() {
		// A ucontext has rbp, rbx, rdx, rax, rcx, rsp and rip from its word 15.
		const first, bp, bx, sp, ip = 15, 0, 1, 5, 6
		saved := w.userWords(w.Immediate(ssa.OpAdd, w.sp.get(), first*types.WordSize), ip+1, broken)
		w.fp.set(saved(bp))
		w.bx.set(saved(bx))
		w.bxSavedAt.set(w.Const(0))
		w.sp.set(saved(sp))
		w.ip.set(saved(ip))
		w.returns.set(w.Const(0))
		w.Return(0)
	})
}
