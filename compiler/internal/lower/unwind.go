package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// The outcomes of a stack walk. If there are several problems, the first is the one that is
// counted.
const (
	walkWhole = iota
	walkBroken
	walkGuessed // it followed a register that may not be a frame pointer, and may have missed frames
	walkTooDeep
	walk32Bit    // the process is a 32-bit one
	walkerFailed // plus the walker's index
)

// A walk unwinds a user stack, one frame in each iteration of a loop.
type walk struct {
	addressSpace
	frames *ssa.Value
	depth  int
	whole  bool // a stack with more frames than depth counts as a loss

	count, outcome cell
	ip, sp, fp     cell
	returns        cell // 1 if ip is a return address
	known          cell // the next frame's rule, or 0 to look for it
	lastRule       cell // the rule by which the walk has left the last frame
	// link and bx hold the registers as they were in the innermost frame. Rbx is seldom needed, so
	// the walk does not restore it, and only notes in bxSavedAt where it was last saved.
	link, bx, bxSavedAt cell
	mask                cell // the addressMask

	window      *ssa.Value // a copy of the stack from windowStart
	windowStart cell

	register func(name string) *ssa.Value // reads one as it was in the innermost frame
	runtime  *runtimeWalk                 // nil if there are no walkers
	trap     *trapWalk                    // nil if the walk cannot start in a uprobe's trap
}

func (w *walk) onAMD64() bool { return w.Kernel.Arch.Name == "amd64" }

func (w *walk) begin(register func(name string) *ssa.Value) {
	zero := func() cell { return w.newCell(w.Const(0)) }
	w.register = register
	w.count, w.outcome, w.returns, w.known = zero(), zero(), zero(), w.newCell(w.siteRule())
	w.lastRule = zero()
	// A slot keeps its contents between iterations only if it is also used outside the loop.
	w.window = w.NewSlot(windowSize + types.WordSize)
	w.windowStart = cell{w.Builder, w.Offset(w.window, windowSize)}
	w.windowStart.set(w.Const(-1))
	w.sp, w.mask = w.newCell(register("sp")), w.newCell(w.addressMask())
	if w.onAMD64() {
		w.ip, w.fp, w.link = w.newCell(register("ip")), w.newCell(register("bp")), w.newCell(register("di"))
		w.bx, w.bxSavedAt = w.newCell(register("bx")), zero()
	} else {
		w.ip, w.fp, w.link = w.newCell(register("pc")), w.newCell(register("fp")), w.newCell(register("lr"))
	}
	w.beginInTrap()
}

func (w *walk) note(problem int64) {
	outcome := w.outcome.get()
	counts := w.Not(outcome)
	if !w.whole { // Nothing is missing from a stack that has the depth that was asked for.
		counts = w.Binary(ssa.OpAnd, counts, w.Not(w.isFull()))
	}
	w.outcome.set(w.Binary(ssa.OpOr, outcome, w.Keep(counts, w.Const(problem))))
}

func (w *walk) push(frame *ssa.Value) {
	count := w.count.get()
	w.Store(w.IndexWords(w.frames, count, w.depth-1), 0, types.WordSize, frame)
	w.count.set(w.Immediate(ssa.OpAdd, count, 1))
}

func (w *walk) isFull() *ssa.Value { return w.Immediate(ssa.OpEq, w.count.get(), int64(w.depth)) }

func (w *walk) iteration() {
	unmapped, broken, outermost := w.NewBlock(), w.NewBlock(), w.NewBlock()
	w.runWalker()
	w.If(w.isFull(), func() {
		w.note(walkTooDeep)
		w.Return(1)
	})
	w.skipTrampoline()
	w.leaveSteppedCopy()
	// Look up the byte before a return address, since the call may be the last instruction of its
	// function, and even of its mapping.
	returns := w.returns.get()
	call := w.frame(w.Binary(ssa.OpSub, w.ip.get(), returns), unmapped)
	w.noticeRuntime(w.Binary(ssa.OpSub, w.ip.get(), returns), call)
	rule := w.rule(call)
	// A signal handler returns to the start of a function that never called it.
	afterCall := w.Binary(ssa.OpAnd, returns, w.Immediate(ssa.OpNe, rule, int64(object.RuleSignal)))
	w.push(w.Binary(ssa.OpOr, w.Binary(ssa.OpAdd, call, returns), w.Immediate(ssa.OpMul, afterCall, int64(object.FrameReturns))))
	w.noteFrame(w.Binary(ssa.OpSub, w.Binary(ssa.OpAdd, call, returns), afterCall))
	if !w.whole {
		w.leaveLoopIf(w.Binary(ssa.OpAnd, w.isFull(), w.Not(w.mayReplaceFrame())))
	}
	w.If(w.Not(w.Immediate(ssa.OpShr, w.mask.get(), 32)), func() {
		w.note(walk32Bit)
		w.Return(1)
	})
	ruled, framePointer := w.NewScalarBlock(1), w.Const(int64(object.RuleFramePointer))
	w.If(w.Immediate(ssa.OpEq, rule, int64(object.RuleFrameless)), func() {
		w.lastRule.set(framePointer)
		w.noteBreak()
		w.Jump(ruled, framePointer)
	})
	w.JumpIf(rule, ruled, rule)
	w.note(walkGuessed)
	w.Start(ruled, framePointer)
	w.lastRule.set(ruled.Params[0])
	w.step(ruled.Params[0], outermost, broken)
	w.Return(0)

	w.Start(unmapped)
	w.If(w.Not(w.count.get()), func() {
		// An exec sets the registers last of all, so for a moment the new program is loaded and
		// they still point into the old one. The thread has no user stack then.
		w.leaveLoopIf(w.ownFlag("in_execve"))
		w.push(w.Extend(w.ip.get(), bareAddressBits, false))
	})
	w.Start(broken)
	w.retryPastBreakpoint()
	w.leaveIfStackless()
	w.noteBreak()
	w.Start(outermost)
	w.retryPastBreakpoint()
	w.endNativeWalk()
}

