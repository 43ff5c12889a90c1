package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm"
)

// watch arranges for a warning if host code assigns to a variable that a probe has captured, since the probe keeps
// the old value. It covers the probe function and the functions that it may call.
//
// In a captured table, it follows only the fields that the function names. A module's other functions are host
// code, and may change their own variables freely.
func (t *Tracer) watch(probeAt diag.Span, function *lua.LFunction, seen map[*lua.LFunction]bool) {
	closure, isLua := vm.ClosureOf(function)
	if !isLua || seen[function] {
		return
	}
	seen[function] = true
	t.vm.WatchCaptures(function, func(name string, at diag.Span) {
		t.log.Warn(diag.Errorf(at, "a probe has captured '%s', and keeps the value that it had then", name).
			WithNote(probeAt, "the probe is declared here").
			WithHint("for a value that changes while probes run, use shared{}"))
	})

	named := stringsIn(closure.Def)
	entered := map[*lua.LTable]bool{}
	var follow func(lua.LValue)
	follow = func(value lua.LValue) {
		if callee, ok := value.(*lua.LFunction); ok {
			t.watch(probeAt, callee, seen)
		}
		if table, ok := value.(*lua.LTable); ok && !entered[table] {
			entered[table] = true
			for key, field := range vm.Each(table) {
				if name, isName := key.(lua.LString); !isName || named[string(name)] {
					follow(field)
				}
			}
		}
	}
	for _, value := range closure.Captures {
		follow(value)
	}
	for _, value := range closure.Globals {
		follow(value)
	}
}

// stringsIn returns the string constants, field names and method names that appear in a function.
func stringsIn(function *syntax.Function) map[string]bool {
	all := map[string]bool{}
	syntax.Walk(function, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.String:
			all[n.Value] = true
		case *syntax.Call:
			if n.Method != nil {
				all[n.Method.Value] = true
			}
		}
		return true
	})
	return all
}
