package sema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A siteView is the checker's access to the site for which it checks a probe: its arguments,
// and the C types that are visible there. It notes whether the result depends on the site,
// because a probe that never looks at its site is checked only once for all its sites.
type siteView struct {
	*target.Site
	kernel *target.Kernel
	cTypes cTypeCache
	// declared has the types that cdef has declared, or is nil.
	declared *cdef.Scope
	// longestName has the length of the longest site() and func() among the probe's sites.
	longestName map[Op]int
	// atReturn says that the function being checked runs at a call's return.
	atReturn bool
	// consulted says that what the checker has found may not hold at the probe's other sites.
	consulted bool
	// consultedHook says that it may hold only at the sites of the same side.
	consultedHook bool
	// named says that the error message already names the site.
	named bool
}

// A side is what many sites have in common. A probe that depends on no more than that is checked once for all of them.
type side struct {
	hook                target.Hook
	isReturn, hasReturn bool
	code                target.CodeInfo
	types               target.Types
}

func sideOf(site *target.Site) side {
	return side{site.Hook, site.Entry != nil, site.Return != nil, site.Code, site.Types}
}

// differsBySite reports whether an error may be about this site and not the probe's others.
func (sv *siteView) differsBySite() bool {
	return sv.consulted || sv.consultedHook && !sv.Hook.IsSyscall()
}

// A cTypeCache holds the C types that have been parsed, since each site and each round asks for
// them again.
type cTypeCache map[cTypeName]btf.Type

type cTypeName struct {
	in   target.Types
	name string
}

// consultSharedBySyscalls notes the use of something that all system calls have in common, such as
// the type of their result. A probe on all of them then need not be checked hundreds of times.
func (sv *siteView) consultSharedBySyscalls() {
	sv.consultedHook = true
	sv.consulted = sv.consulted || !sv.Hook.IsSyscall()
}

func (sv *siteView) siteArgs() []target.Arg {
	sv.consulted = true
	site := sv.Site
	if site.Entry != nil {
		site = site.Entry
	}
	if site.Args == nil {
		return nil
	}
	return site.Args()
}

func (sv *siteView) numberedArgs() []target.Arg {
	return slices.DeleteFunc(slices.Clone(sv.siteArgs()), func(arg target.Arg) bool { return arg.Unnumbered })
}

// failAtSite fails with a message that starts with the site's name.
func (sv *siteView) failAtSite(at diag.Span, hint, format string, args ...any) {
	sv.named = true
	fail(at, hint, "%s %s", sv.Name, fmt.Sprintf(format, args...))
}

// checkReadable refuses to read user memory at the return of an exec, which has replaced that
// memory.
func (sv *siteView) checkReadable(space Space, at diag.Span) {
	if space != UserSpace || !sv.atReturn {
		return
	}
	if sv.consulted = true; sv.Hook.IsSyscall() && sv.Call.Kind == target.Execs {
		fail(at, "read it at the entry: span(site, fn, {enter = function(args) return str(args.filename) end}) passes it to fn as saved",
			"an exec's arguments are gone when it returns")
	}
}

func (sv *siteView) sizeOf(typ btf.Type, at diag.Span) int {
	size, err := btf.Sizeof(sv.complete(typ))
	if _, isVoid := btf.UnderlyingType(typ).(*btf.Void); isVoid || err != nil {
		fail(at, "", "%s has no size", types.CName(typ))
	}
	return size
}

func (sv *siteView) cType(name string, at diag.Span) btf.Type {
	typ, err := sv.findType(name)
	if unknown, is := errors.AsType[*diag.Error](err); is && unknown.Hint == "" && strings.HasPrefix(unknown.Message, target.UnknownType) {
		err = unknown.WithHint("if no debug information has the type, declare it with cdef")
	}
	check(at, err)
	return typ
}

// findType looks a type up among the script's own, in the traced program and then in the kernel. If
// none has it, the error is from the first search.
func (sv *siteView) findType(name string) (typ btf.Type, first error) {
	for _, in := range sv.typeSources() {
		key, err := cTypeName{in, name}, error(nil)
		if sv.cTypes[key] == nil {
			sv.cTypes[key], err = target.ParseType(in, name)
		}
		if err == nil {
			return sv.cTypes[key], nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (sv *siteView) typeSources() []target.Types {
	sv.consultedHook = true
	return sv.declared.Sources(sv.Types, sv.kernel.Types)
}

// kernelPointer returns the type of a pointer, never nil, to one of the kernel's types.
func (sv *siteView) kernelPointer(name string, at diag.Span) types.Type {
	typ, err := target.ParseType(sv.kernel.Types, name)
	check(at, err)
	return types.Type{Kind: types.Pointer, Target: typ}
}

// complete returns the definition of a struct that is only declared, if there is one.
func (sv *siteView) complete(typ btf.Type) btf.Type {
	return types.Complete(typ, func(name string) ([]btf.Type, error) { return sv.typeSources()[0].Named(name) })
}

// isPathName reports whether a system call's argument is a C string that can still be read. The
// other char pointers of system calls are buffers, which do not end in a NUL.
func (sv *siteView) isPathName(arg printedArg) bool {
	t := arg.node.Type
	return sv.Hook.IsSyscall() && (!sv.atReturn || sv.Call.Kind != target.Execs) &&
		t.Kind == types.Pointer && types.ByteClassOf(t.Target) == types.Chars &&
		(strings.HasSuffix(arg.Name, "name") || strings.HasSuffix(arg.Name, "path"))
}
