package capture

import (
	"gtr/compiler/cdef"
	"gtr/compiler/target"
	"gtr/dsl/diag"
)

// A Sample is what one call of sample() asked for. Samples compare by pointer.
type Sample struct {
	Number int // numbers the script's calls of sample(), from 0
	Stacks bool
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
	// Unpaired says that a span's Func also runs at a return whose entry was not seen.
	Unpaired bool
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
