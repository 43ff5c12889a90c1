package ring

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// MaxHeld bounds the bytes of the records that the host holds for one call.
const MaxHeld = 64 << 20

// holds has the records that wait on the host for the verdicts of their calls. Package object
// describes the envelopes that bring them.
type holds struct {
	byHolder map[uint64]*held
	// size is the bytes of all those records, and limit returns the bound on that.
	size  int
	limit func() int
	// overflowed counts the records that kept calls have lost to either bound.
	overflowed atomic.Int64
}

// held is what one holder has sent.
type held struct {
	// records are in order of time, and take size bytes.
	records []Record
	size    int
	// refused counts the records that did not fit. The first came at the time refusedAt.
	refused, refusedAt int64
}

// open carries out an envelope, and returns the records that are now to be delivered.
func (h *holds) open(envelope Record) []Record {
	key, value := envelope.word(object.EnvelopeKey), int64(envelope.word(object.EnvelopeValue))
	holder := h.byHolder[key]
	if holder == nil {
		holder = &held{}
	}
	switch object.EnvelopeKind(envelope.Schema()) {
	case object.HoldEnvelope:
		h.byHolder[key] = holder
		h.add(holder, envelope, value != 0)
	case object.DropEnvelope:
		if h.dropSince(holder, value); len(holder.records) == 0 && holder.refused == 0 {
			delete(h.byHolder, key)
		}
	default:
		h.forget(key)
		h.overflowed.Add(holder.refused)
		// A record from another thread may have come just after the end of an earlier call.
		records := append(entriesOf(slices.Clone(envelope[object.EnvelopeSize:])), holder.records[firstSince(holder.records, value):]...)
		sortByTime(records)
		return records
	}
	return nil
}

// add holds an envelope's record. Once one has not fitted, neither do smaller ones, so what a call
// delivers has no gaps. An essential record gets room beyond the bounds.
func (h *holds) add(holder *held, envelope Record, essential bool) {
	const extraRoom = 1 << 20 // Up to this size, the limit is not even looked up.
	record := envelope[object.EnvelopeSize:]
	own, all := holder.size+len(record), h.size+len(record)
	fits := holder.refused == 0 && own <= MaxHeld && (all <= extraRoom || all <= h.limit())
	if !fits && (!essential || own > MaxHeld+extraRoom) {
		if holder.refused++; holder.refused == 1 {
			holder.refusedAt = envelope.Time()
		}
		return
	}
	// Envelopes come in the order of their own times, which are a little later than their records'.
	record = slices.Clone(record)
	binary.LittleEndian.PutUint64(record[object.HeaderTime:], uint64(envelope.Time()))
	holder.records, holder.size, h.size = append(holder.records, record), own, all
}

func (h *holds) dropSince(holder *held, time int64) {
	first := firstSince(holder.records, time)
	for _, record := range holder.records[first:] {
		holder.size, h.size = holder.size-len(record), h.size-len(record)
	}
	if holder.records = slices.Delete(holder.records, first, len(holder.records)); holder.refusedAt >= time {
		holder.refused = 0
	}
}

func (h *holds) forget(key uint64) {
	if holder := h.byHolder[key]; holder != nil {
		h.size -= holder.size
		delete(h.byHolder, key)
	}
}

// entriesOf returns the records in the bytes of a holder's buffer that no inner call has dropped.
func entriesOf(buffer Record) (records []Record) {
	for at, dropUntil := 0, 0; at < len(buffer); {
		length := buffer.field(at + object.EntryLength)
		if dropUntil = max(dropUntil, buffer.field(at+object.EntryDropUntil)); at >= dropUntil {
			records = append(records, buffer[at+object.EntryRecord:][:length])
		}
		at += object.EntryRecord + types.RoundUp(length)
	}
	return records
}

// Forget frees what a holder has sent. It is for one whose thread has ended inside a call.
func (c *Collector) Forget(key uint64) {
	c.later(func() { c.holds.forget(key) })
}

// Overflowed returns how many records the kept calls have lost because they held too much.
func (c *Collector) Overflowed() int64 { return c.holds.overflowed.Load() }
