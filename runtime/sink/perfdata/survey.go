package perfdata

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// A Survey is what is known of a recording before its first sample is read.
type Survey struct {
	// Samples counts the records of samples. First and Last are their least and greatest times.
	Samples, First, Last int64
	// Lost counts the records that were lost before they reached the file.
	Lost int64
	// Cut says that the recording lacks its end.
	Cut bool
	// Kernel is where the kernel was loaded, or nil.
	Kernel *trace.Mapping
	// Largest is the size of the largest sample's record.
	Largest int

	// skipped counts the records that no sample is made of, by their type.
	skipped map[uint32]int64
	// overrun is what PERF_RECORD_LOST reports, and totalled is perf's own total of the same.
	overrun, totalled int64
	// damage is what ended the survey of a Writer's file, at the offset damagedAt.
	damage    error
	damagedAt uint64
}

func (r *Reader) survey(note func([]byte) error) (err error) {
	r.skipped = map[uint32]int64{}
	if r.rewind(r.surveyRecord); r.Own {
		err = r.surveyOwn(note)
	} else {
		err = r.surveyForeign()
	}
	r.Lost = addLost(r.Lost, uint64(max(r.overrun, r.totalled)))
	r.Cut = r.Cut || slices.ContainsFunc(r.streams, func(s *stream) bool { return s.cut })
	if err != nil || r.Samples > 0 {
		return err
	}
	return r.whyNoSamples()
}

// surveyForeign follows the tasks, so that a deferred call chain meets the mappings of its own time.
func (r *Reader) surveyForeign() error {
	for {
		rec, err := r.sorter.next()
		if err == nil && rec.kind() == recordDeferred {
			err = r.readDeferred(rec)
		} else if err == nil {
			err = r.tasks.follow(rec)
		}
		if r.Kernel = r.tasks.kernel; isEnd(err) || err != nil && r.Samples > 0 {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// surveyRecord counts a record. It returns the record's time, if the survey needs it in order.
func (r *Reader) surveyRecord(rec record) (time int64, wanted bool) {
	c := newCursor(rec.body())
	switch rec.kind() {
	case unix.PERF_RECORD_SAMPLE:
		r.countSample(rec)
	case unix.PERF_RECORD_COMM, unix.PERF_RECORD_FORK, unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2, recordDeferred:
		return r.timeOf(rec), true
	case unix.PERF_RECORD_LOST:
		c.u64()
		r.overrun = addLost(r.overrun, c.u64())
	case unix.PERF_RECORD_LOST_SAMPLES:
		switch {
		case rec.misc()&miscFiltered != 0: // These are the samples that the user's filter rejected.
		case r.timeOf(rec) == 0:
			// perf writes these at the end. They repeat the PERF_RECORD_LOST records, and add
			// the losses after which the kernel wrote nothing more.
			r.totalled = addLost(r.totalled, c.u64())
		default:
			r.Lost = addLost(r.Lost, c.u64())
		}
	case recordAttr, recordTracing, recordBuildID, recordFeature:
		if r.piped {
			r.readPiped(rec)
		}
	default:
		r.skipped[rec.kind()]++
	}
	return 0, false
}

func addLost(total int64, more uint64) int64 {
	return total + int64(min(more, uint64(math.MaxInt64-total)))
}

func (r *Reader) countSample(rec record) {
	if isOfGuest(rec) {
		r.skipped[rec.kind()]++
		return
	}
	if time := r.timeOf(rec); time != untimed {
		r.First, r.Last = min(cmp.Or(r.First, time), time), max(r.Last, time)
	}
	r.Samples++
	r.Largest = max(r.Largest, len(rec.body()))
}

func isOfGuest(rec record) bool {
	mode := rec.misc() & unix.PERF_RECORD_MISC_CPUMODE_MASK
	return mode == unix.PERF_RECORD_MISC_GUEST_KERNEL || mode == unix.PERF_RECORD_MISC_GUEST_USER
}
