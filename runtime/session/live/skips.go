package live

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/cli/output"
	"gtr/runtime/site"
)

// skips are the functions that a batch leaves out. A function is skipped if the kernel refuses
// to probe it and only a wildcard asked for it. If the script named it, the refusal is an error.
type skips struct {
	probes  []*Probe
	named   map[*target.Site]bool
	reasons map[*target.Site]string
}

func newSkips(probes []*Probe) *skips {
	s := &skips{probes: probes, named: map[*target.Site]bool{}, reasons: map[*target.Site]string{}}
	for _, probe := range probes {
		for _, site := range probe.named {
			s.named[entryOf(site)] = true
		}
	}
	return s
}

func entryOf(site *target.Site) *target.Site {
	if site.Entry != nil {
		return site.Entry
	}
	return site
}

func (s *skips) allow(site *target.Site, reason string) bool {
	if !site.Hook.ProbesFunctions() || s.named[entryOf(site)] {
		return false
	}
	s.reasons[entryOf(site)] = reason
	return true
}

func (s *skips) allowUnloaded(err error) bool {
	refusal, refused := errors.AsType[*loader.Refusal](err)
	return refused && s.allow(refusal.Site, loader.RefusalReason)
}

func (s *skips) checkSomeLeft() error {
	for _, probe := range s.probes {
		if !probe.Optional && !slices.ContainsFunc(probe.Sites, func(site *target.Site) bool { return s.reasons[entryOf(site)] == "" }) {
			first := probe.Sites[0]
			return diag.Errorf(probe.At, "the kernel refuses every function that this matches").
				WithHint(fmt.Sprintf("%s: %s", first.Name, s.reasons[entryOf(first)]))
		}
	}
	return nil
}

func (s *skips) list() (all []site.Skip) {
	for at, reason := range s.reasons {
		all = append(all, site.Skip{Name: at.Name, Reason: reason})
	}
	return all
}

// maxSkipsNamed is how many sites are named for each reason, without -v.
const maxSkipsNamed = 8

// reportSkipped names the sites that a wildcard matched but that are not probed.
func reportSkipped(log *output.Log, skipped []site.Skip) {
	byReason := map[string][]string{}
	for _, skip := range skipped {
		byReason[skip.Reason] = append(byReason[skip.Reason], skip.Name)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		names := slices.Sorted(slices.Values(byReason[reason]))
		if more := len(names) - maxSkipsNamed; more > 1 && log.Verbosity == 0 {
			names = append(names[:maxSkipsNamed], fmt.Sprintf("%d more (-v names them)", more))
		}
		log.Notice("skipped %s: %s", diag.List(names, "and"), reason)
	}
}
