package api

import (
	"errors"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

type hostMap struct{ *state.Map }

func (m hostMap) captured() capture.Value { return m.Decl.Capture() }

func (t *Tracer) newMap(L *lua.LState) int {
	opts := checkSettings(L, 1, "map", "name", "capacity", "lru", "may_be_unused")
	decl := declareState(L, capture.Map, opts)
	decl.LRU, decl.MayBeUnused = opts.flag("lru"), opts.flag("may_be_unused")
	return push(L, newObject(hostMap{t.store.NewMap(decl)}, t.classes.maps))
}

func (t *Tracer) mapClass() *lua.LTable {
	return t.newClass("map", functions{
		"__index": func(L *lua.LState) int {
			m, key := checkSelf[hostMap](L, "map"), t.freezeKey(L)
			get := func() (capture.Value, error) { return m.Get(key) }
			return t.pushStored(L, place{get, func(value capture.Value) error { return m.set(key, value) }})
		},
		"__newindex": func(L *lua.LState) int {
			m := checkSelf[hostMap](L, "map")
			if L.Get(2) == lua.LNil {
				return fail(L, callError("%s: the key is nil", state.Describe(m.Decl)))
			}
			check(L, m.set(t.freezeKey(L), t.freeze(L.Get(3))))
			return 0
		},
		"__pairs": t.pairsOfRows,
		"__len": func(L *lua.LState) int {
			n, err := checkSelf[hostMap](L, "map").Len()
			check(L, err)
			return push(L, vm.Int(int64(n)))
		},
		"__tostring": func(L *lua.LState) int {
			return push(L, lua.LString(t.plainTables().Rows(checkSelf[hostMap](L, "map").Decl.Name, checkRows(L))))
		},
	})
}

// freezeKey returns the key argument of an __index or __newindex metamethod as a frozen value.
func (t *Tracer) freezeKey(L *lua.LState) capture.Value {
	key := t.freeze(L.Get(2))
	if _, isTable := key.(*capture.Table); isTable {
		if _, err := capture.TypeOf(key); err != nil {
			fail(L, callError("wrong key: %v", err))
		}
	}
	return key
}

func (m hostMap) set(key, value capture.Value) error {
	switch err := m.Set(key, value); {
	case errors.Is(err, loader.ErrFull):
		return callError("%s is full, with %s", state.Describe(m.Decl), countOf(m.Decl.Capacity, "key")).
			WithHint("give it a larger capacity, or lru = true to drop the oldest keys")
	case err != nil:
		return cannotStore(m.Decl, err)
	}
	return nil
}

func cannotStore(decl *state.Decl, err error) error {
	problem := callError("%s: %v", state.Describe(decl), err)
	if decl.Shape != nil {
		problem.Hint = "its types and lengths were fixed when its probes were attached; store such a value before that, at the script's top level"
	}
	return problem
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
