package api

import (
	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/lua/vm"
)

// libraryFunctions let a tool fit itself to the run and the kernel.
func (t *Tracer) libraryFunctions() functions {
	return functions{
		"scoped":           func(L *lua.LState) int { return give(L, lua.LBool(t.session.Scope != object.WholeSystem)) },
		"kernel.constants": t.constants,
	}
}

func (t *Tracer) constants(L *lua.LState) int {
	typ, err := t.parseType(L)
	check(L, err)
	enum, ok := btf.UnderlyingType(typ).(*btf.Enum)
	if !ok {
		return fail(L, badArgument(L, 1, "%s is not an enum", types.CName(typ)))
	}
	scalar, _ := types.ScalarOf(enum)
	constants := vm.NewTable(0, 2*len(enum.Values))
	for _, constant := range enum.Values {
		name, number := lua.LString(constant.Name), vm.Int(int64(constant.Value))
		if scalar.Signed && scalar.Size == 4 {
			number = vm.Int(int64(int32(constant.Value)))
		}
		if constants.RawSet(name, number); constants.RawGet(number) == lua.LNil {
			constants.RawSet(number, name)
		}
	}
	marker := vm.NewTable(0, 1)
	marker.RawSetString(capture.ConstantsField, lua.LTrue)
	constants.Metatable = marker
	return give(L, constants)
}
