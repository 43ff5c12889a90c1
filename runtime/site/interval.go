package site

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/perf"
)

// A timer is the attachment of an interval site. It does not run until start.
type timer struct {
	basicAttachment
	*perf.Event
	name    string
	hotplug *perf.Hotplug
}

func (a *attacher) openTimer(point Point) (attachment, error) {
	event, err := perf.OpenTimer(point.Site.Attach.Period)
	if err != nil {
		return nil, err
	}
	return timer{Event: event, name: point.Site.Name, hotplug: a.sites.run.Hotplug}, a.attachToEvent(event, point)
}

func (t timer) start() error {
	if err := t.Enable(); err != nil || t.hotplug == nil {
		return err
	}
	return t.KeepRunning(t.hotplug)
}

func (t timer) addLosses(losses *loss.List) {
	addGaps(losses, diag.Span{}, "the CPU of "+t.name+" went offline that many times, and its period began anew on another", t.Gaps())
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
	return Match{Sites: []*target.Site{site}, Method: "a perf timer on one CPU"}, nil
}
