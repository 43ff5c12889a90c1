package capture

import (
	"slices"

	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A Sample is what one call of sample() asked for. Samples compare by pointer.
type Sample struct {
	Number int // numbers the script's calls of sample(), from 0
	Stacks bool
}

// A Between is a span that runs from one site to another.
type Between struct {
	// A site may be both a start and an end.
	Starts, Ends map[*target.Site]bool
	// Key is nil if the sites pair by thread or by goroutine.
	Key *Function
	// ByGoroutine says that there is no Key, and that all sites are in Go code.
	ByGoroutine bool
	// InProcess says that a key pairs only firings of the same process.
	InProcess bool
	// Open is the map of the spans that have started.
	Open *State
}

// EndsAnywhere reports whether a site ends spans outside the scope too. Kernel code often finishes
// in an interrupt or a worker what a traced task has begun, and only a key can pair the two.
func (b *Between) EndsAnywhere(site *target.Site) bool {
	return b != nil && b.Key != nil && site.Hook.InKernelCode() && !b.Starts[site]
}

// A Probe is one call of probe(), span() or sample().
type Probe struct {
	At diag.Span // the call's site argument
	// Sites has each site once. A span's are entry sites that have a Return.
	Sites []*target.Site
	Func  *Function // for a sample, its filter or nil
	// Sample is set for a call of sample().
	Sample *Sample
	// Span says that Func runs at the return of a call whose entry was seen.
	Span  bool
	Enter *Function // a span's opts.enter, or nil
	// Between is set, and Span is not, for a span from one site to another.
	Between *Between
	// Unsafe allows signal() and override().
	Unsafe bool
	// ByContainer says that each record which it emits gains a container.
	ByContainer bool
	// Unpaired says that a span's Func also runs at a return whose entry was not seen.
	Unpaired bool
	// Hold says that the records of a span's call wait until Func has returned, and are dropped
	// unless its result is true.
	Hold bool
	// MayNotReturn says that the calls which are left open are no loss.
	MayNotReturn bool
	// Optional says that it is no error if the probe ends up with no site.
	Optional bool
	// System says that the probe fires outside the scope too.
	System bool
	// Timeline makes a span emit an object.SpanRecord for each call.
	Timeline bool

	// Declared has the types that cdef had declared by the time of the call, or is nil.
	Declared *cdef.Scope
	// Variables finds those of user programs. It may be nil.
	Variables target.Variables

	// Strings is the table in which the methods of strings are looked up.
	Strings *Table
	// GlobalNames lists the globals that are not nil, to suggest spellings.
	GlobalNames func() []string
	// Module returns a module that the script has loaded, or nil. It is used to check spellings.
	Module func(name string) Value
}

// IsSpan reports whether the probe is a call of span().
func (p *Probe) IsSpan() bool { return p.Span || p.Between != nil }

// NestHolds takes the probes at a return in the script's order, and returns them in the order in
// which they run. The spans that hold swap places, so that the one which began first ends last.
func NestHolds[P any](probes []P, holds func(P) bool) []P {
	nested, last := slices.Clone(probes), len(probes)
	for i, probe := range probes {
		if holds(probe) {
			for last--; !holds(probes[last]); {
				last--
			}
			nested[i] = probes[last]
		}
	}
	return nested
}
