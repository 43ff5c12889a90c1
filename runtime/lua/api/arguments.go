package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// give returns one result from a Go function.
func give(L *lua.LState, result lua.LValue) int {
	L.Push(result)
	return 1
}

// fail raises an error. It has a result only so that it can end a Go function.
func fail(L *lua.LState, err error) int {
	vm.Raise(L, err)
	return 0
}

func check(L *lua.LState, err error) {
	if err != nil {
		vm.Raise(L, err)
	}
}

// badArgument starts an error that points at argument n.
func badArgument(L *lua.LState, n int, format string, args ...any) *diag.Error {
	return diag.Errorf(vm.CallSite(L).Arg(n), format, args...)
}

// misuse starts an error that points at the whole call.
func misuse(format string, args ...any) *diag.Error { return diag.Errorf(diag.Span{}, format, args...) }

func newObject(value any, class *lua.LTable) *lua.LUserData {
	return &lua.LUserData{Value: value, Metatable: class}
}

// objectOf returns the Go value behind a Lua value, if it is a T.
func objectOf[T any](value lua.LValue) (found T, ok bool) {
	if data, isData := value.(*lua.LUserData); isData {
		found, ok = data.Value.(T)
	}
	return found, ok
}

// self returns the first argument, which must be what is wanted.
func self[T any](L *lua.LState, wanted string) T {
	found, ok := objectOf[T](L.Get(1))
	if !ok {
		got := vm.TypeName(L.Get(1))
		if _, isSnapshot := objectOf[*state.Snapshot](L.Get(1)); isSnapshot { // it has an aggregation's class
			got = "snapshot"
		}
		vm.ArgError(L, 1, wanted+" expected, got "+got)
	}
	return found
}

// iterate returns from __pairs an iterator over n entries.
func iterate(L *lua.LState, n int, entry func(i int) (key, value lua.LValue)) int {
	next := 0
	return give(L, L.NewFunction(func(L *lua.LState) int {
		if next == n {
			return give(L, lua.LNil)
		}
		key, value := entry(next)
		next++
		L.Push(key)
		L.Push(value)
		return 2
	}))
}

// settings are a function's optional last argument.
type settings struct {
	L     *lua.LState
	n     int
	table *lua.LTable // nil if there is none
}

// checkSettings takes argument n of a function, which may have only known fields.
func checkSettings(L *lua.LState, n int, function string, known ...string) settings {
	s := settings{L: L, n: n}
	if L.Get(n) == lua.LNil {
		return s
	}
	s.table = vm.CheckTable(L, n)
	for key := range vm.Each(s.table) {
		if name := key.String(); !slices.Contains(known, name) {
			hint := cmp.Or(diag.DidYouMean(name, known), "its options are "+diag.List(known, "and"))
			fail(L, badArgument(L, n, "%s() has no option '%s'", function, name).WithHint(hint))
		}
	}
	return s
}

func (s settings) get(name string) lua.LValue {
	if s.table == nil {
		return lua.LNil
	}
	return s.table.RawGetString(name)
}

func (s settings) has(name string) bool { return s.get(name) != lua.LNil }

func (s settings) refuse(name, wanted string) {
	got := vm.TypeName(s.get(name))
	if got == "number" || got == "string" {
		got = "'" + vm.ToString(s.L, s.get(name)) + "'"
	}
	fail(s.L, badArgument(s.L, s.n, "the option '%s' must be %s, not %s", name, wanted, got))
}

func (s settings) flag(name string) bool {
	on, ok := s.get(name).(lua.LBool)
	if !ok && s.has(name) {
		s.refuse(name, "true or false")
	}
	return bool(on)
}

// function returns nil for an option that is not given.
func (s settings) function(name string) *lua.LFunction {
	function, ok := s.get(name).(*lua.LFunction)
	if !ok && s.has(name) {
		s.refuse(name, "a function")
	}
	return function
}

func (s settings) text(name, fallback string) string {
	text, ok := s.get(name).(lua.LString)
	if s.has(name) && (!ok || text == "") {
		s.refuse(name, "a string")
	}
	return cmp.Or(string(text), fallback)
}

func (s settings) integer(name string, fallback int64) int64 {
	if !s.has(name) {
		return fallback
	}
	n, ok := vm.ToInt(s.get(name))
	if !ok {
		s.refuse(name, "an integer")
	}
	return n
}