func (u *Unit) unwindTables() *object.Map {
	return u.mapFor(mapKey{role: object.UnwindTables}, func() *object.Map {
		return &object.Map{
			Name: "unwind", Type: object.Hash, OnDemand: true,
			KeySize: types.WordSize, ValueSize: object.NodeSize, MaxEntries: object.MaxNodes,
		}
	})
}

// rule returns the unwind rule for a frame, or 0 if the host has not loaded the table of the
// frame's file yet.
func (w *walk) rule(frame *ssa.Value) *ssa.Value {
	found, framePointer := w.NewScalarBlock(1), w.Const(int64(object.RuleFramePointer))
	known := w.known.get()
	w.If(known, func() {
		w.known.set(w.Const(0))
		w.Jump(found, known)
	})
	w.JumpIf(w.Immediate(ssa.OpAnd, frame, int64(object.CodeAnonymous.Frame(0))), found, framePointer)
	if !w.onAMD64() {
		// On arm64, all code that makes calls keeps a frame pointer.
		w.JumpIf(w.returns.get(), found, framePointer)
	}
	hash := w.Mix(frame)
	cached, hit := w.cacheGet(ruleCache(), hash, frame)
	w.JumpIf(hit, found, cached[0])
	rule := w.searchTable(frame)
	w.JumpIf(w.Not(rule), found, w.Const(0))
	w.cachePut(ruleCache(), hash, frame, rule)
	w.Start(found, rule)
	return found.Params[0]
}

func (w *walk) searchTable(frame *ssa.Value) *ssa.Value {
	const rowSize, widestStep = 4, 64
	rule := w.newCell(w.Const(int64(object.RuleNode)))
	w.Loop(w.Const(object.TableLevels), func(*ssa.Value) {
		file := w.Immediate(ssa.OpShl, w.Immediate(ssa.OpShr, frame, object.FrameOffsetBits), 32)
		key := w.Spill(w.Binary(ssa.OpOr, file, w.Immediate(ssa.OpShr, rule.get(), object.RuleKindBits)))
		rule.set(w.Const(0))
		missing := w.NewBlock()
		node := w.Lookup(w.Map(w.unwindTables()), key, missing)
		word := func(array int, row *ssa.Value) *ssa.Value {
			return w.Load(w.Index(node, w.Immediate(ssa.OpMul, row, rowSize), (object.NodeRows-1)*rowSize), array, rowSize)
		}
		// This is a binary search. Its first step is sized so that the remaining number of rows is
		// a power of two.
		offset, row := w.Extend(frame, object.FrameOffsetBits, false), w.Const(0)
		for step := widestStep; step > 0; step /= 2 {
			width := int64(step)
			if step == widestStep {
				width = object.NodeRows - widestStep
			}
			before := w.sign(w.Binary(ssa.OpSub, offset, word(0, w.Immediate(ssa.OpAdd, row, width))))
			row = w.Binary(ssa.OpAdd, row, w.Immediate(ssa.OpAnd, w.Immediate(ssa.OpXor, before, -1), width))
		}
		rule.set(word(object.NodeRows*rowSize, row))
		w.If(w.Immediate(ssa.OpEq, w.bits(rule.get(), 0, object.RuleKindBits), int64(object.RuleNode)), func() { w.Return(0) })
		w.Start(missing)
		w.Return(1)
	})
	return rule.get()
}

func (p *Program) bits(word *ssa.Value, shift, count int64) *ssa.Value {
	return p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, word, shift), 1<<count-1)
}
