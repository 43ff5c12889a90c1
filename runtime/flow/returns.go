package flow

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gtr/runtime/symbol"
	"gtr/runtime/wildcard"
)

// Returns says how to see the end of each call of a function.
type Returns struct {
	// Addresses are the instructions to probe, unless ByUretprobe.
	Addresses []uint64
	// ByUretprobe says that the kernel must replace the return address. That stops
	// 64 calls deep, and aborts a program that unwinds its stack through the call.
	ByUretprobe bool
	Shared      bool
	// Early names a tail call at which a call counts as ended, or is "".
	Early string
}

// leaves are functions that programs often end in, and that neither throw nor
// call the program back.
const leaves = `free malloc calloc realloc operator?delete* mem* str* __mem* __str* pthread_mutex_* pthread_rwlock_*
	printf fprintf vfprintf snprintf vsnprintf __*printf_chk puts fputs putchar fflush`

func isLeaf(name string) bool {
	return slices.ContainsFunc(strings.Fields(leaves), func(pattern string) bool { return wildcard.Matches(pattern, name) })
}

// ChooseReturns prefers return instructions, which disturb nothing. callersThrow
// says whether the program that runs the file's code has exceptions.
func ChooseReturns(b *symbol.Binary, f symbol.Function, callersThrow func() bool) (Returns, error) {
	exits := FindExits(b, f)
	switch {
	case exits.Doubt == "" && len(exits.Departures) == 0 && len(exits.Returns) == 0:
		return Returns{}, errors.New("it never returns")
	case exits.Doubt == "" && len(exits.Departures) == 0:
		return Returns{Addresses: exits.Returns, Shared: exits.Shared}, nil
	}
	danger := dangerOfUretprobe(b, f, exits, callersThrow)
	switch {
	case danger == "":
		return Returns{ByUretprobe: true}, nil
	case exits.Doubt != "":
		return Returns{}, errors.New(exits.Doubt + ", and " + danger)
	}
	r := Returns{Addresses: exits.Returns, Shared: exits.Shared}
	for _, d := range exits.Departures {
		if !d.Always {
			return Returns{}, errors.New("it may end in a jump that gtr cannot follow, and " + danger)
		}
		r.Addresses, r.Early = append(r.Addresses, d.Address), cmp.Or(r.Early, d.To)
	}
	r.Early = cmp.Or(r.Early, "a function pointer")
	return r, nil
}

// returnsTwice are the functions that keep their return address for later.
const returnsTwice = `*setjmp *setjmp_chk *vfork *getcontext *swapcontext *clone *clone3 dlopen dlmopen dlsym dlvsym backtrace _Unwind_* _start`

func dangerOfUretprobe(b *symbol.Binary, f symbol.Function, exits Exits, callersThrow func() bool) string {
	if b.IsGo(f.Address) {
		return "a uretprobe would crash Go code"
	}
	if slices.ContainsFunc(strings.Fields(returnsTwice), func(pattern string) bool { return wildcard.Matches(pattern, f.Symbol) }) {
		return "a uretprobe would change the return address, which this function uses"
	}
	leavesOnly, byPointer := true, exits.CallsBack
	for _, d := range exits.Departures {
		leavesOnly, byPointer = leavesOnly && isLeaf(d.To), byPointer || d.To == ""
	}
	if b.HasExceptions() && (exits.Calls || !leavesOnly || exits.Doubt != "") || byPointer && callersThrow() {
		return "a uretprobe would abort the program if an exception passed through"
	}
	return ""
}
