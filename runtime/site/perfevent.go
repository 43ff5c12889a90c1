package site

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/perf"
)

// perfKinds are the kinds of site that a sampling perf event fires.
func perfKinds() []kind {
	return []kind{
		{name: "profile", form: "profile:hz:N, profile:s:N, profile:ms:N or profile:us:N", resolve: (*Sites).perfSites},
		{name: "software", form: "software:EVENT[:PERIOD]", resolve: (*Sites).perfSites},
		{name: "hardware", form: "hardware:EVENT[:PERIOD]", resolve: (*Sites).perfSites},
		{name: "pmu", form: "pmu:NAME/TERMS/[:PERIOD]", resolve: (*Sites).perfSites},
		{name: "watchpoint", form: "watchpoint:ADDR:LEN:MODE, where ADDR is a number, a kernel symbol or FILE:SYMBOL, and MODE is w, rw or x", resolve: (*Sites).perfSites},
	}
}

func perfRequest(name string) (r request, isPerf bool) {
	kindName, rest, _ := strings.Cut(name, ":")
	k, isPerf := findKind(perfKinds(), kindName)
	return request{kind: k, rest: rest}, isPerf
}

// IsSampling reports whether a site's name is that of a sampling perf event.
func IsSampling(name string) bool {
	_, isPerf := perfRequest(name)
	return isPerf
}

// A perfEvent describes the event to open for a sampling site or a counter.
type perfEvent struct {
	perf.Spec
	// onEachCPU says that it must be opened for all tasks, whatever the scope.
	onEachCPU bool
	// file and symbol name a watchpoint's address, if that is in a user program.
	file, symbol string
	// name is the name of the event, without the site's kind and period.
	name string
}

// countedEvent returns the event for the argument of counter(). Its errors are of the same types as Resolve's.
func (s *Sites) countedEvent(name string) (perf.Spec, error) {
	r, isPerf := perfRequest(name)
	switch {
	case wildcard.In(name):
		return perf.Spec{}, &diag.Error{Message: "a counter counts one event, so its name has no wildcard"}
	case strings.HasPrefix(name, "tracepoint:"):
		match, err := s.Resolve(name, Options{})
		if err != nil {
			return perf.Spec{}, err
		}
		return perf.Of(unix.PERF_TYPE_TRACEPOINT, match.Sites[0].Attach.ID), nil
	case !isPerf || r.kind.name == "profile":
		return perf.Spec{}, &diag.Error{
			Message: fmt.Sprintf("%q is not an event that can be counted", name),
			Hint:    cmp.Or(suggestEvent(name), "a counter takes a software:, hardware:, pmu:, watchpoint: or tracepoint: event"),
		}
	}
	event, err := s.parseEvent(r)
	switch {
	case err != nil:
		return perf.Spec{}, err
	case event.file != "":
		return perf.Spec{}, &diag.Error{Message: "a counter's watchpoint needs its address as a number", Hint: "or count in a probe on this site"}
	case event.Period != 0 || event.Frequency != 0:
		return perf.Spec{}, &diag.Error{Message: "a counter counts every event, so it has no period"}
	}
	return event.Spec, checkPresent(r, event)
}

func (s *Sites) perfSites(r request) (Match, error) {
	match := Match{Method: "a sampling perf event"}
	var failure error
	for _, one := range expandEvents(r) {
		event, err := s.samplingEvent(one)
		if err == nil {
			err = checkPresent(one, event)
		}
		if err == nil && !r.listing {
			err = checkSamples(one, event)
		}
		if err == nil {
			match.Sites = append(match.Sites, s.perfSite(one.String(), event.name))
		}
		failure = cmp.Or(failure, err)
	}
	if match.Sites == nil {
		return Match{}, cmp.Or(failure, noMatch(r, nil))
	}
	return match, nil
}

// expandEvents returns a request for each event that a wildcard matches.
func expandEvents(r request) (all []request) {
	pattern, suffix, hasSuffix := strings.Cut(r.rest, ":")
	if !wildcard.In(pattern) {
		return []request{r}
	}
	for _, name := range eventNames(r.kind.name) {
		if wildcard.Matches(pattern, name) {
			r.rest = choose(hasSuffix, name+":"+suffix, name)
			all = append(all, r)
		}
	}
	return all
}

