package api

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm"
)

// A handle is what probe(), span() and sample() return. The zero handle stands for a probe that has no sites, such
// as an optional probe that matched nothing.
type handle struct {
	number int // from 1
	name   string
	detach func()
	// iterate is nil unless the probe has an iter: site.
	iterate func(*lua.LState)
}

func (h handle) String() string {
	if h.number == 0 {
		return "probe with no sites"
	}
	return fmt.Sprintf("probe %d: %s", h.number, h.name)
}

func (t *Tracer) handleClass() *lua.LTable {
	return classWithMethods(t, "probe", handle.String, functions{
		"detach": func(L *lua.LState) int {
			if h := checkSelf[handle](L, "probe"); h.number != 0 {
				h.detach()
			}
			return 0
		},
		"run": func(L *lua.LState) int {
			if h := checkSelf[handle](L, "probe"); h.iterate != nil {
				h.iterate(L)
			} else if h.number != 0 {
				fail(L, callError("%s has no iter: site, so it cannot be run", h).WithHint("it fires by itself"))
			}
			return 0
		},
	})
}

func (t *Tracer) listProbes(L *lua.LState) int {
	var handles []lua.LValue
	for _, h := range t.backend.handles() {
		handles = append(handles, newObject(h, t.classes.handle))
	}
	return push(L, vm.List(handles...))
}
