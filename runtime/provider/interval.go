package provider

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/perf"
)

// interval resolves interval:UNIT:N.
func (s *Sites) interval(r request) (Match, error) {
	unitName, digits, _ := strings.Cut(r.rest, ":")
	unit := uint64(map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond}[unitName])
	count, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case unit == 0 || err != nil:
		return Match{}, r.malformed()
	case count > math.MaxInt64/unit:
		return Match{}, &diag.Error{Message: fmt.Sprintf("the period of %s is too long", r)}
	case count*unit < perf.MinTimerPeriod:
		return Match{}, &diag.Error{
			Message: fmt.Sprintf("the period of %s is too short", r),
			Hint:    fmt.Sprintf("the kernel's shortest is interval:us:%d", perf.MinTimerPeriod/1000),
		}
	}
	name := fmt.Sprintf("interval:%s:%d", unitName, count)
	site := s.intern(siteKey{name: name}, func() *target.Site {
		return &target.Site{
			Name:   name,
			Func:   "interval",
			Hook:   target.Interval,
			Args:   noArgs,
			Attach: target.Attachment{Period: count * unit},
		}
	})
	return Match{Sites: []*target.Site{site}, Means: "a perf timer on one CPU"}, nil
}
