package stdlib

import (
	"errors"

	"github.com/cilium/ebpf/btf"
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/provider"
	"gtr/runtime/vm"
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
	_, err := t.session.Sites.Resolve(vm.CheckString(L, 1), provider.Options{})
	if !provider.IsNoMatch(err) {
		check(L, locate(err, vm.CallSite(L).Arg(1)))
	}
	return give(L, lua.LBool(err == nil))
}

func (t *Tracer) parseType(L *lua.LState) (btf.Type, error) {
	typ, err := target.ParseType(t.session.Kernel.Target().Types, vm.CheckString(L, 1))
	return typ, locate(err, vm.CallSite(L).Arg(1))
}

// hasField is false too for a type that this kernel lacks.
func (t *Tracer) hasField(L *lua.LState) int {
	field := vm.CheckString(L, 2)
	typ, err := t.parseType(L)
	if errors.As(err, new(*diag.MachineError)) {
		return fail(L, err)
	}
	_, found := types.FindMember(typ, field)
	return give(L, lua.LBool(found))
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
	name := vm.CheckString(L, 2)
	member, found := types.FindMember(typ, name)
	if !found {
		var names []string
		for _, m := range types.Members(typ) {
			names = append(names, m.Name)
		}
		return fail(L, badArgument(L, 2, "%s has no field '%s'", types.CName(typ), name).WithHint(diag.DidYouMean(name, names)))
	}
	if member.BitfieldSize != 0 {
		return fail(L, badArgument(L, 2, "'%s' is a bitfield, and has no offset in bytes", name))
	}
	return give(L, vm.Int(int64(member.Offset.Bytes())))
}