func eventNames(kind string) (names []string) {
	switch devices := perf.ThisMachine(); kind {
	case "profile":
		return []string{"hz:99"}
	case "software":
		return perf.SoftwareEvents()
	case "hardware":
		return perf.HardwareEvents()
	case "pmu":
		for _, pmu := range devices.Names() {
			for _, event := range devices.Events(pmu) {
				names = append(names, pmu+"/"+event+"/")
			}
		}
	}
	return names
}

func suggestEvent(name string) string {
	if _, found := perf.Software(name); found {
		return offer("software:", []string{name})
	}
	if _, found := perf.ThisMachine().Hardware(name); found {
		return offer("hardware:", []string{name})
	}
	return cmp.Or(suggest("software:", name, perf.SoftwareEvents()), suggest("hardware:", name, perf.HardwareEvents()))
}

func (s *Sites) perfSite(name, event string) *target.Site {
	return s.intern(siteKey{name: name}, func() *target.Site {
		return &target.Site{Name: name, Func: event, Hook: target.PerfEvent, Timer: strings.HasPrefix(name, "profile:"), Args: s.sampleArgs}
	})
}

// sampleArgs returns the arguments of a sampling site. Its context is a struct bpf_perf_event_data, in which the
// period and then the address follow the registers.
func (s *Sites) sampleArgs() []target.Arg {
	arch := s.kernel.Target().Arch
	registers := slices.Max(slices.Collect(maps.Values(arch.Registers))) + 8
	word := &btf.Int{Name: "unsigned long", Size: 8}
	return []target.Arg{
		{Name: "ip", Type: word, Loc: target.Context(arch.InstructionPointer)},
		{Name: "addr", Type: word, Loc: target.Context(registers + 8)},
		{Name: "period", Type: word, Loc: target.Context(registers)},
		{Name: "user", Type: &btf.Int{Name: "bool", Size: 1, Encoding: btf.Bool}, Loc: target.Location{Kind: target.IsUserAddress, Offset: arch.InstructionPointer}},
		{Name: "raw", Type: &btf.Array{Type: &btf.Int{Name: "__u8", Size: 1}}, Unnumbered: true, Loc: target.Location{Kind: target.PerfRaw}},
	}
}

// hasPMU reports whether the machine has hardware counters. If gtr lacks the privileges to find out, it assumes so.
func hasPMU() bool {
	cycles, _ := perf.ThisMachine().Hardware("cycles")
	return !isAbsent(perf.Try(cycles))
}

// isAbsent reports whether an error of perf_event_open means that the event does not exist here. Different PMU
// drivers say so with different error numbers.
func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL)
}

// checkPresent asks the kernel whether it can count an event.
func checkPresent(r request, event perfEvent) error {
	event.Period, event.Frequency = 0, 0
	switch {
	case r.kind.name == "watchpoint" || !isAbsent(perf.Try(event.Spec)):
		return nil
	case r.kind.name == "hardware" && !hasPMU():
		return noMatchBecause(&diag.MachineError{
			Problem: fmt.Sprintf("%s needs hardware counters (a PMU), and this machine has none", r),
			Remedy:  "use software:cpu-clock to see where time goes; a virtual machine must be given a PMU by its host",
		})
	}
	return noMatchBecause(&diag.MachineError{
		Problem: fmt.Sprintf("this machine cannot count %s", r),
		Remedy:  fmt.Sprintf("gtr list '%s:*' shows what there is", r.kind.name),
	})
}

// checkSamples asks the kernel whether it can sample an event at the requested rate. Some PMUs can count but cannot
// interrupt.
func checkSamples(r request, event perfEvent) error {
	if most := perf.MaxSampleRate(); event.Period == 0 && event.Frequency > most {
		return &diag.MachineError{Problem: fmt.Sprintf("%s asks for more than %d samples a second", r, most), Remedy: "ask for fewer, or raise kernel.perf_event_max_sample_rate"}
	}
	if (r.kind.name == "hardware" || r.kind.name == "pmu") && isAbsent(perf.Try(event.Spec)) {
		return noMatchBecause(&diag.MachineError{
			Problem: fmt.Sprintf("this machine can count %s, but not sample it in that way", r),
			Remedy:  "read it through counter(), or leave out its modifiers",
		})
	}
	return nil
}
