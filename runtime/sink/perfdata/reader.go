package perfdata

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// A Reader reads a file that a Writer or perf record wrote. Its error messages call the file "it",
// so the caller should put the file's name before them.
type Reader struct {
	Run trace.Run
	// Own says that a Writer made the file.
	Own bool
	// Cut says that the file lacks its end, and Lost counts the records that were lost before they
	// reached it. Both are final once Next has returned io.EOF. So is the Run of a file that perf
	// wrote to a pipe.
	Cut  bool
	Lost int64

	file   io.ReaderAt
	size   uint64
	data   section
	piped  bool
	in     *bufio.Reader
	offset uint64 // of the next record
	events []*Event
	byID   map[uint64]*Event
	tasks  tasks
	sample Sample
	note   []byte // the parts of a long note that have been read so far
	closed bool   // the last note was seen

	// perf's records are not in time order. Each is in waiting until no earlier one can follow,
	// and then in ready. newest is the latest time seen, and previousRound is what that was at the
	// end of the last round.
	waiting, ready        []record
	newest, previousRound int64
	err                   error
}

// A record is one record of the file. Its body does not include the header.
type record struct {
	kind, misc uint64
	body       []byte
	offset     uint64
	time       int64
}

// Open reads a file's header, and the descriptions of its run and events.
func Open(file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{file: file, size: uint64(size), byID: map[uint64]*Event{}, tasks: newTasks()}
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	r.offset = r.data.offset
	r.in = bufio.NewReaderSize(io.NewSectionReader(file, int64(r.data.offset), int64(r.data.size)), 2*maxRecordSize)
	if !r.Own {
		return r, nil
	}
	if err := r.readRun(); err != nil {
		return nil, err
	}
	return r, nil
}

// readRun reads the first note, which has several parts if the command line is long.
func (r *Reader) readRun() error {
	for {
		next, err := r.read()
		if err != nil {
			return errNoRecord
		}
		switch kind, text, err := r.joinNote(next); {
		case err != nil:
			return err
		case kind == notePart:
		case kind != noteRun || json.Unmarshal(text, &r.Run) != nil:
			return damaged("it describes no run")
		default:
			return nil
		}
	}
}

// read returns the next record in the file, which is valid until the next call.
func (r *Reader) read() (record, error) {
	header, err := r.in.Peek(recordHeaderSize)
	if err != nil {
		return record{}, r.endOfData(err, len(header) > 0)
	}
	c := newCursor(header)
	next := record{kind: c.u32(), misc: c.Fixed(2), offset: r.offset}
	size := c.Fixed(2)
	if size == 0 && r.Cut { // after a crash, blocks that were never written read as zeros
		return record{}, io.EOF
	} else if size < recordHeaderSize {
		return record{}, damaged("the record at byte %d has no length", r.offset)
	}
	whole, err := r.in.Peek(int(size))
	if err != nil {
		return record{}, r.endOfData(err, true)
	}
	next.body = whole[recordHeaderSize:]
	// These two are followed by data that their size leaves out.
	if body := newCursor(next.body); next.kind == recordAuxtrace {
		size, next.body = size+min(body.u64(), r.size), nil
	} else if next.kind == recordTracing {
		size, next.body = size+body.u32(), slices.Clone(next.body)
	}
	r.offset += size
	if _, err := r.in.Discard(int(size)); err != nil {
		return record{}, r.endOfData(err, true)
	}
	return next, nil
}

func (r *Reader) endOfData(err error, inRecord bool) error {
	if r.Cut = r.Cut || r.piped && inRecord; errors.Is(err, io.EOF) && inRecord && !r.Cut {
		return damaged("the record at byte %d runs past the end of the data", r.offset)
	}
	return err
}

