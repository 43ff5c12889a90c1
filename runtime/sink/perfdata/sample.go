package perfdata

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// A Sample is a sample from the file. The fields that its event did not record are zero.
type Sample struct {
	Event         *Event
	Time          int64
	CPU, PID, TID int
	Comm          string
	IP            Frame
	Addr, Period  uint64
	Stack         []Frame // innermost first
	// Raw is the raw data of a tracepoint or a PMU. For a sample that gtr recorded, it is the
	// record's Private.
	Raw []byte
}

// A Frame is an address, and what was mapped there at the time, if that is known.
type Frame struct {
	Address uint64
	Mapping *trace.Mapping
}

// wordsOf returns how many of the given one-word sample fields the event records.
func (a attr) wordsOf(fields uint64) uint64 { return uint64(bits.OnesCount64(a.sampleType & fields)) }

const beforeTime = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID

// eventOf returns a record's event, or nil. perf puts the id in the same place for all events, so
// the first event's layout serves to find it.
func (r *Reader) eventOf(rec record) *Event {
	if len(r.events) == 0 {
		return nil
	}
	first, c := r.events[0], newCursor(rec.body)
	identified, isSample := first.sampleType&unix.PERF_SAMPLE_IDENTIFIER != 0, rec.kind == unix.PERF_RECORD_SAMPLE
	switch {
	case len(r.events) == 1 && !r.Own, !identified && !isSample:
		return first
	case !isSample:
		c.Take(uint64(len(rec.body)) - 8)
	case !identified:
		c.words(first.wordsOf(beforeTime | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR))
	}
	return r.byID[c.u64()]
}

// timeOf returns a record's time. That is 0 if it has none, like those that perf synthesises for
// the tasks that exist at the start.
func (r *Reader) timeOf(rec record) int64 {
	e, c := r.eventOf(rec), newCursor(rec.body)
	switch {
	case e == nil || e.sampleType&unix.PERF_SAMPLE_TIME == 0:
		return 0
	case rec.kind == unix.PERF_RECORD_SAMPLE:
		c.words(e.wordsOf(beforeTime))
	case e.bits&unix.PerfBitSampleIDAll == 0:
		return 0
	default:
		const fromTime = unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_IDENTIFIER
		c.Take(uint64(len(rec.body)) - 8*e.wordsOf(fromTime))
	}
	return int64(c.u64())
}

func (r *Reader) parseSample(rec record) error {
	e, c := r.eventOf(rec), newCursor(rec.body)
	if e == nil {
		return damaged("the sample at byte %d is of no event", rec.offset)
	}
	word := func(field uint64) uint64 {
		if e.sampleType&field == 0 {
			return 0
		}
		return c.u64()
	}
	s := &r.sample
	*s = Sample{Event: e, Stack: s.Stack[:0]}
	word(unix.PERF_SAMPLE_IDENTIFIER)
	ip, thread := word(unix.PERF_SAMPLE_IP), word(unix.PERF_SAMPLE_TID)
	s.PID, s.TID = int(int32(thread)), int(int32(thread>>32))
	s.Time, s.Addr = int64(word(unix.PERF_SAMPLE_TIME)), word(unix.PERF_SAMPLE_ADDR)
	c.words(e.wordsOf(unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID))
	s.CPU = int(int32(word(unix.PERF_SAMPLE_CPU)))
	if s.Period = word(unix.PERF_SAMPLE_PERIOD); e.sampleType&unix.PERF_SAMPLE_PERIOD == 0 && e.bits&unix.PerfBitFreq == 0 {
		s.Period = e.period
	}
	if e.sampleType&unix.PERF_SAMPLE_READ != 0 {
		skipCounts(c, e.readFormat)
	}
	s.Comm, s.IP = r.tasks.comm(s.TID), r.tasks.frame(s.PID, ip)
	for chain := newCursor(c.words(word(unix.PERF_SAMPLE_CALLCHAIN))); len(chain.Rest) > 0; {
		if address := chain.u64(); address < contextFirst {
			s.Stack = append(s.Stack, r.tasks.frame(s.PID, address))
		}
	}
	if e.sampleType&unix.PERF_SAMPLE_RAW != 0 {
		s.Raw = c.Take(c.u32())
	}
	whole := true
	if e.Type != nil {
		s.Raw, whole = privateOf(s.Raw)
	}
	if c.Overrun || !whole {
		return damaged("the sample at byte %d is too short", rec.offset)
	}
	return nil
}

func skipCounts(c *cursor, format uint64) {
	counters := uint64(1)
	if format&unix.PERF_FORMAT_GROUP != 0 {
		counters = min(c.u64(), maxRecordSize)
	}
	times := bits.OnesCount64(format & (unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING))
	each := 1 + bits.OnesCount64(format&(unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST))
	c.words(uint64(times) + counters*uint64(each))
}
