package perfdata

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// A sorter puts the records of perf's files in the order of their times.
//
// perf record empties the buffers of all CPUs in rounds, and no record is earlier than any from two
// rounds before it. So the sorter reads a round at a time, and releases what nothing can precede any
// more. What comes from one buffer is nearly in order already. The sorter therefore keeps runs of
// records that are in order, and merges those.
type sorter struct {
	// inputs has the files that have not ended.
	inputs []*sorterInput
	// admit is called for each record as it is read. It returns the record's time, or false to
	// leave it out.
	admit func(record) (time int64, wanted bool)
	// safe is the time up to which all records have been read.
	safe int64
	runs runHeap
	// held is roughly how many bytes the runs take.
	held, runsMade int
	// overflowed says that records were released early because of maxHeld.
	overflowed atomic.Bool
	spent      *run // the run that the latest record has emptied
	err        error
}

const (
	maxHeld = 1 << 30
	runCost = 64
	// longestRun keeps the runs of a large round small enough to be used again.
	longestRun = 256 << 10
	// partRound is the size of a round in a file of perf record --threads, which marks none. Such
	// a file has the records of one buffer, which only interrupts put out of order.
	partRound = 256 << 10
)

type sorterInput struct {
	*stream
	// roundSize, unless it is 0, ends a round after that many bytes.
	roundSize int
	// newest is the latest time seen, and previous is what that was at the end of the last round.
	newest, previous, safe int64
}

// A run holds records whose times do not fall. Each is stored as two words, which are its time
// and its offset, and then its data.
type run struct {
	data   buffer
	read   int
	time   int64 // of the first record that has not been read
	number int   // orders runs of equal times
}

var spareRuns = sync.Pool{New: func() any { return new(run) }}

func (r *run) add(time int64, rec record) {
	le, into := binary.LittleEndian, r.data.extend(16+len(rec.data))
	le.PutUint64(into, uint64(time))
	le.PutUint64(into[8:], rec.offset)
	copy(into[16:], rec.data)
}

func (r *run) take() record {
	le, data := binary.LittleEndian, r.data[r.read:]
	size := 16 + sizeOf(data[16:])
	if r.read += size; r.read < len(r.data) {
		r.time = int64(le.Uint64(data[size:]))
	}
	return record{data: data[16:size:size], offset: le.Uint64(data[8:])}
}

type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runHeap) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].number < h[j].number
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (s *sorter) add(in *stream, roundSize int) {
	s.inputs, s.safe = append(s.inputs, &sorterInput{stream: in, roundSize: roundSize, previous: -1, safe: -1}), -1
}

// next returns the next record, which is valid until the next call. If a file is damaged, the
// error comes after all the records that could be read.
func (s *sorter) next() (record, error) {
	if s.spent != nil {
		spareRuns.Put(s.spent)
		s.spent = nil
	}
	for len(s.runs) == 0 || s.runs[0].time > s.safe {
		if len(s.inputs) == 0 {
			return record{}, cmp.Or(s.err, io.EOF)
		} else if s.held > maxHeld {
			s.overflowed.Store(true)
			break
		}
		s.advance()
	}
	first := s.runs[0]
	next := first.take()
	if first.read < len(first.data) {
		heap.Fix(&s.runs, 0)
	} else {
		s.held -= len(first.data) + runCost
		s.spent = heap.Pop(&s.runs).(*run)
	}
	return next, nil
}

// advance reads a round from the input that is furthest behind.
func (s *sorter) advance() {
	i := slices.IndexFunc(s.inputs, func(in *sorterInput) bool { return in.safe == s.safe })
	if err := s.readRound(s.inputs[i]); err != nil {
		if s.inputs = slices.Delete(s.inputs, i, i+1); !errors.Is(err, io.EOF) {
			s.err = cmp.Or(s.err, err)
		}
	}
	s.safe = math.MaxInt64
	for _, in := range s.inputs {
		s.safe = min(s.safe, in.safe)
	}
}

func (s *sorter) readRound(in *sorterInput) error {
	var current *run
	var latest int64
	for size := 0; s.held <= maxHeld; {
		rec, err := in.next()
		if err != nil {
			return err
		}
		if time, wanted := s.admit(rec); wanted {
			if current == nil || time < latest || len(current.data) > longestRun {
				current = s.startRun(time)
			}
			before := len(current.data)
			current.add(time, rec)
			s.held += len(current.data) - before
			latest, in.newest = time, max(in.newest, time)
		}
		if size += len(rec.body()); rec.kind() == recordRoundEnd || in.roundSize > 0 && size > in.roundSize {
			in.safe, in.previous = in.previous, in.newest
			break
		}
	}
	return nil
}

func (s *sorter) startRun(time int64) *run {
	r := spareRuns.Get().(*run)
	*r = run{data: r.data[:0], time: time, number: s.runsMade}
	s.runsMade++
	s.held += runCost
	heap.Push(&s.runs, r)
	return r
}
