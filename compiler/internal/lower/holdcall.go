package lower

import (
	"fmt"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A HoldMark is what the end of a holding call must know of its beginning. Its words are listed
// below.
type HoldMark [sema.HoldMarkWords]*ssa.Value

const (
	markKey   = iota // the holder's, or 0 if the call holds nothing
	markStart        // the time
	// The others are the holder's words as they were before the call.
	markDepth
	markBuffered
	markSent
)

// A HoldingCall tells a call from the others that a holder may be inside.
type HoldingCall struct {
	// ID is equal for two calls of a span only if the first must have ended before the second began.
	ID *ssa.Value
	// Base and Frame are set in user code, and add up to the stack pointer at the entry. Base is 0,
	// or the top of a goroutine's stack, which may move.
	Base, Frame *ssa.Value
	// ByGoroutine says that the holder is the current goroutine, and not its thread.
	ByGoroutine bool
}

// BeginHold makes the current thread or goroutine hold its records until EndHold.
func (p *Program) BeginHold(call HoldingCall) (mark HoldMark) {
	outermost, abandoned, done := p.NewBlock(), p.NewBlock(), p.NewScalarBlock(len(mark))
	span := p.Const(object.SpanID(p.batch, p.Probe))
	id, now, zero := p.Mix(call.ID, span), p.Now(), p.Const(0)

	h := p.holderOf(nil, outermost)
	p.JumpIf(p.Binary(ssa.OpEq, h.get(object.HolderCall), id), abandoned)
	if call.Frame != nil {
		p.JumpIf(h.wasUnwound(call), abandoned)
	}
	depth := h.get(object.HolderDepth)
	h.set(object.HolderDepth, p.Immediate(ssa.OpAdd, depth, 1))
	p.Jump(done, h.key, now, depth, h.get(object.HolderBuffered), h.get(object.HolderSent))

	p.Start(abandoned)
	h.endOutermost(zero)

	p.Start(outermost)
	key, thread, state := p.threadKey(nil), p.TID(), p.Zeroed(object.HolderSize)
	if call.ByGoroutine {
		key, thread = p.goroutineKey(nil), p.PID()
	}
	fresh := holder{p, key, state}
	fresh.set(object.HolderThread, thread)
	fresh.set(object.HolderDepth, p.Const(1))
	fresh.set(object.HolderStart, now)
	fresh.set(object.HolderSpan, span)
	fresh.set(object.HolderCall, id)
	if call.Frame != nil {
		fresh.set(object.HolderFrame, call.Frame)
		fresh.set(object.HolderReturnAddress, p.stackWord(call.Base, call.Frame))
	}
	p.JumpIf(p.Not(p.Update(p.Map(p.holders()), p.Spill(key), state, UpdateAny)), done, key, now, zero, zero, zero)
	p.Count(p.loss(object.MapUpdates, fmt.Sprintf("a call could not hold its events; there is room for %d threads at once", object.MaxHolders), ""))
	p.Start(done, zero, zero, zero, zero, zero)
	return HoldMark(done.Params)
}

// stackWord reads the word of a user stack that stays the same throughout the call at a frame. That
// is its return address, or its caller's in Go on arm64. C on arm64 has no such word, and gets 0.
func (p *Program) stackWord(base, frame *ssa.Value) *ssa.Value {
	if p.Kernel.Arch.ReturnAddressSize == 0 && !p.Code.Go {
		return p.Const(0)
	}
	return p.Peek(ssa.UserSpace, p.Binary(ssa.OpAdd, base, frame), 0, types.WordSize)
}

// wasUnwound returns 1 if a new call shows that an exception, a panic or longjmp has left the
// holder's outermost call. No probe fires when that happens. But then the new call is above the old
// one's frame, or the calls that lead to it have overwritten that frame.
func (h holder) wasUnwound(call HoldingCall) *ssa.Value {
	frame := h.get(object.HolderFrame)
	sameStack := h.Binary(ssa.OpLt, h.Const(0), frame)
	if h.Code.Go {
		sameStack = h.Binary(ssa.OpLt, frame, h.Const(0))
	}
	before, now := h.get(object.HolderReturnAddress), h.stackWord(call.Base, frame)
	// A uretprobe changes a return address too, to the start of a page. A failed read gives 0.
	isPageStart := func(word *ssa.Value) *ssa.Value { return h.Not(h.bits(word, 0, mappingBits)) }
	byUretprobe := h.Binary(ssa.OpAnd, isPageStart(now), h.Immediate(ssa.OpNe, now, 0))
	unknown := h.Binary(ssa.OpOr, byUretprobe, h.Not(before))
	overwritten := h.Binary(ssa.OpAnd, h.Binary(ssa.OpNe, before, now), h.Not(unknown))
	return h.Binary(ssa.OpAnd, sameStack, h.Binary(ssa.OpOr, overwritten, h.Binary(ssa.OpLt, frame, call.Frame)))
}

// EndHold ends the call that BeginHold gave a mark for. keep is 1 to keep its records, or 0.
func (p *Program) EndHold(mark HoldMark, keep *ssa.Value) {
	inner, outlasted, done := p.NewBlock(), p.NewBlock(), p.NewBlock()
	p.JumpIf(p.Not(mark[markKey]), done)
	h := p.holderAt(mark[markKey], outlasted)
	p.JumpIf(p.Binary(ssa.OpLt, mark[markStart], h.get(object.HolderStart)), outlasted)
	p.JumpIf(mark[markDepth], inner)
	h.endOutermost(keep)
	p.Jump(done)

	p.Start(inner)
	h.set(object.HolderDepth, p.Min(mark[markDepth], h.get(object.HolderDepth)))
	p.JumpIf(keep, done)
	h.dropSince(mark)
	p.Jump(done)

	p.Start(outlasted)
	p.countBy(p.loss(object.Unpaired, "it outlasted the holding call in which it began, and shared that one's verdict", ""), keep)
	p.Start(done)
}

// dropSince drops the records of an inner call. Its entries in the buffer are only marked: inner
// calls may overlap, and the marks of the others must still point to the starts of entries.
func (h holder) dropSince(mark HoldMark) {
	done := h.NewBlock()
	h.sendDrop(mark[markSent], mark[markStart])
	from, until := h.Extend(mark[markBuffered], 32, false), h.Extend(h.get(object.HolderBuffered), 32, false)
	h.JumpIf(h.Binary(ssa.OpULe, until, from), done)
	h.Store(h.entryAt(h.buffer(done), from), object.EntryDropUntil, 4, until)
	h.Start(done)
}

// sendDrop tells the host to drop what came since a time, if HolderSent has changed since then.
func (h holder) sendDrop(sentBefore, since *ssa.Value) {
	h.If(h.Binary(ssa.OpNe, h.get(object.HolderSent), sentBefore), func() {
		h.send(envelope{kind: object.DropEnvelope, value: since}, func() {
			// Without this envelope, an outermost call's records are dropped at the holder's next
			// verdict. An inner call's would be delivered, so that is a loss.
			h.If(since, func() { h.Atomic(ssa.OpAtomicAdd, h.state, object.HolderLost, h.Const(1)) })
		})
	})
}

// endOutermost delivers or drops all that a holder has, and removes it.
func (h holder) endOutermost(keep *ssa.Value) {
	keeping, settled, zero := h.NewBlock(), h.NewBlock(), h.Const(0)
	h.set(object.HolderDepth, zero) // From here on, interrupts leave the holder alone.
	h.JumpIf(keep, keeping)
	h.sendDrop(zero, zero)
	h.Jump(settled)

	h.Start(keeping)
	buffered, sent := h.get(object.HolderBuffered), h.get(object.HolderSent)
	h.JumpIf(h.Not(h.Binary(ssa.OpOr, buffered, sent)), settled)
	// A holder without a buffer sends no bytes, so any buffer will do.
	index := h.Max(h.Immediate(ssa.OpSub, h.get(object.HolderBuffer), 1), zero)
	entries := h.Offset(h.Lookup(h.Map(h.holdBuffers()), h.Spill(index), settled), object.HoldBufferEntries)
	h.send(envelope{object.KeepEnvelope, h.get(object.HolderStart), entries, h.Extend(buffered, 32, false), h.bufferRoom()}, func() {
		h.set(object.HolderLost, h.Binary(ssa.OpAdd, h.Immediate(ssa.OpShr, buffered, 32), sent))
	})
	h.countBy(h.fullBuffer(), h.get(object.HolderLost))

	h.Start(settled)
	// If this has interrupted a write, that will go on in the buffer, which no other holder may have then.
	h.If(h.Not(h.get(object.HolderWriting)), func() {
		released := h.NewBlock()
		h.CompareExchange(h.buffer(released), 0, h.key, zero)
		h.Start(released)
		h.Delete(h.Map(h.holders()), h.Spill(h.key))
	})
}

// beginHold implements OpBeginHold.
func (f *function) beginHold(n *sema.Node) value {
	v := f.blank(n.Type, types.TagPayload)
	for i, word := range f.BeginHold(HoldingCall{ID: f.Const(0), ByGoroutine: n.Int == 1}) {
		v.fields[i] = f.wordValue(types.Integer(), word)
	}
	return v
}

// endHold implements OpEndHold. It clears the verdict, since the next span may begin in the same firing.
func (f *function) endHold(record value) {
	var mark HoldMark
	for i := range mark {
		mark[i] = record.fields[i].word
	}
	f.EndHold(mark, f.Load(f.call.Verdict, 0, types.WordSize))
	f.setVerdict(0)
}

func (f *function) setVerdict(keep int64) {
	if f.call.Verdict != nil {
		f.Store(f.call.Verdict, 0, types.WordSize, f.Const(keep))
	}
}
