package site

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/linux/perf"
)

// Timers returns those of an Interval site, which stay the links'.
func (l *Links) Timers() []*perf.Event {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.timers
}

// interval resolves interval:UNIT:N, and interval:TIME.
func (s *Sites) interval(r request) (Match, error) {
	typed := r.rest
	if unit, count, hasUnit := strings.Cut(r.rest, ":"); hasUnit {
		n, err := strconv.ParseFloat(count, 64)
		one, isUnit := option.ParseDuration("1"+unit, 0)
		switch {
		case err != nil || !isUnit:
			return Match{}, r.malformed()
		case n*float64(one) >= math.MaxInt64:
			return Match{}, &diag.Error{Message: fmt.Sprintf("the period of %s is too long", r)}
		}
		typed = count + unit
	}
	period, ok := option.ParseDuration(typed, 0)
	switch {
	case !ok:
		return Match{}, r.malformed()
	case period < perf.MinTimerPeriod:
		return Match{}, &diag.Error{
			Message: fmt.Sprintf("the period of %s is too short", r),
			Hint:    fmt.Sprintf("the kernel's shortest is interval:us:%d", perf.MinTimerPeriod/1000),
		}
	}
	name := r.String()
	site := s.intern(siteKey{name: name}, func() *target.Site {
		return &target.Site{
			Name:   name,
			Func:   "interval",
			Hook:   target.Interval,
			Timer:  true,
			Args:   noArgs,
			Attach: target.Attachment{Period: uint64(period)},
		}
	})
	return Match{Sites: []*target.Site{site}, Means: "a perf timer on one CPU"}, nil
}
