package stdlib

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
)

// giveHandle returns a probe's handle to Lua. The probe is nil if it has no sites.
func (t *Tracer) giveHandle(L *lua.LState, probe *capture.Probe) int {
	return give(L, newObject(probe, nil))
}
