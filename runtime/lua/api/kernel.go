package api

import (
	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

func (t *Tracer) kernelFunctions() functions {
	return functions{
		"kernel.has_site":  t.hasSite,
		"kernel.has_field": t.hasField,
		"kernel.enum":      t.enum,
		"sizeof":           t.sizeof,
		"offsetof":         t.offsetof,
	}
}

func (t *Tracer) hasSite(L *lua.LState) int {
	_, err := t.session.Sites.Resolve(vm.CheckString(L, 1), site.Options{})
	if !site.IsNoMatch(err) {
		check(L, locate(err, vm.CallSite(L).Arg(1)))
	}
	return give(L, lua.LBool(err == nil))
}

func (t *Tracer) parseType(L *lua.LState) (btf.Type, error) {
	typ, err := target.ParseType(t.session.Kernel.Target().Types, vm.CheckString(L, 1))
	return typ, locate(err, vm.CallSite(L).Arg(1))
}

func (t *Tracer) hasField(L *lua.LState) int {
	has, err := t.session.Kernel.Target().HasField(vm.CheckString(L, 1), vm.CheckString(L, 2))
	check(L, err)
	return give(L, lua.LBool(has))
}

func (t *Tracer) enum(L *lua.LState) int {
	value, found, err := t.session.Kernel.Target().Types.Enumerator(vm.CheckString(L, 1))
	check(L, err)
	if !found {
		return give(L, lua.LNil)
	}
	return give(L, vm.Int(value))
}

func (t *Tracer) sizeof(L *lua.LState) int {
	typ, err := t.parseType(L)
	check(L, err)
	size, err := btf.Sizeof(typ)
	if err != nil {
		return fail(L, badArgument(L, 1, "%s has no known size", types.CName(typ)))
	}
	return give(L, vm.Int(int64(size)))
}

func (t *Tracer) offsetof(L *lua.LState) int {
	typ, err := t.parseType(L)
	check(L, err)
	offset, err := types.OffsetOf(typ, vm.CheckString(L, 2))
	check(L, locate(err, vm.CallSite(L).Arg(2)))
	return give(L, vm.Int(offset))
}
