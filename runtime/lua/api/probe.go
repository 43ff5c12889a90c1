package api

import (
	"errors"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/site"
)

func (t *Tracer) probeFunctions() functions {
	return functions{
		"probe": func(L *lua.LState) int {
			return t.declareProbe(L, checkSettings(L, 3, "probe", "optional", "scope"), false)
		},
		"span": func(L *lua.LState) int {
			return t.declareProbe(L, checkSettings(L, 3, "span", "enter", "optional", "scope"), true)
		},
		"sample":  t.declareSample,
		"event":   t.newEmitter,
		"counter": t.newCounter,
		"object":  t.loadObject,
	}
}

func (t *Tracer) declareProbe(L *lua.LState, opts settings, isSpan bool) int {
	checkPatterns(L) // so that the first wrong argument is the one reported
	function, enter := checkProbeFunction(L, 2, vm.CheckFunction(L, 2)), opts.function("enter")
	if enter != nil {
		checkProbeFunction(L, 3, enter)
	}
	return t.giveHandle(L, t.addProbe(L, opts, function, enter, isSpan))
}

// addProbe declares one for the sites in the first argument. It returns nil if there is none.
func (t *Tracer) addProbe(L *lua.LState, opts settings, function, enter *lua.LFunction, isSpan bool) *capture.Probe {
	patterns := checkPatterns(L)
	scope := opts.text("scope", "")
	if scope != "" && scope != "target" && scope != "system" {
		opts.refuse("scope", `"target" or "system"`)
	}
	if t.OptionsOnly {
		return nil
	}
	sites, named := t.resolve(L, patterns, site.Options{Span: isSpan, System: scope == "system"}, opts.flag("optional"))
	if len(sites) == 0 {
		return nil
	}

	probe := t.admit(L, function, enter, len(sites))
	probe.At, probe.Sites, probe.Span, probe.System = vm.CallSite(L).Arg(1), sites, isSpan, scope == "system"
	if scope == "" {
		t.warnIfForeign(probe.At, sites)
	}
	watched := map[*lua.LFunction]bool{}
	for _, f := range []*lua.LFunction{function, enter} {
		if f != nil {
			t.watch(probe.At, f, watched)
		}
	}
	t.session.Add(session.Probe{Probe: probe, Named: named})
	return probe
}

func checkProbeFunction(L *lua.LState, n int, function *lua.LFunction) *lua.LFunction {
	if _, isLua := vm.ClosureOf(function); !isLua {
		fail(L, badArgument(L, n, "a probe function must be written in Lua").
			WithHint("wrap the builtin, as in function(args) print(args) end"))
	}
	return function
}

// A pattern is a site as the script spells it.
type pattern struct {
	text string
	at   diag.Span
}

func checkPatterns(L *lua.LState) []pattern {
	call := vm.CallSite(L)
	if text, ok := L.Get(1).(lua.LString); ok {
		return []pattern{{string(text), call.Arg(1)}}
	}
	list, ok := L.Get(1).(*lua.LTable)
	if !ok {
		vm.ArgError(L, 1, "site or list of sites expected, got "+vm.TypeName(L.Get(1)))
	}
	var patterns []pattern
	for _, item := range vm.Each(list) {
		text, ok := item.(lua.LString)
		if !ok {
			vm.ArgError(L, 1, "a site must be a string, not a "+vm.TypeName(item))
		}
		patterns = append(patterns, pattern{string(text), spanOfItem(call, string(text))})
	}
	return patterns
}

// spanOfItem points into a list of sites that is written out in the call.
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

// resolve returns each site that the patterns match once, and those of them that
// the script cannot go without.
func (t *Tracer) resolve(L *lua.LState, patterns []pattern, options site.Options, optional bool) (sites, named []*target.Site) {
	if len(patterns) == 0 && !optional {
		vm.ArgError(L, 1, "the list of sites is empty")
	}
	seen := map[*target.Site]bool{}
	for _, p := range patterns {
		done := t.session.Log.Busy("finding sites")
		match, err := t.session.Sites.Resolve(p.text, options)
		done()
		if optional && site.IsNoMatch(err) {
			t.session.Log.Detail("%s is optional, and not on this kernel", p.text)
			continue
		}
		check(L, locate(err, p.at))
		t.session.Log.Detail("%s: %s, by %s", p.text, countOf(len(match.Sites), "site"), match.Means)
		t.session.ReportSkipped(match.Skipped)
		for _, notice := range match.Notices {
			t.session.Log.Notice("%s", notice)
		}
		for _, one := range match.Sites {
			if !seen[one] {
				seen[one], sites = true, append(sites, one)
			}
		}
		named = append(named, match.Named...)
	}
	return sites, named
}

// locate gives an error about a piece of text the place where that text stands.
func locate(err error, at diag.Span) error {
	if inScript, ok := errors.AsType[*diag.Error](err); ok {
		located := *inScript
		located.At = at
		return &located
	}
	return err
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func (t *Tracer) warnIfForeign(at diag.Span, sites []*target.Site) {
	i := slices.IndexFunc(sites, func(site *target.Site) bool { return site.Foreign })
	if i >= 0 && t.session.Scope != object.WholeSystem {
		t.session.Log.Warn(diag.Errorf(at, "%s often fires in another task than the one it is about, and those firings are out of scope", sites[i].Name).
			WithHint(`give the probe {scope = "system"} and test traced(...), or {scope = "target"} if this is meant; or trace the whole system with -a`))
	}
}
