package api

import (
	"cmp"
	"os"

	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/lua/vm"
)

func (t *Tracer) kernelFunctions() functions {
	return functions{
		"kernel.constants": t.constants,
		"kernel.page_size": returning(vm.Int(int64(os.Getpagesize()))),
		"kernel.has_field": t.hasField,
		"kernel.enum":      t.enum,
		"sizeof":           t.sizeof,
		"offsetof":         t.offsetof,
		"cdef":             t.declareTypes,
		"nameof":           t.nameOf,
	}
}

// cTypes returns the types that host code can name: those of cdef, and then the kernel's.
func (t *Tracer) cTypes() target.Types { return t.declared.Over(t.kernel.Target().Types) }

func (t *Tracer) complete(typ btf.Type) btf.Type { return types.Complete(typ, t.cTypes().Named) }

func (t *Tracer) checkType(L *lua.LState, n int) btf.Type {
	typ, err := target.ParseType(t.cTypes(), vm.CheckString(L, n))
	check(L, locate(err, vm.CallSite(L).Arg(n)))
	return typ
}

// declareTypes implements cdef.
func (t *Tracer) declareTypes(L *lua.LState) int {
	kernel := t.kernel.Target()
	before := cmp.Or(t.declared, cdef.NewScope(kernel.Arch, kernel.Types))
	scope, declared, err := before.Declare(cdef.Locate(vm.CheckString(L, 1), vm.CallSite(L).Arg(1)))
	check(L, err)
	t.declared = scope
	constants := newConstants(len(declared))
	for _, constant := range declared {
		vm.RawSet(constants, lua.LString(constant.Name), vm.Int(constant.Value))
	}
	return push(L, constants)
}

func (t *Tracer) nameOf(L *lua.LState) int {
	if L.Get(2) == lua.LNil {
		return fail(L, callError("in host code an integer has no C type").WithHint(`give its enum, as in nameof(x, "enum name"), or call nameof in the probe`))
	}
	return push(L, lua.LString(t.checkEnum(L, 2).Of(vm.CheckInt(L, 1))))
}

func (t *Tracer) checkEnum(L *lua.LState, n int) *types.Names {
	typ := t.checkType(L, n)
	names := types.NamesOf(typ)
	if names == nil {
		fail(L, badArgument(L, n, "%s is not an enum", types.CName(typ)))
	}
	return names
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
	typ := t.checkType(L, 1)
	size, err := btf.Sizeof(typ)
	if err != nil {
		return fail(L, badArgument(L, 1, "%s has no known size", types.CName(typ)))
	}
	return push(L, vm.Int(int64(size)))
}

func (t *Tracer) offsetof(L *lua.LState) int {
	offset, err := types.OffsetOf(t.checkType(L, 1), vm.CheckString(L, 2))
	check(L, locate(err, vm.CallSite(L).Arg(2)))
	return push(L, vm.Int(offset))
}

func (t *Tracer) constants(L *lua.LState) int {
	items := t.checkEnum(L, 1).Items
	constants := newConstants(2 * len(items))
	for _, item := range items {
		name, number := lua.LString(item.Text), vm.Int(item.Value)
		if vm.RawSet(constants, name, number); vm.RawGet(constants, number) == lua.LNil {
			vm.RawSet(constants, number, name)
		}
	}
	return push(L, constants)
}

// newConstants returns an empty table in which a probe may not look up a name that it lacks.
func newConstants(size int) *lua.LTable {
	constants, marker := vm.NewTable(0, size), vm.NewTable(0, 1)
	marker.RawSetString(capture.ConstantsField, lua.LTrue)
	constants.Metatable = marker
	return constants
}
