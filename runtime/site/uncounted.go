package site

import (
	"fmt"
	"slices"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// UncountedLosses returns a notice if a probe on these sites can lose firings that nobody counts, and otherwise "".
// That happens only at sites that commonly fire in interrupts. omitsSelf says that the probe's scope is every task
// except gtr itself.
func (s *Sites) UncountedLosses(sites []*target.Site, omitsSelf bool) string {
	i := slices.IndexFunc(sites, func(site *target.Site) bool { return site.Foreign })
	if i < 0 {
		return ""
	}
	switch site := sites[i]; {
	case site.Hook.IsDroppedInOtherProbes() && !s.support.countsMisses():
		return fmt.Sprintf("this kernel drops, and does not count, a firing of %s in an interrupt of another probe; Linux 6.7 counts them", site.Name)
	case omitsSelf && s.kernel.Target().PreemptCount() == nil:
		return fmt.Sprintf(`this kernel cannot tell an interrupt from gtr's own work, so %s misses those that arrive while gtr runs; scope = "system" takes both`, site.Name)
	}
	return ""
}

// notePattern remembers a pattern if a module that is loaded later could match it too. At the first such pattern it
// also records which modules are loaded. UnprobedModules uses both.
func (s *Sites) notePattern(r request) {
	if r.listing || !slices.Contains([]string{"kernel", "kprobe", "fentry", "tracepoint", "rawtracepoint"}, r.kind.entry()) {
		return
	}
	if s.patterns == nil {
		s.modules = kernel.LoadedModules()
	}
	s.patterns = append(s.patterns, r.String())
}

// UnprobedModules returns a notice if modules that were loaded during the run have sites that the script's patterns
// match, and otherwise "". Patterns are resolved only once, so those sites had no probes. To find them, it reads
// the kernel's symbols afresh and resolves each pattern again.
func (s *Sites) UnprobedModules() string {
	added := slices.DeleteFunc(kernel.LoadedModules(), func(name string) bool { return slices.Contains(s.modules, name) })
	if s.patterns == nil || len(added) == 0 {
		return ""
	}
	now, err := s.kernel.Reopen()
	if err != nil {
		return ""
	}
	defer func() { _ = now.Close() }()
	probed, fresh := map[string]bool{}, New(now)
	for _, site := range s.known {
		probed[site.Name] = true
	}
	isNew := func(site *target.Site) bool {
		return slices.Contains(added, site.Attach.Module) || !site.Hook.ProbesFunctions() && !probed[site.Name]
	}
	var short []string
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(s.patterns))) {
		if match, _ := fresh.Resolve(pattern, Options{listing: true}); slices.ContainsFunc(match.Sites, isNew) {
			short = append(short, pattern)
		}
	}
	if short == nil {
		return ""
	}
	return fmt.Sprintf("the sites of %s in modules that were loaded during the run (%s) were not probed", diag.List(short, "and"), diag.List(added, "and"))
}
