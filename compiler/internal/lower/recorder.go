package lower

import (
	"gtr/compiler/capture"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// This file writes to flight recorders and flushes them. Package object describes the method.

func (p *Program) recorderHead(event *capture.Event) *ssa.Value {
	return p.Global(p.mapFor(mapKey{role: object.RecorderHead, event: event}, func() *object.Map {
		m := oneValue("head", object.RecorderHeadSize)
		m.Mapped = true
		return m
	}), 0)
}

// recorderSlots returns a recorder's map, whose slots it makes large enough for a record.
func (u *Unit) recorderSlots(r *packedRecord) *object.Map {
	m := u.mapFor(mapKey{role: object.RecorderSlots, event: r.Event}, func() *object.Map {
		return &object.Map{Name: r.Event.Name, Type: object.Array, Mapped: true, KeySize: 4}
	})
	m.ValueSize = max(m.ValueSize, object.SlotRecord+types.RoundUp(r.maxSize))
	m.MaxEntries = 2 * (r.Event.Recorder.Room(m.ValueSize) + object.SpareSlots)
	return m
}

// record writes a record to its event's recorder.
func (p *Program) record(r *packedRecord) {
	const attempts = 4
	head, slots := p.recorderHead(r.Event), p.Map(p.recorderSlots(r))
	claimed, done := p.NewScalarBlock(2), p.NewBlock()
	for range attempts {
		busy, next := p.NewBlock(), p.FetchAdd(p.Offset(head, object.RecorderNext), p.Const(1))
		number, count := p.Extend(next, 63, false), p.Load(head, object.RecorderHalfSlots, types.WordSize)
		index := p.Binary(ssa.OpAdd, p.Binary(ssa.OpUMod, number, count), p.Keep(p.Immediate(ssa.OpShr, next, 63), count))
		slot := p.Lookup(slots, p.Spill(index), done)
		stamp := p.Immediate(ssa.OpShl, p.Immediate(ssa.OpAdd, number, 1), object.StampShift)
		// The slot is taken if a program is writing it. It has a later event if this program was
		// preempted for a whole round. It can also change if the host marks it.
		old := p.Load(slot, object.SlotStamp, types.WordSize)
		p.JumpIf(p.Binary(ssa.OpOr, p.Immediate(ssa.OpAnd, old, object.StampWriting), p.Binary(ssa.OpULt, stamp, old)), busy)
		found := p.CompareExchange(slot, object.SlotStamp, old, p.Immediate(ssa.OpOr, stamp, object.StampWriting))
		p.JumpIf(p.Binary(ssa.OpEq, found, old), claimed, index, stamp)
		p.Start(busy)
	}
	p.Count(p.loss(object.Events, "other probes were still writing in the recorder's slots", "make the recorder larger"))
	p.Jump(done)

	p.Start(claimed)
	slot, stamp := p.Lookup(slots, p.Spill(claimed.Params[0]), done), claimed.Params[1]
	p.Store(slot, object.SlotLength, types.WordSize, r.size)
	if to := p.Offset(slot, object.SlotRecord); r.buffers == nil {
		p.write(to, p.Now(), r)
	} else {
		// For a copy of just the used bytes, the verifier would want up to twice the room.
		p.CopyTo(to, p.stage(r, p.Now()), types.RoundUp(r.maxSize))
	}
	p.CompareExchange(slot, object.SlotStamp, p.Immediate(ssa.OpOr, stamp, object.StampWriting), stamp)
	p.Start(done)
}

// flush asks the host for a recorder's events. It changes halves only once it has room to say so.
func (p *Program) flush(event *capture.Event) {
	head := p.recorderHead(event)
	ifFull := func() {
		p.Count(p.loss(object.Events, "the buffer was too full to ask for a flush", "make it larger with --buffer"))
	}
	p.toRing(ifFull, func(ring *ssa.Value, full *ssa.Block) {
		to := p.reserveRecord(ring, p.Const(object.EnvelopeSize), full)
		froze := p.Not(p.CompareExchange(head, object.RecorderFrozen, p.Const(0), p.Const(1)))
		next := p.FetchAdd(p.Offset(head, object.RecorderNext), p.Keep(froze, p.Const(object.RecorderHalf)))
		p.writeEnvelope(to, object.FlushEnvelope, p.Immediate(ssa.OpOr, froze, int64(event.Recorder.Number)<<1), next)
		// The sooner the host has read the frozen half, the sooner another flush can have it.
		p.submitRecord(to, p.Select(froze, p.Const(forceWakeUp), p.wakeUpFlags(ring, p.Const(object.EnvelopeSize))))
	})
}
