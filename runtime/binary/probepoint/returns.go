package probepoint

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
)

// Returns says how to see the end of each call of a function.
type Returns struct {
	// Instructions are those to probe.
	Instructions []uint64
	// Replaced are instructions with the return address at hand, at which a uretprobe
	// must replace it. That stops 64 calls deep, and aborts a program that unwinds its
	// stack through the call.
	Replaced []uint64
	Shared   bool
	// Early names a tail call at which a call counts as ended, or is "".
	Early string
}

// ChooseReturns prefers return instructions, which disturb nothing. It takes the
// function's Entry. callersThrow says whether the program that runs the file's code
// has exceptions.
func ChooseReturns(b *symbol.Binary, f symbol.Function, entry uint64, callersThrow func() bool) (Returns, error) {
	exits := FindExits(b, f)
	r := Returns{Instructions: exits.Returns, Shared: exits.Shared}
	doubt, isHarmless := exits.Doubt, true
	for _, d := range exits.Departures {
		switch harmless := !dangerBeyond(b, d, callersThrow) && !matchesAny(usesReturnAddress, f.Symbol); {
		case !d.Certain:
			doubt, isHarmless = cmp.Or(doubt, "it may end in a jump that gtr cannot follow"), isHarmless && harmless
		case harmless:
			r.Replaced = append(r.Replaced, d.Address)
		default:
			r.Instructions, r.Early, isHarmless = append(r.Instructions, d.Address), cmp.Or(r.Early, d.To, "a function pointer"), false
		}
	}
	switch {
	case doubt == "" && len(r.Instructions)+len(r.Replaced) == 0:
		return Returns{}, errors.New("it never returns")
	case doubt == "":
		return r, nil
	case b.IsGo(f.Address):
		return Returns{}, errors.New(doubt + ", and a uretprobe would crash Go code")
	case matchesAny(usesReturnAddress, f.Symbol):
		return Returns{}, errors.New(doubt + ", and a uretprobe would change the return address, which it uses")
	case !isHarmless || b.HasExceptions() && (exits.Calls || exits.Doubt != "") || exits.CallsBack && callersThrow():
		return Returns{}, errors.New(doubt + ", and a uretprobe would abort the program if an exception passed through")
	}
	return Returns{Replaced: []uint64{entry}}, nil
}

const (
	usesReturnAddress = `*setjmp *setjmp_chk *vfork *getcontext *swapcontext *clone *clone3 dlopen dlmopen dlsym dlvsym backtrace _Unwind_* __cxa_*throw _start`
	// callsBack is what in the C library runs the program's code, or unwinds its stack.
	callsBack = `qsort* bsearch lfind lsearch t*search tfind tdelete twalk* tdestroy *ftw* scandir* glob* *_once dl* *exit* fork argp_* raise *kill sig*`
)

func matchesAny(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return wildcard.Matches(pattern, name) })
}

// dangerBeyond reports whether a uretprobe could harm the code that a jump goes to.
func dangerBeyond(b *symbol.Binary, d Departure, callersThrow func() bool) bool {
	switch {
	case b.IsGo(d.Address) || matchesAny(usesReturnAddress, d.To):
		return true
	case d.To == "" || matchesAny(callsBack, d.To):
		return b.HasExceptions() || callersThrow()
	}
	return b.HasExceptions() && !strings.HasPrefix(d.To, "operator delete") && !d.Chosen && !b.ImportsFromLibc(d.To)
}
