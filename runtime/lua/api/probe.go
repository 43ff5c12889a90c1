package api

import (
	"errors"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
)

func (t *Tracer) probeFunctions() functions {
	return functions{
		"probe": func(L *lua.LState) int {
			return t.declareProbe(L, checkSettings(L, 3, "probe", "copies", "may_not_return", "optional", "scope"), false)
		},
		"span": func(L *lua.LState) int {
			if opts, isTable := L.Get(3).(*lua.LTable); isTable && vm.Field(opts, "key") != lua.LNil {
				fail(L, badArgument(L, 3, "span() has no option 'key'").WithHint("it goes beside the sites: span({from = SITE, to = SITE, key = fn}, ...)"))
			}
			return t.declareProbe(L, checkSettings(L, 3, "span", "copies", "enter", "hold", "may_not_return", "optional", "scope", "unpaired"), true)
		},
		"sample": t.declareSample,
		"event":  t.newEmitter,
		"probes": t.listProbes,
	}
}

func (t *Tracer) declareProbe(L *lua.LState, opts settings, isSpan bool) int {
	// Check the sites first, so that the first wrong argument is reported.
	d := &declaration{isSpan: isSpan}
	if table, isTable := L.Get(1).(*lua.LTable); isSpan && isTable && (vm.Field(table, "from") != lua.LNil || vm.Field(table, "to") != lua.LNil) {
		d.patterns, d.between = checkSpanEnds(L, table)
	} else {
		d.patterns = checkPatterns(L, L.Get(1))
	}
	d.function, d.enter = checkProbeFunction(L, 2, vm.CheckFunction(L, 2)), opts.function("enter")
	if d.unpaired = opts.flag("unpaired"); d.enter != nil {
		checkProbeFunction(L, 3, d.enter)
	}
	if d.hold = opts.flag("hold"); d.hold && d.unpaired {
		fail(L, badArgument(L, 3, "a span cannot have both hold and unpaired").WithHint("nothing is held for a call whose entry was not seen"))
	} else if d.hold && d.between != nil && d.between.key != nil {
		fail(L, badArgument(L, 3, "a span that has a key cannot hold").WithHint("events are held by thread, so leave out the key"))
	}
	return t.declare(L, d, opts)
}

// declare finishes the work that probe(), span() and sample() have in common, and returns the probe's handle to
// Lua.
func (t *Tracer) declare(L *lua.LState, d *declaration, opts settings) int {
	d.scope, d.optional, d.mayNotReturn = opts.text("scope", ""), opts.flag("optional"), opts.flag("may_not_return")
	d.symbolsOnly = opts.has("copies") && !opts.flag("copies")
	if d.scope != "" && d.scope != "target" && d.scope != "system" {
		opts.refuse("scope", `"target" or "system"`)
	}
	if d.sample != nil && slices.ContainsFunc(d.patterns, pattern.iterates) {
		fail(L, badArgument(L, 1, "an iterator cannot take perf samples").WithHint("use probe()"))
	}
	if t.optionsOnly {
		return push(L, newObject(handle{}, t.classes.handle))
	}
	if (len(d.patterns) == 0 || d.between != nil && len(d.between.to) == 0) && !d.optional {
		vm.ArgError(L, 1, "the list of sites is empty")
	}
	return push(L, newObject(t.backend.declare(L, d), t.classes.handle))
}

func checkProbeFunction(L *lua.LState, n int, function *lua.LFunction) *lua.LFunction {
	if _, isLua := vm.ClosureOf(function); !isLua {
		fail(L, badArgument(L, n, "a probe function must be written in Lua").
			WithHint("wrap the builtin, as in function(args) print(args) end"))
	}
	return function
}

// checkPatterns returns the sites in a value, which is the call's first argument or a part of it.
func checkPatterns(L *lua.LState, sites lua.LValue) []pattern {
	call := vm.CallSite(L)
	if text, ok := sites.(lua.LString); ok && sites == L.Get(1) {
		return []pattern{{string(text), call.Arg(1)}}
	} else if ok {
		return []pattern{{string(text), spanOfItem(call, string(text))}}
	}
	list, ok := sites.(*lua.LTable)
	if !ok {
		vm.ArgError(L, 1, "site or list of sites expected, got "+vm.TypeName(sites))
	}
	var patterns []pattern
	for key, item := range vm.Each(list) {
		if key == lua.LString("from") || key == lua.LString("to") {
			fail(L, badArgument(L, 1, "only span takes from and to").WithHint("span({from = SITE, to = SITE}, fn) times from one site to another"))
		}
		text, ok := item.(lua.LString)
		if !ok {
			vm.ArgError(L, 1, "a site must be a string, not a "+vm.TypeName(item))
		}
		patterns = append(patterns, pattern{string(text), spanOfItem(call, string(text))})
	}
	return patterns
}

// spanOfItem returns the place of one site, if the list is written out in the call. Otherwise it
// returns the place of the whole argument.
func spanOfItem(call vm.Site, text string) diag.Span {
	at := call.Arg(1)
	if call.Call != nil && len(call.Call.Args) > 0 {
		syntax.Walk(call.Call.Args[0], func(n syntax.Node) bool {
			if literal, ok := n.(*syntax.String); ok && literal.Value == text {
				at = literal.At
			}
			return true
		})
	}
	return at
}

// locate sets the span of an error that is about a piece of text, such as a site, to where that text stands in the
// script. It returns other errors unchanged.
func locate(err error, at diag.Span) error {
	if inScript, ok := errors.AsType[*diag.Error](err); ok {
		located := *inScript
		located.At = at
		return &located
	}
	return err
}
