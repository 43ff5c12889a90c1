package api

import (
	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/lua/vm"
)

func (t *Tracer) kernelFunctions() functions {
	return functions{
		"kernel.constants": t.constants,
		"kernel.has_field": t.hasField,
		"kernel.enum":      t.enum,
		"sizeof":           t.sizeof,
		"offsetof":         t.offsetof,
	}
}

func (t *Tracer) parseType(L *lua.LState) (btf.Type, error) {
	typ, err := target.ParseType(t.kernel.Target().Types, vm.CheckString(L, 1))
	return typ, locate(err, vm.CallSite(L).Arg(1))
}

func (t *Tracer) hasField(L *lua.LState) int {
	has, err := t.kernel.Target().HasField(vm.CheckString(L, 1), vm.CheckString(L, 2))
	check(L, err)
	return push(L, lua.LBool(has))
}

func (t *Tracer) enum(L *lua.LState) int {
	value, found, err := t.kernel.Target().Types.Enumerator(vm.CheckString(L, 1))
	check(L, err)
	if !found {
		return push(L, lua.LNil)
	}
	return push(L, vm.Int(value))
}

func (t *Tracer) sizeof(L *lua.LState) int {
	typ, err := t.parseType(L)
	check(L, err)
	size, err := btf.Sizeof(typ)
	if err != nil {
		return fail(L, badArgument(L, 1, "%s has no known size", types.CName(typ)))
	}
	return push(L, vm.Int(int64(size)))
}

func (t *Tracer) offsetof(L *lua.LState) int {
	typ, err := t.parseType(L)
	check(L, err)
	offset, err := types.OffsetOf(typ, vm.CheckString(L, 2))
	check(L, locate(err, vm.CallSite(L).Arg(2)))
	return push(L, vm.Int(offset))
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
		if vm.RawSet(constants, name, number); vm.RawGet(constants, number) == lua.LNil {
			vm.RawSet(constants, number, name)
		}
	}
	marker := vm.NewTable(0, 1)
	marker.RawSetString(capture.ConstantsField, lua.LTrue)
	constants.Metatable = marker
	return push(L, constants)
}
