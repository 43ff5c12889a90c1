package ring

import (
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A Recorder is the host's side of a flight recorder. Package object describes its maps.
type Recorder struct {
	// Head and Slots are the memory of the two maps.
	Head, Slots []atomic.Uint64
	SlotSize    int
	// Window, unless it is 0, is how old an event may be at a flush.
	Window time.Duration

	// flushed is the number of the first event that came after all flushes so far. unread is at most
	// that. It stays at an earlier event if a program had not finished writing it.
	flushed, unread int64
	overwritten     atomic.Int64
	shortfall       atomic.Int64
	wasRead         atomic.Bool
}

// A flush is a request for a recorder's events.
type flush struct {
	time int64
	// next is the word at object.RecorderNext. froze says that the flush has changed halves.
	next  int64
	froze bool
}

func (r *Recorder) head(offset int) *atomic.Uint64 { return &r.Head[offset/types.WordSize] }

func (r *Recorder) halfSlots() int64 { return int64(len(r.Slots) * types.WordSize / r.SlotSize / 2) }

// slot returns the words of the slot that an event's number selects in a half.
func (r *Recorder) slot(half, number int64) []atomic.Uint64 {
	words := int64(r.SlotSize / types.WordSize)
	return r.Slots[(half*r.halfSlots()+number%r.halfSlots())*words:][:words]
}

// What take can find of an event.
type finding int

const (
	taken finding = iota
	deliveredBefore
	unwritten // A program is still at it, or the number went unused.
	overwritten
)

// take returns a copy of an event, and marks it as delivered. half is where it should be. It is in the
// other if it came before an earlier flush that changed halves.
func (r *Recorder) take(half, number int64) (Record, finding) {
	wanted := uint64(number+1) << object.StampShift
	for _, slot := range [][]atomic.Uint64{r.slot(half, number), r.slot(1-half, number)} {
		switch stamp := &slot[object.SlotStamp/types.WordSize]; stamp.Load() {
		case wanted | object.StampDelivered:
			return nil, deliveredBefore
		case wanted:
			bytes := unsafe.Slice((*byte)(unsafe.Pointer(&slot[0])), r.SlotSize)[object.SlotRecord:]
			record := slices.Clone(bytes[:slot[object.SlotLength/types.WordSize].Load()])
			if !stamp.CompareAndSwap(wanted, wanted|object.StampDelivered) {
				return nil, overwritten
			}
			return record, taken
		}
	}
	if r.slot(half, number)[object.SlotStamp/types.WordSize].Load() >= wanted+1<<object.StampShift {
		return nil, overwritten
	}
	return nil, unwritten
}

// read returns those of the last events before a flush that no other flush has delivered, in order of time.
func (r *Recorder) read(f flush) (records []Record) {
	r.wasRead.Store(true)
	half, end := int64(uint64(f.next)>>63), f.next&^object.RecorderHalf
	first, unread := max(end-r.halfSlots(), 0), end
	if end >= r.flushed { // Flushes from different CPUs can overtake each other.
		first = max(first, r.unread)
	}
	number, room, since := end-1, r.halfSlots()-object.SpareSlots, f.time-int64(r.Window)
	for ; number >= first && room > 0; number-- {
		record, found := r.take(half, number)
		switch {
		case found == unwritten:
			unread = number
			continue
		case found == overwritten && number >= r.flushed:
			r.overwritten.Add(1)
		case found == taken:
			records = append(records, record)
		}
		room--
	}
	if f.froze {
		r.head(object.RecorderFrozen).Store(0)
	}
	slices.Reverse(records)
	sortByTime(records)
	if r.Window != 0 && len(records) > 0 {
		if oldest := records[0].Time(); oldest > since && number >= r.flushed {
			r.shortfall.Store(max(r.shortfall.Load(), oldest-since))
		}
		records = records[firstSince(records, since):]
	}
	if end >= r.flushed {
		r.flushed, r.unread = end, unread
	}
	return records
}

// Overwritten returns how many events a flush has asked for, but programs overwrote before they were read.
func (r *Recorder) Overwritten() int64 { return r.overwritten.Load() }

// NeverFlushed reports whether programs have written events, and no flush has asked for any.
func (r *Recorder) NeverFlushed() bool {
	return !r.wasRead.Load() && r.head(object.RecorderNext).Load() != 0
}

// Shortfall returns the most by which the events of a flush have failed to reach back to the start of the Window.
func (r *Recorder) Shortfall() time.Duration { return time.Duration(r.shortfall.Load()) }

// AddRecorder lets programs write to a recorder, and flush it under a number.
func (c *Collector) AddRecorder(number int, r *Recorder) {
	r.head(object.RecorderHalfSlots).Store(uint64(r.halfSlots()))
	r.head(object.RecorderFrozen).Store(0) // Nobody has read the flushes that came before the slots were made.
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.recorders[number] = r
}

// Flush has a recorder's events up to now put in the queue. It may be called from any goroutine.
func (c *Collector) Flush(r *Recorder) {
	f := flush{time: c.clock.Now(), froze: r.head(object.RecorderFrozen).CompareAndSwap(0, 1)}
	var change int64
	if f.froze {
		change = object.RecorderHalf
	}
	f.next = int64(r.head(object.RecorderNext).Add(uint64(change))) - change
	c.later(func() { c.released = append(c.released, r.read(f)...) })
}

// openFlush carries out a FlushEnvelope.
func (c *Collector) openFlush(envelope Record) []Record {
	key := envelope.word(object.EnvelopeKey)
	c.mutex.Lock()
	r := c.recorders[int(key>>1)]
	c.mutex.Unlock()
	if r == nil {
		return nil // No probe emits to it yet.
	}
	return r.read(flush{envelope.Time(), int64(envelope.word(object.EnvelopeValue)), key&1 == 1})
}
