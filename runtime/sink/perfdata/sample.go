package perfdata

import (
	"encoding/binary"
	"math"
	"math/bits"

	"golang.org/x/sys/unix"
)

// A Sample is a sample from the file. The fields that its event did not record are zero.
type Sample struct {
	Event         *Event
	Time          int64
	CPU, PID, TID int
	Addr, Period  uint64
	// Raw is the raw data of a tracepoint or a PMU. For a sample that gtr recorded, it is the
	// record's Private, and the remaining fields are not set.
	Raw []byte

	Comm  string
	Space Space // of the process
	IP    Frame
	Stack []Frame // innermost first
	// LacksUserStack says that the user frames were deferred, and are not in the recording.
	LacksUserStack bool
	// Copy is what --call-graph dwarf records in place of the user frames.
	Copy StackCopy
}

// A StackCopy is a thread's state in user space. A kernel thread has none.
type StackCopy struct {
	// Memory starts at the stack pointer.
	Memory  []byte
	Is32Bit bool

	registers []byte
	mask      uint64
}

// Register returns a register by the kernel's number for it, which is in asm/perf_regs.h.
func (s *StackCopy) Register(number int) (value uint64, recorded bool) {
	if s.registers == nil || s.mask>>number&1 == 0 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.registers[8*bits.OnesCount64(s.mask&(1<<number-1)):]), true
}

func (a *attr) records(fields uint64) bool { return a.sampleType&fields != 0 }

// wordsOf returns how many of the given one-word sample fields the event records.
func (a *attr) wordsOf(fields uint64) uint64 { return uint64(bits.OnesCount64(a.sampleType & fields)) }

// The one-word fields before a sample's time, and those from the time on at the end of other records.
const (
	beforeTime = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID
	fromTime   = unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_IDENTIFIER
)

// eventOf returns a record's event, or nil. perf puts the id in the same place for all events, so
// the first event's layout serves to find it.
func (r *Reader) eventOf(rec record) *Event {
	if len(r.events) == 0 {
		return nil
	}
	first, at := r.events[0], 0
	identified, isSample := first.records(unix.PERF_SAMPLE_IDENTIFIER), rec.kind() == unix.PERF_RECORD_SAMPLE
	switch {
	case len(r.events) == 1 && !r.Own, !identified && !isSample:
		return first
	case !isSample:
		at = len(rec.body())/8 - 1
	case !identified:
		at = int(first.wordsOf(beforeTime | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR))
	}
	if id := rec.word(at); id != 0 || r.Own {
		return r.byID[id]
	}
	return first // perf gives no id to the records that it makes up.
}

// word returns a word of the body by its index, or 0 if there is none.
func (rec record) word(index int) uint64 {
	if uint(index) >= uint(len(rec.data)/8-1) {
		return 0
	}
	return binary.LittleEndian.Uint64(rec.data[recordHeaderSize+8*index:])
}

// untimed is the time of the totals that --off-cpu adds at the end, whose own times are made up.
const untimed = math.MaxInt64

// timeOf returns a record's time. That is 0 if it has none, like those that perf synthesises for
// the tasks that exist at the start.
func (r *Reader) timeOf(rec record) int64 {
	if rec.kind() >= firstUserRecord {
		return 0
	}
	switch e := r.eventOf(rec); {
	case e == nil || !e.records(unix.PERF_SAMPLE_TIME):
		return 0
	case rec.kind() == unix.PERF_RECORD_SAMPLE:
		return int64(min(rec.word(int(e.wordsOf(beforeTime))), untimed))
	case e.bits&unix.PerfBitSampleIDAll == 0:
		return 0
	default:
		return int64(min(rec.word(len(rec.body())/8-int(e.wordsOf(fromTime))), untimed))
	}
}

// threadOf returns the thread of a record that is not a sample.
func (r *Reader) threadOf(rec record) (pid, tid int) {
	e := r.eventOf(rec)
	if e == nil || !e.records(unix.PERF_SAMPLE_TID) {
		return 0, 0
	}
	thread := rec.word(len(rec.body())/8 - int(e.wordsOf(fromTime|unix.PERF_SAMPLE_TID)))
	return int(int32(thread)), int(int32(thread >> 32))
}

