package site

import (
	"fmt"
	"slices"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// Uncounted tells of firings that the kernel drops with no count, if a probe has a site that interrupts
// commonly fire. It returns "" if there are none. A probe that omitsSelf fires in every task but gtr.
func (s *Sites) Uncounted(sites []*target.Site, omitsSelf bool) string {
	i := slices.IndexFunc(sites, func(site *target.Site) bool { return site.Foreign })
	if i < 0 {
		return ""
	}
	switch site := sites[i]; {
	case site.Hook.IsDroppedInOtherProbes() && !s.means.countsMisses():
		return fmt.Sprintf("this kernel drops, and does not count, a firing of %s in an interrupt of another probe; Linux 6.7 counts them", site.Name)
	case omitsSelf && s.kernel.Target().PreemptCount() == nil:
		return fmt.Sprintf(`this kernel cannot tell an interrupt from gtr's own work, so %s misses those that arrive while gtr runs; scope = "system" takes both`, site.Name)
	}
	return ""
}

// notePattern keeps a pattern that a module which is loaded later might match too.
func (s *Sites) notePattern(r request) {
	if r.listing || !slices.Contains([]string{"kernel", "kprobe", "fentry", "tracepoint", "rawtracepoint"}, r.kind.entry()) {
		return
	}
	if s.patterns == nil {
		s.modules = kernel.LoadedModules()
	}
	s.patterns = append(s.patterns, r.String())
}

// Unseen says which of the patterns so far match sites in modules that were loaded after them, or returns "".
func (s *Sites) Unseen() string {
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
