package perfdata

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// A Reader reads a recording that a Writer or perf record wrote. Its error messages call the
// recording "it", so the caller should put its name before them.
//
// It reads the recording twice. Scan makes a survey, which finds all that comes after the samples
// that need it. Next then reads the samples.
type Reader struct {
	Run trace.Run
	// Own says that a Writer made the file.
	Own bool
	Survey

	input  Input
	size   uint64 // of the main file
	data   section
	piped  bool
	events []*Event
	byID   map[uint64]*Event
	// buildIDs has the ids that the header gives, by path.
	buildIDs map[string][]byte
	deferred deferredChains
	note     []byte // the parts of a long note that have been read so far

	pass
	records *readAhead
	sample  Sample
	// counts is what is left of the latest record's counter values, each of which becomes a sample.
	counts counts
	// previous has each counter's value at its last sample.
	previous map[counter]uint64
}

// A pass is the state of one reading of the records.
type pass struct {
	streams []*stream
	sorter  *sorter // not used for a Writer's file, which is in the order of delivery
	tasks   tasks
}

// Open reads a recording's header.
func Open(input Input) (*Reader, error) {
	r := &Reader{
		input: input, size: uint64(input.Main.Size()),
		byID: map[uint64]*Event{}, buildIDs: map[string][]byte{}, previous: map[counter]uint64{},
	}
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	return r, nil
}

// Scan reads through the recording, and calls note with the data of each call of Writer.Note. It
// must be called once, before Next. It stops at any damage. If there are samples before that, Scan
// succeeds, and Next reports the damage when it gets there.
func (r *Reader) Scan(note func([]byte) error) error {
	if err := r.survey(note); err != nil {
		return err
	}
	r.rewind(func(rec record) (int64, bool) { return r.timeOf(rec), rec.kind() < firstUserRecord })
	if r.Own {
		r.records = newReadAhead(r.ownRecords())
	} else {
		r.records = newReadAhead(r.sorter.next)
	}
	return nil
}

func (r *Reader) rewind(admit func(record) (time int64, wanted bool)) {
	r.pass = pass{sorter: &sorter{admit: admit}, tasks: newTasks(r.buildIDs)}
	r.streams = []*stream{newStream(r.input.Main, r.data, r.Cut || r.piped)}
	r.sorter.add(r.streams[0], 0)
	roundSize := partRound
	// Under --overwrite, each buffer is stored from its newest record to its oldest.
	if slices.ContainsFunc(r.events, func(e *Event) bool { return e.bits&unix.PerfBitWriteBackward != 0 }) {
		roundSize = 0
	}
	for _, part := range r.input.Parts {
		in := newStream(part, section{size: uint64(part.Size())}, true)
		r.streams = append(r.streams, in)
		r.sorter.add(in, roundSize)
	}
}

// Next returns the next sample in time order, which is valid until the next call. At the end it
// returns io.EOF.
func (r *Reader) Next() (*Sample, error) {
	for {
		if found, err := r.nextCount(); err != nil {
			return nil, err
		} else if found {
			return &r.sample, nil
		}
		rec, err := r.records.next()
		switch {
		case err != nil:
		case rec.kind() == unix.PERF_RECORD_SAMPLE && isOfGuest(rec):
		case rec.kind() == unix.PERF_RECORD_SAMPLE:
			if err = r.parseSample(rec); err == nil && r.sample.Event.sampleType&unix.PERF_SAMPLE_READ == 0 {
				return &r.sample, nil
			}
		case !r.Own:
			err = r.tasks.follow(rec)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *Reader) ownRecords() func() (record, error) {
	in, damage, damagedAt := r.streams[0], r.damage, r.damagedAt
	if damage == nil {
		return in.next
	}
	// Only the survey reads notes. Nothing after a damaged one can be trusted.
	return func() (rec record, err error) {
		if rec, err = in.next(); err == nil && rec.offset >= damagedAt {
			err = damage
		}
		return rec, err
	}
}

// Disordered reports whether some samples may have come out of order, because putting them in
// order would have taken too much memory.
func (r *Reader) Disordered() bool { return r.sorter.overflowed.Load() }

func isEnd(err error) bool { return errors.Is(err, io.EOF) }
