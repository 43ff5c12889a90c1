package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

// forOverride replaces sites by those at which a probe can make the call fail. Those that the kernel
// does not allow are left out, unless they are named or all there is.
func (b *liveBackend) forOverride(L *lua.LState, sites, named []*target.Site) (replaced, stillNamed []*target.Site) {
	var refusal error
	for _, one := range sites {
		other, err := b.source.Sites.ForOverride(one)
		if refusal = cmp.Or(refusal, err); slices.Contains(named, one) {
			check(L, locate(err, vm.CallSite(L).Arg(1)))
			stillNamed = append(stillNamed, other)
		}
		if other != nil {
			replaced = append(replaced, other)
		}
	}
	if len(replaced) == 0 {
		check(L, locate(cmp.Or(refusal, error(diag.Errorf(diag.Span{}, "the system calls of 32-bit programs cannot be overridden"))), vm.CallSite(L).Arg(1)))
	}
	return replaced, stillNamed
}
