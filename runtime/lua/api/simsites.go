package api

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

// An openSpan is a simulated span that has started.
type openSpan struct {
	start       int64
	args, saved lua.LValue
	mark        holdMark
}

// pairSites runs a span from one site to another at the current firing.
func (s *Simulation) pairSites(p *simulatedProbe, args, ret lua.LValue) error {
	name := fmt.Sprint(s.header.tid)
	if p.between.key != nil {
		key, err := s.callProbe(p.between.key, args, ret)
		if err != nil || !lua.LVAsBool(key) {
			return err
		}
		name = s.codec.Text(s.freeze(key))
		if p.between.inProcess {
			name = fmt.Sprint(s.header.pid, " ", name)
		}
	}
	if span, isOpen := p.open[name]; isOpen && anyMatches(p.between.to, s.header.site) {
		delete(p.open, name)
		second := ret
		if ret == lua.LNil {
			second = args
		}
		if err := s.leaveSpan(p, span, second); err != nil {
			return err
		}
	}
	if !anyMatches(p.patterns, s.header.site) {
		return nil
	}
	s.endHold(p.open[name].mark, lua.LFalse, nil)
	delete(p.open, name)
	span, taken, err := s.enterSpan(p, args, ret)
	if taken {
		p.open[name] = span
	}
	return err
}

// A liveObject is a firing that an iterator gives at each run.
type liveObject struct {
	site   string
	firing *lua.LTable
}

// setObjects(site, firings) replaces what an iterator gives.
func (s *Simulation) setObjects(L *lua.LState) int {
	name := vm.CheckString(L, 1)
	if !slices.ContainsFunc(site.IterNames(), func(known string) bool { return name == "iter:"+known }) {
		vm.ArgError(L, 1, "there is no iterator named "+name)
	}
	s.objects = slices.DeleteFunc(s.objects, func(old liveObject) bool { return old.site == name })
	for _, firing := range vm.Each(vm.CheckTable(L, 2)) {
		s.objects = append(s.objects, liveObject{name, firing.(*lua.LTable)})
	}
	return 0
}

// iterate fires a probe for the objects of its iterators. Its events wait for the running handler to return.
func (s *Simulation) iterate(L *lua.LState, p *simulatedProbe) {
	for _, object := range s.objects {
		if p.isAt(object.site) && !p.detached && s.probeExit == nil {
			s.runFiring(L, object.site, object.firing, func(args lua.LValue) error {
				_, err := s.callProbe(p.function, args)
				return err
			})
		}
	}
}
