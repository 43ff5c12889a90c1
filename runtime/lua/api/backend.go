package api

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/session"
)

// A Backend carries out what a script declares, in the way that suits the session's source.
// Live, Replay and NewSimulation each return one. The builtins check their arguments before
// they call it, so a script is held to the same rules under all three.
type Backend interface {
	// Source returns the source of the session that the Tracer must be given.
	Source() session.Source

	// open defines the builtins that only the backend can: counter, object, walltime, strftime, target,
	// scoped and kernel.has_site. It is called after all others have been defined.
	open(*Tracer)
	// declare carries out a call of probe(), span() or sample(). It may replace d.sample.
	declare(L *lua.LState, d *declaration) handle
	// handles returns the handles of all probes so far, in the order in which they were declared.
	handles() []handle
	// newEvent returns the topic for a call of event().
	newEvent(name string) *capture.Event
	// flush has the events in a flight recorder delivered.
	flush(*capture.Event)
}

// A declaration is the checked arguments of probe(), span() or sample().
type declaration struct {
	patterns []pattern
	// For a sample, function is the filter and may be nil. enter is nil unless a span has that option.
	function, enter *lua.LFunction
	isSpan          bool
	unpaired        bool
	hold            bool
	mayNotReturn    bool
	// between is set for a span from one site to another. patterns then has the sites at which it starts.
	between *spanEnds
	// sample is nil except for sample().
	sample *capture.Sample
	// scope is "target", "system", or "" if the script does not say.
	scope    string
	optional bool
	// symbolsOnly is the option copies = false.
	symbolsOnly bool
}

// timesCalls reports whether the declaration is a span from the entries of calls to their returns.
func (d *declaration) timesCalls() bool { return d.isSpan && d.between == nil }

// functions returns the places of the probe functions that the declaration has.
func (d *declaration) functions() []**lua.LFunction {
	all := []**lua.LFunction{&d.function, &d.enter}
	if d.between != nil {
		all = append(all, &d.between.key)
	}
	return slices.DeleteFunc(all, func(function **lua.LFunction) bool { return *function == nil })
}

// A pattern is a site as the script spells it.
type pattern struct {
	text string
	at   diag.Span
}

func (p pattern) iterates() bool { return strings.HasPrefix(p.text, "iter:") }

// returning makes a builtin that always has the same result.
func returning(result lua.LValue) lua.LGFunction {
	return func(L *lua.LState) int { return push(L, result) }
}