// field reads a one-word field, or returns 0 if the event does not record it.
func (c *cursor) field(e *Event, field uint64) uint64 {
	if !e.records(field) {
		return 0
	}
	return c.u64()
}

func (r *Reader) parseSample(rec record) error {
	e, c, s := r.eventOf(rec), newCursor(rec.body()), &r.sample
	if e == nil {
		return damaged("the sample at byte %d is of no event", rec.offset)
	}
	*s = Sample{Event: e, Stack: s.Stack[:0]}
	c.field(e, unix.PERF_SAMPLE_IDENTIFIER)
	ip, thread := c.field(e, unix.PERF_SAMPLE_IP), c.field(e, unix.PERF_SAMPLE_TID)
	if s.Time = int64(min(c.field(e, unix.PERF_SAMPLE_TIME), untimed)); s.Time == untimed {
		s.Time = r.Last
	}
	s.Addr = c.field(e, unix.PERF_SAMPLE_ADDR)
	c.words(e.wordsOf(unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID))
	s.CPU = int(int32(c.field(e, unix.PERF_SAMPLE_CPU)))
	if s.Period = c.field(e, unix.PERF_SAMPLE_PERIOD); !e.records(unix.PERF_SAMPLE_PERIOD) && e.bits&unix.PerfBitFreq == 0 {
		s.Period = e.period
	}
	if e.records(unix.PERF_SAMPLE_READ) {
		r.counts = c.counts(e)
	}
	chain := c.words(c.field(e, unix.PERF_SAMPLE_CALLCHAIN))
	if e.records(unix.PERF_SAMPLE_RAW) {
		s.Raw = c.Take(c.u32())
	}
	whole := true
	switch {
	case r.Own:
		s.Raw, whole = privateOf(s.Raw)
	case e.copiesStack():
		s.Copy = c.stackCopy(e)
	case e.isOffCPU() && s.Raw != nil:
		// A BPF program writes these samples, and the real fields are in their raw data.
		raw := newCursor(s.Raw)
		thread, s.Period, chain, s.Raw = raw.u64(), raw.u64(), raw.words(raw.u64()), nil
		ip, whole = newCursor(chain[min(8, len(chain)):]).u64(), !raw.Overrun
	}
	if c.Overrun || !whole {
		r.counts = counts{}
		return damaged("the sample at byte %d is too short", rec.offset)
	}
	if s.PID, s.TID = int(int32(thread)), int(int32(thread>>32)); !r.Own {
		r.locate(s, ip, chain)
	}
	return nil
}

// locate fills in what a sample's numbers stand for.
func (r *Reader) locate(s *Sample, ip uint64, chain []byte) {
	s.Comm, s.Space = r.tasks.comm(s.TID), r.tasks.spaces.Get(s.PID)
	s.IP = r.tasks.frame(s.Space, ip, ip>>63 != 0)
	var cookie uint64
	if s.Stack, cookie = r.tasks.appendChain(s.Stack, chain, s.Space); cookie != 0 {
		user, found := r.deferred.find(cookie, s.TID)
		s.Stack, s.LacksUserStack = append(s.Stack, user...), !found
	}
}

// stackCopy reads the fields that follow the raw data, up to the user stack.
func (c *cursor) stackCopy(e *Event) (s StackCopy) {
	if e.records(unix.PERF_SAMPLE_BRANCH_STACK) {
		const wordsInBranch = 3
		branches := min(c.u64(), maxRecordSize)
		if c.words(branches * wordsInBranch); e.branchType&unix.PERF_SAMPLE_BRANCH_HW_INDEX != 0 {
			c.u64()
		}
		if e.branchType&unix.PERF_SAMPLE_BRANCH_COUNTERS != 0 {
			c.words(branches)
		}
	}
	if abi := c.u64(); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		s.Is32Bit, s.mask = abi == unix.PERF_SAMPLE_REGS_ABI_32, e.userRegisters
		s.registers = c.words(uint64(bits.OnesCount64(s.mask)))
	}
	if size := c.u64(); size > 0 {
		room := c.Take(size)
		s.Memory = room[:min(c.u64(), uint64(len(room)))]
	}
	return s
}
