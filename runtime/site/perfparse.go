package site

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// defaultFrequency is in samples a second. It is the same as the default of perf record.
const defaultFrequency = 4000

// samplingEvent parses a sampling site, and gives it a default rate if it has none. A clock is sampled every
// millisecond, other software events and watchpoints at every occurrence, and a PMU's events at defaultFrequency.
func (s *Sites) samplingEvent(r request) (perfEvent, error) {
	event, err := s.parseEvent(r)
	switch {
	case err != nil:
	case event.IsClock() && event.Period != 0 && event.Period < perf.MinTimerPeriod:
		err = &diag.Error{Message: fmt.Sprintf("the period of %s is too short", r), Hint: fmt.Sprintf("it is in nanoseconds, and the kernel's shortest is %d", perf.MinTimerPeriod)}
	case event.Period != 0 || event.Frequency != 0:
	case event.IsClock():
		event.Period = uint64(time.Millisecond)
	case r.kind.name == "software" || r.kind.name == "watchpoint":
		event.Period = 1
	default:
		event.Frequency = min(defaultFrequency, perf.MaxSampleRate())
	}
	return event, err
}

func (s *Sites) parseEvent(r request) (perfEvent, error) {
	name, suffix, _ := strings.Cut(r.rest, ":")
	event, found := perfEvent{name: name}, false
	switch r.kind.name {
	case "profile":
		return profileEvent(r)
	case "watchpoint":
		return s.watchpointEvent(r)
	case "pmu":
		return pmuEvent(r)
	case "software":
		event.Spec, found = perf.Software(name)
	case "hardware":
		event.Spec, found = perf.ThisMachine().Hardware(name)
	}
	if !found {
		return event, noMatch(r, func() string { return suggestEvent(name) })
	}
	return event, event.applySuffix(r, suffix)
}

// applySuffix parses what follows the event's name: perf's modifiers such as "u", a period, or both.
func (e *perfEvent) applySuffix(r request, suffix string) error {
	if letters, rest, _ := strings.Cut(suffix, ":"); e.Modify(letters) {
		suffix = rest
	}
	if suffix == "" {
		return nil
	}
	period, err := strconv.ParseUint(suffix, 10, 64)
	if err != nil || period == 0 || period > math.MaxInt64 {
		return r.malformed().WithHint(fmt.Sprintf("the form is %s, with a period from 1; modifiers such as :u or :k go before it", r.kind.form))
	}
	e.Period = period
	return nil
}

// profileEvent parses profile:UNIT:N. The event is a timer on each CPU. A timer for each thread would start a new
// period in every new thread, and so never sample the threads that live for less than one period.
func profileEvent(r request) (perfEvent, error) {
	const most = uint64(time.Second / perf.MinTimerPeriod)
	unit, digits, _ := strings.Cut(r.rest, ":")
	n, err := strconv.ParseUint(digits, 10, 32)
	period := n * uint64(map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond}[unit])
	if unit == "hz" && n > 0 {
		period = uint64(time.Second) / n
	}
	if err != nil || period < perf.MinTimerPeriod {
		return perfEvent{}, r.malformed().WithHint(fmt.Sprintf("the form is %s, and it fires at most %d times a second", r.kind.form, most))
	}
	event := perfEvent{Spec: perf.Of(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK), onEachCPU: true, name: "profile"}
	event.Period = period
	return event, nil
}

func pmuEvent(r request) (event perfEvent, err error) {
	const pmu, terms, suffix = 0, 1, 2
	parts, devices := strings.Split(r.rest, "/"), perf.ThisMachine()
	if len(parts) != suffix+1 {
		return event, r.malformed()
	}
	if names := devices.Names(); devices.Err() != nil {
		return event, devices.Err()
	} else if !slices.Contains(names, parts[pmu]) {
		return event, noMatch(r, func() string {
			return cmp.Or(diag.DidYouMean(parts[pmu], names), "the PMUs here are "+diag.List(names, "and"))
		})
	}
	if event.Spec, err = devices.Event(parts[pmu], parts[terms]); err != nil {
		return event, noMatchBecause(err)
	}
	event.name = parts[terms]
	return event, event.applySuffix(r, strings.TrimPrefix(parts[suffix], ":"))
}
