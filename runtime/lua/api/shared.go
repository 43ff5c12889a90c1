package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

type shared struct{ *state.Shared }

func (s shared) captured() capture.Value { return s.Decl.Capture() }

func (t *Tracer) newShared(L *lua.LState) int {
	fields := t.freeze(vm.CheckTable(L, 1)).(*capture.Table)
	if len(fields.Entries) == 0 {
		return fail(L, badArgument(L, 1, "shared{} has no fields").WithHint("give each its first value, as in shared{hits = 0}"))
	}
	decl := declareState(L, capture.Shared, checkSettings(L, 2, "shared", "name", "capacity"))
	made, err := t.store.NewShared(decl, fields)
	if err != nil {
		return fail(L, badArgument(L, 1, "%v", err))
	}
	return push(L, newObject(shared{made}, t.classes.shared))
}

func (t *Tracer) sharedClass() *lua.LTable {
	return t.newClass("shared", functions{
		"__index": func(L *lua.LState) int { return t.pushStored(L, t.checkSharedField(L)) },
		"__newindex": func(L *lua.LState) int {
			check(L, t.checkSharedField(L).set(t.freeze(L.Get(3))))
			return 0
		},
		"__pairs": func(L *lua.LState) int { return t.pairsOfRecord(L, checkSelf[shared](L, "shared").Record()) },
		"__tostring": func(L *lua.LState) int {
			return push(L, lua.LString(t.codec.Text(checkSelf[shared](L, "shared").Record())))
		},
	})
}

func (t *Tracer) checkSharedField(L *lua.LState) place {
	s := checkSelf[shared](L, "shared")
	key, valid := capture.FieldKey(t.freeze(L.Get(2)))
	i := slices.Index(s.Fields, key)
	if !valid || i < 0 {
		var names []string
		for _, field := range s.Fields {
			names = append(names, field.String())
		}
		name := vm.ToString(L, L.Get(2))
		fail(L, callError("%s has no field '%s'", state.Describe(s.Decl), name).
			WithHint(cmp.Or(diag.DidYouMean(name, names), "its fields are those given to shared{}: "+diag.List(names, "and"))))
	}
	return place{
		get: func() (capture.Value, error) { return s.Get(i), nil },
		set: func(value capture.Value) error {
			if err := s.Set(i, value); err != nil {
				return cannotStore(s.Decl, err)
			}
			return nil
		},
	}
}
