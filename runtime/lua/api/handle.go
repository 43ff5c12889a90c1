package api

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
)

// A handle is what probe(), span() and sample() return. It has no member if the
// probe was optional and has no sites.
type handle struct{ member *session.Member }

// giveHandle returns a probe's handle to Lua. The probe is nil if it has no sites.
func (t *Tracer) giveHandle(L *lua.LState, probe *capture.Probe) int {
	if probe == nil {
		return give(L, t.newHandle(nil))
	}
	return give(L, t.newHandle(t.session.MemberOf(probe)))
}

func (t *Tracer) newHandle(member *session.Member) lua.LValue {
	class := t.newClass("probe", functions{"__tostring": func(L *lua.LState) int {
		if member == nil {
			return give(L, lua.LString("probe with no sites"))
		}
		return give(L, lua.LString(fmt.Sprintf("probe %d: %v", member.Number, member)))
	}})
	class.RawSetString("__index", t.newMethods(functions{"detach": func(L *lua.LState) int {
		if h := self[handle](L, "probe"); h.member != nil {
			t.session.Detach(h.member)
		}
		return 0
	}}))
	return newObject(handle{member}, class)
}

func (t *Tracer) listProbes(L *lua.LState) int {
	var handles []lua.LValue
	for _, member := range t.session.Members() {
		handles = append(handles, t.newHandle(member))
	}
	return give(L, vm.List(handles...))
}
