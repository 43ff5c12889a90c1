package dispatch

import (
	"fmt"
	"math/bits"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A callStore keeps a probe's calls from their entries to their returns. Adding to a hash map and
// deleting from it would be most of a span's cost. So a call is stored in an array, in the slot
// that a hash of its key selects, and goes to the overflow map only if another call has that slot.
type callStore struct{ slots, overflow *object.Map }

// A callKey identifies a call by its task, its stack frame and its site.
type callKey [object.CallKeySize / types.WordSize]*ssa.Value

const (
	maxCalls      = 32768
	callSlotBytes = 256 << 10
	cacheLine     = 64
)

func (b *builder) sizeCallStore(probe int, l callLayout) {
	size := l.savedOffset() + l.saved.Size()
	c, made := b.calls[probe]
	if !made {
		c = callStore{b.AddMap(&object.Map{Name: "slots"}), b.AddMap(&object.Map{Name: "calls"})}
		b.calls[probe] = c
	}
	if size <= c.overflow.ValueSize {
		return
	}
	unpaired := b.Counter(probe, b.missedReturn(probe))
	*c.overflow = *b.Hash(c.overflow.Name, object.Hash, object.CallKeySize, size, maxCalls)
	c.overflow.Role, c.overflow.Unpaired = object.Calls, unpaired
	stride := max(1<<bits.Len(uint(object.CallKeySize+size-1)), cacheLine)
	*c.slots = object.Map{
		Name: c.slots.Name, Role: object.CallSlots, Type: object.Array, Mapped: true, KeySize: 4, MaxEntries: 1,
		// The extra stride is for the verifier, which believes that a slot may start at the last
		// word.
		ValueSize: max(callSlotBytes, 2*stride) + stride, Stride: stride, Unpaired: unpaired,
	}
}

func (b *builder) missedReturn(probe int) object.Counter {
	return object.Counter{Cause: object.Unpaired, At: b.probes[probe].At, What: "the return was missed, or never came"}
}

// countMissedReturn counts the call whose saved entry is about to be replaced.
func (p *program) countMissedReturn(probe int) {
	if !p.batch.probes[probe].MayNotReturn {
		p.Count(p.batch.missedReturn(probe))
	}
}

// A callSlot is the slot that a key selects.
type callSlot struct {
	*program
	key callKey
	at  *ssa.Value
}

func (p *program) slotFor(c callStore, key callKey) callSlot {
	stride := c.slots.Stride
	size := c.slots.ValueSize - stride
	hash := p.Mix(p.Binary(ssa.OpAdd, p.Binary(ssa.OpXor, key[0], key[1]), key[2]))
	index := p.Immediate(ssa.OpShr, hash, int64(64-bits.Len(uint(size/stride-1))))
	at := p.IndexWords(p.Global(c.slots, 0), p.Immediate(ssa.OpMul, index, int64(stride/types.WordSize)), size/types.WordSize-1)
	return callSlot{p, key, at}
}

// owner returns the first word of a slot that this key has claimed. It is never 0, which marks a
// free slot.
func (s callSlot) owner() *ssa.Value { return s.Immediate(ssa.OpOr, s.key[0], 1) }

// differs returns 0 if the slot holds this key.
func (s callSlot) differs() *ssa.Value {
	difference := s.Const(0)
	for i, word := range (callKey{s.owner(), s.key[1], s.key[2]}) {
		difference = s.Binary(ssa.OpOr, difference, s.Binary(ssa.OpXor, word, s.Load(s.at, i*types.WordSize, types.WordSize)))
	}
	return difference
}

func (s callSlot) free() {
	// Invalidate the rest of the key first. Otherwise the task's next claim of the slot would
	// complete the old key again, and a probe in an interrupt could match it.
	s.Store(s.at, 2*types.WordSize, types.WordSize, s.Const(-1))
	if s.Kernel.Arch.Name == "amd64" { // x86-64 never moves a store ahead of earlier loads and stores
		s.Store(s.at, 0, types.WordSize, s.Const(0))
	} else {
		s.CompareExchange(s.at, 0, s.owner(), s.Const(0))
	}
}

// saveCall stores a call under its key.
func (p *program) saveCall(probe int, key callKey, call *ssa.Value) {
	c := p.batch.calls[probe]
	slot, ours, taken, done := p.slotFor(c, key), p.NewBlock(), p.NewBlock(), p.NewBlock()
	p.JumpIf(p.Not(p.CompareExchange(slot.at, 0, p.Const(0), slot.owner())), ours)
	p.JumpIf(slot.differs(), taken)
	p.countMissedReturn(probe)
	p.Start(ours)
	p.CopyTo(p.Offset(slot.at, object.CallKeySize), call, c.overflow.ValueSize)
	p.Store(slot.at, types.WordSize, types.WordSize, key[1])
	p.Store(slot.at, 2*types.WordSize, types.WordSize, key[2])
	p.Jump(done)

	p.Start(taken)
	calls, spilled := p.Map(c.overflow), p.Spill(key[:]...)
	status := p.Update(calls, spilled, call, lower.UpdateNew)
	p.JumpIf(p.Not(status), done)
	p.If(p.Immediate(ssa.OpEq, status, lower.ErrExists), func() {
		p.countMissedReturn(probe)
		p.JumpIf(p.Not(p.Update(calls, spilled, call, lower.UpdateAny)), done)
		p.Delete(calls, spilled)
	})
	p.Count(object.Counter{
		Cause: object.MapUpdates, At: p.At,
		What:   fmt.Sprintf("a call's entry could not be kept; there is room for %d at once", maxCalls),
		Remedy: "probe fewer functions, or fewer processes",
	})
	p.Start(done)
}

// takeCall returns a copy of the first size bytes of the call with a key, and removes the call. If
// there is none, it jumps to missing.
func (p *program) takeCall(probe int, key callKey, size int, missing *ssa.Block) *ssa.Value {
	c, call := p.batch.calls[probe], p.NewSlot(size)
	slot, elsewhere, done := p.slotFor(c, key), p.NewBlock(), p.NewBlock()
	p.JumpIf(slot.differs(), elsewhere)
	p.CopyTo(call, p.Offset(slot.at, object.CallKeySize), size)
	slot.free()
	p.Jump(done)

	p.Start(elsewhere)
	calls, spilled := p.Map(c.overflow), p.Spill(key[:]...)
	p.CopyTo(call, p.Lookup(calls, spilled, missing), size)
	p.Delete(calls, spilled)
	p.Start(done)
	return call
}
