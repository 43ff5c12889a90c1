package api

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm"
)

// A handle is what probe(), span() and sample() return. The zero handle is for a probe
// that has no sites, such as an optional one.
type handle struct {
	number int // from 1
	name   string
	detach func()
}

func (t *Tracer) handleClass() *lua.LTable {
	class := t.newClass("probe", functions{"__tostring": func(L *lua.LState) int {
		if h := self[handle](L, "probe"); h.number != 0 {
			return give(L, lua.LString(fmt.Sprintf("probe %d: %s", h.number, h.name)))
		}
		return give(L, lua.LString("probe with no sites"))
	}})
	class.RawSetString("__index", t.newMethods(functions{"detach": func(L *lua.LState) int {
		if h := self[handle](L, "probe"); h.number != 0 {
			h.detach()
		}
		return 0
	}}))
	return class
}

func (t *Tracer) listProbes(L *lua.LState) int {
	var handles []lua.LValue
	for _, h := range t.backend.handles() {
		handles = append(handles, newObject(h, t.classes.handle))
	}
	return give(L, vm.List(handles...))
}
