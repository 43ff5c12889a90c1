package perfdata

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

// counts is the values of counters in a sample, as the modifier :S records them. In a group, only
// the leader takes samples. Each counter that has advanced yields a copy of the leader's sample,
// whose period is that advance.
type counts struct {
	leader *Event
	// rest has the counters that have not been looked at, each of size words.
	rest cursor
	size uint64
	// times is how many words lie between a counter's value and its id.
	times uint64
}

// A counter is an event's id. If the event is inherited, each thread counts by itself.
type counter struct {
	id  uint64
	tid int
}

func (c *cursor) counts(e *Event) counts {
	all, n := counts{leader: e}, uint64(1)
	all.times = uint64(bits.OnesCount64(e.readFormat & (unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING)))
	if e.readFormat&unix.PERF_FORMAT_GROUP != 0 { // A group has its times once, in front.
		n = min(c.u64(), maxRecordSize)
		c.words(all.times)
		all.times = 0
	}
	all.size = 1 + all.times + uint64(bits.OnesCount64(e.readFormat&(unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST)))
	all.rest.Rest = c.words(n * all.size)
	return all
}

// nextCount turns the latest sample into that of its next counter that has advanced, if there is one.
func (r *Reader) nextCount() (found bool, err error) {
	for s, all := &r.sample, &r.counts; len(all.rest.Rest) > 0; {
		c := newCursor(all.rest.words(all.size))
		value, _, key := c.u64(), c.words(all.times), counter{id: c.u64()}
		if all.leader.bits&unix.PerfBitInherit != 0 {
			key.tid = s.TID
		}
		if s.Event = r.byID[key.id]; s.Event == nil {
			return false, damaged("the sample of time %d has a count of no event", s.Time)
		} else if s.Event != all.leader {
			s.Raw = nil
		}
		// A count falls only when a new thread has the id of an old one.
		if s.Period = value; value >= r.previous[key] {
			s.Period -= r.previous[key]
		}
		if r.previous[key] = value; s.Period != 0 {
			return true, nil
		}
	}
	return false, nil
}
