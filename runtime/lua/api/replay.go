package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
	"gtr/runtime/sink/recording"
	"gtr/runtime/value/state"
)

// Replay has the script see a recording in place of the kernel: its probes are
// passed over, and its handlers, clocks and losses are the recording's.
func (t *Tracer) Replay(player *recording.Player) {
	ignore := func(L *lua.LState) int { return t.giveHandle(L, nil) }
	unrecorded := func(what string) lua.LGFunction {
		return func(L *lua.LState) int {
			return fail(L, misuse("%s cannot be replayed: a recording holds only events and samples", what))
		}
	}
	t.session.State.OnUnusedRead = func(decl *state.Decl) {
		t.session.Log.Warn(diag.Errorf(decl.At, "'%s' is empty in a replay: a recording holds only events and samples", decl.Name))
	}
	define(t.vm, functions{
		"probe": ignore, "span": ignore,
		"object":  unrecorded("object()"),
		"counter": func(L *lua.LState) int { return give(L, t.newMethods(functions{"read": unrecorded("a counter")})) },
		"sample": func(L *lua.LState) int {
			var sites []string
			for _, p := range checkPatterns(L) {
				sites = append(sites, p.text)
			}
			_, _, _, on := t.checkSample(L)
			t.listenToSamples(player.Sample(sites), on)
			return ignore(L)
		},
		"event": func(L *lua.LState) int {
			return give(L, newObject(emitter{player.Event(checkEventName(L))}, t.classes.emitter))
		},
		"now": func(L *lua.LState) int { return give(L, vm.Int(player.Now())) },
		"walltime": func(L *lua.LState) int {
			seconds, known := player.Wall(vm.CheckInt(L, 1))
			if !known {
				return fail(L, misuse("this recording does not say what time it was").WithHint("record with perf record -k monotonic"))
			}
			return give(L, vm.Float(seconds))
		},
		"target": func(L *lua.LState) int { return giveTarget(L, player.Target) },
		"losses": func(L *lua.LState) int { return t.giveLosses(L, player.Losses) },
	})
}
