package probepoint

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
)

// Returns says how to see the end of each call of a function.
type Returns struct {
	// Instructions get ordinary uprobes.
	Instructions []uint64
	// Uretprobes are the instructions that get uretprobes, which replace the return address. The
	// kernel stops doing that 64 calls deep, and it aborts a program that unwinds its stack
	// through such a call.
	Uretprobes []uint64
	// Shared is set if some of the Instructions also end calls of other functions.
	Shared bool
	// Early names the target of a tail call at which the call is counted as ended, or is "".
	Early string
}

// ChooseReturns decides how to probe a function's returns. It prefers probes on the return
// instructions, which cannot disturb the program, and uses a uretprobe only where that is
// safe. entry is what Entry returned. callersThrow reports whether the program that runs this
// file's code uses exceptions.
func ChooseReturns(b *symbol.Binary, f symbol.Function, entry uint64, callersThrow func() bool) (Returns, error) {
	exits := findExits(b, f)
	r := Returns{Instructions: exits.Returns, Shared: exits.Shared}
	doubt, isHarmless := exits.Doubt, true
	for _, d := range exits.TailCalls {
		switch harmless := !isUnsafeTailCall(b, d, callersThrow) && !wildcard.MatchesAny(usesReturnAddress, f.Symbol); {
		case !d.Certain:
			doubt, isHarmless = cmp.Or(doubt, "it may end in a jump that gtr cannot follow"), isHarmless && harmless
		case harmless:
			r.Uretprobes = append(r.Uretprobes, d.Address)
		default:
			r.Instructions, r.Early, isHarmless = append(r.Instructions, d.Address), cmp.Or(r.Early, d.To, "a function pointer"), false
		}
	}
	switch {
	case doubt == "" && len(r.Instructions)+len(r.Uretprobes) == 0:
		return Returns{}, errors.New("it never returns")
	case doubt == "":
		return r, nil
	case b.IsGo(f.Address):
		return Returns{}, errors.New(doubt + ", and a uretprobe would crash Go code")
	case wildcard.MatchesAny(usesReturnAddress, f.Symbol):
		return Returns{}, errors.New(doubt + ", and a uretprobe would change the return address, which it uses")
	case !isHarmless || b.HasExceptions() && (exits.Calls || exits.Doubt != "") || exits.CallsBack && callersThrow():
		return Returns{}, errors.New(doubt + ", and a uretprobe would abort the program if an exception passed through")
	}
	return Returns{Uretprobes: []uint64{entry}}, nil
}

const (
	// usesReturnAddress has the functions that save, copy or inspect their own return address.
	usesReturnAddress = `*setjmp *setjmp_chk *vfork *getcontext *swapcontext *clone *clone3 dlopen dlmopen dlsym dlvsym backtrace _Unwind_* __cxa_*throw _start`
	// callsBack has the functions of the C library that run the program's own code, or unwind
	// its stack.
	callsBack = `qsort* bsearch lfind lsearch t*search tfind tdelete twalk* tdestroy *ftw* scandir* glob* *_once dl* *exit* fork argp_* raise *kill sig*`
)

// isUnsafeTailCall reports whether a uretprobe could harm the code that a tail call goes to.
func isUnsafeTailCall(b *symbol.Binary, d TailCall, callersThrow func() bool) bool {
	switch {
	case b.IsGo(d.Address) || wildcard.MatchesAny(usesReturnAddress, d.To):
		return true
	case d.To == "" || wildcard.MatchesAny(callsBack, d.To):
		return b.HasExceptions() || callersThrow()
	}
	return b.HasExceptions() && !strings.HasPrefix(d.To, "operator delete") && !d.ToIFUNC && !b.ImportsFromLibc(d.To)
}

// ArePlainReturns reports whether there are addresses, and each has an x86-64 ret that pops only the
// return address. A ret that starts its function does not count, because a uretprobe may be set
// there, which needs the stack pointer to stay as it is.
func ArePlainReturns(b *symbol.Binary, addresses []uint64) bool {
	const ret, repeatPrefix = "\xc3", "\xf3"
	return b.Arch.Name == "amd64" && len(addresses) > 0 && !slices.ContainsFunc(addresses, func(address uint64) bool {
		f, found := b.Extent(address)
		isPlain := strings.HasPrefix(strings.TrimPrefix(string(b.Read(address, 2)), repeatPrefix), ret)
		return !isPlain || !found || startsFunction(b, f, address)
	})
}

// startsFunction reports whether only no-ops come before an instruction in its function.
func startsFunction(b *symbol.Binary, f symbol.Function, address uint64) bool {
	return !slices.ContainsFunc(peek(b, f.Address), func(i instruction.Instruction) bool { return i.Address < address && !i.IsNop })
}