// ordered returns the next record in time order. perf record drains the buffers of all CPUs in
// rounds, and no record is earlier than any from two rounds before it.
func (r *Reader) ordered() (record, error) {
	for len(r.ready) == 0 && r.err == nil {
		var next record
		switch next, r.err = r.read(); {
		case r.err != nil:
			r.release(math.MaxInt64)
		case next.kind == recordCompressed || next.kind == recordCompressed2:
			r.err = errCompressed
		case next.kind == recordRoundEnd:
			r.release(r.previousRound)
			r.previousRound = r.newest
		case next.kind < firstUserRecord:
			next.body, next.time = slices.Clone(next.body), r.timeOf(next)
			r.waiting, r.newest = append(r.waiting, next), max(r.newest, next.time)
		case r.piped:
			r.readPiped(next)
		}
	}
	if len(r.ready) == 0 {
		return record{}, r.err
	}
	next := r.ready[0]
	r.ready = r.ready[1:]
	return next, nil
}

func (r *Reader) release(until int64) {
	slices.SortStableFunc(r.waiting, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	n := sort.Search(len(r.waiting), func(i int) bool { return r.waiting[i].time > until })
	r.ready, r.waiting = r.waiting[:n], r.waiting[n:]
}

// Next returns either the next sample in time order, or the next data that was given to
// Writer.Note. Both are valid only until the next call. At the end it returns io.EOF.
func (r *Reader) Next() (sample *Sample, note []byte, err error) {
	source := r.ordered
	if r.Own {
		source = r.read
	}
	for {
		next, err := source()
		if errors.Is(err, io.EOF) && r.Own {
			r.Cut = !r.closed
		}
		if err != nil {
			return nil, nil, err
		}
		c := newCursor(next.body)
		switch next.kind {
		case unix.PERF_RECORD_SAMPLE:
			if err := r.parseSample(next); err != nil {
				return nil, nil, err
			}
			return &r.sample, nil, nil
		case recordNote:
			if note, err = r.takeNote(next); note != nil || err != nil {
				return nil, note, err
			}
		case unix.PERF_RECORD_LOST:
			c.u64()
			r.Lost += int64(min(c.u64(), uint64(math.MaxInt64-r.Lost)))
		default:
			r.tasks.follow(next, c)
		}
		if c.Overrun {
			return nil, nil, damaged("the record at byte %d is too short", next.offset)
		}
	}
}

// joinNote collects the parts of a note. It returns no data for a notePart, and the whole note at
// its last part.
func (r *Reader) joinNote(note record) (kind uint64, data []byte, err error) {
	c := newCursor(note.body)
	magic, version, kind, data := string(c.Take(uint64(len(noteMagic)))), c.u32(), c.u32(), c.Take(c.u32())
	switch {
	case magic == noteMagic && version != Version:
		return 0, nil, fmt.Errorf("it is in version %d of gtr's format, and this gtr reads version %d", version, Version)
	case note.kind != recordNote || magic != noteMagic || c.Overrun:
		return 0, nil, damaged("the record at byte %d is not one of gtr's", note.offset)
	}
	if r.note = append(r.note, data...); kind == notePart {
		return kind, nil, nil
	}
	data, r.note = r.note, nil
	return kind, data, nil
}

// takeNote handles a note. It returns data only for a private note that is complete.
func (r *Reader) takeNote(note record) ([]byte, error) {
	kind, data, err := r.joinNote(note)
	if err != nil {
		return nil, err
	}
	switch kind {
	case notePrivate:
		return data, nil
	case noteType:
		t := &trace.Type{}
		if json.Unmarshal(data, t) != nil {
			return nil, damaged("the event at byte %d is not described", note.offset)
		}
		e := &Event{Type: t, attr: attrOf(t, len(r.events)+1)}
		r.events = append(r.events, e)
		r.byID[uint64(len(r.events))] = e
	case noteEnd:
		r.closed = true
	}
	return nil, nil
}

// privateOf returns the part of raw data that is a record's Private.
func privateOf(raw []byte) ([]byte, bool) {
	if len(raw) < rawFields {
		return nil, false
	}
	c := newCursor(raw)
	c.Take(uint64(binary.LittleEndian.Uint16(raw[rawPrivate:])))
	private := c.Take(uint64(binary.LittleEndian.Uint16(raw[rawPrivate+2:])))
	return private, !c.Overrun
}
