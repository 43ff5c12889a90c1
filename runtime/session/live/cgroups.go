package live

import (
	"slices"
	"strings"

	"gtr/compiler"
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// followCgroups attaches the programs that report new cgroups, if the scope is chosen by name or if obj names cgroups
// or containers. obj may be nil.
func (s *scope) followCgroups(obj *object.Object, stopped <-chan struct{}) error {
	in := s.installer
	namesCgroups := obj != nil && slices.ContainsFunc(obj.Maps, func(m *object.Map) bool { return m.Role == object.Cgroups })
	if s.cgroups != nil || !namesCgroups && in.setting.Selection == nil {
		return nil
	}
	follower, err := compiler.CompileCgroups(in.setting)
	if err != nil {
		return err
	}
	b, err := in.install(follower, nil, stopped)
	if err != nil {
		return err
	}
	in.mutex.Lock()
	s.cgroups = b
	in.mutex.Unlock()
	if err := in.containers.Check(); err != nil {
		in.Log.Notice("cgroups and containers will lack names: %v", err)
	}
	reports, err := in.pool.ByRole(object.CgroupReports).Clone()
	if err != nil {
		return err
	}
	return in.containers.Follow(in.pool.ByRole(object.Cgroups), reports)
}

// announceSelection says so if nothing matches the names that choose the scope, since a typing mistake would otherwise
// look like an idle container.
func (s *Source) announceSelection() {
	selector := s.containers.Selector
	if selector.IsEmpty() || s.containers.Selected() != nil {
		return
	}
	const maxNamed = 10
	hint := ""
	if running := s.containers.Running(); len(running) > maxNamed && selector.Containers != nil {
		if hint = diag.DidYouMean(selector.Containers[0], running); hint != "" {
			hint = "; " + hint
		}
	} else if len(running) > 0 && len(running) <= maxNamed && selector.Units == nil {
		hint = "; now there is only " + diag.List(running, "and")
	}
	if slices.ContainsFunc(slices.Concat(selector.Containers, selector.Pods, selector.Units), func(name string) bool { return strings.ContainsAny(name, ",[") }) {
		hint += "; the wildcards are * and ?, and for several names you repeat the flag"
	}
	s.Log.Notice("nothing matches %s yet, so tracing waits for it to start%s", selector, hint)
}
