package api

import (
	"cmp"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// push pushes one result and returns 1, which is how a Go function returns a value to Lua.
func push(L *lua.LState, result lua.LValue) int {
	L.Push(result)
	return 1
}

// fail raises an error, and does not return. It is declared with a result so that a builtin can end with "return
// fail(...)".
func fail(L *lua.LState, err error) int {
	vm.Raise(L, err)
	return 0
}

func check(L *lua.LState, err error) {
	if err != nil {
		vm.Raise(L, err)
	}
}

// badArgument returns an error that is reported at argument n of the current call.
func badArgument(L *lua.LState, n int, format string, args ...any) *diag.Error {
	return diag.Errorf(vm.CallSite(L).Arg(n), format, args...)
}

// callError returns an error with no span. When it is raised, it is reported at the whole call.
func callError(format string, args ...any) *diag.Error {
	return diag.Errorf(diag.Span{}, format, args...)
}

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

// checkSelf returns the Go value behind the first argument. If that is not a T, it raises an error that names the wanted
// type.
func checkSelf[T any](L *lua.LState, wanted string) T {
	found, ok := objectOf[T](L.Get(1))
	if !ok {
		got := vm.TypeName(L.Get(1))
		if _, isSnapshot := objectOf[*state.Snapshot](L.Get(1)); isSnapshot { // A snapshot shares the aggregations' metatable, and so their type name.
			got = "snapshot"
		}
		vm.ArgError(L, 1, wanted+" expected, got "+got)
	}
	return found
}

// iterate implements __pairs: it returns to Lua an iterator that yields n entries.
func iterate(L *lua.LState, n int, entry func(i int) (key, value lua.LValue)) int {
	next := 0
	return push(L, L.NewFunction(func(L *lua.LState) int {
		if next == n {
			return push(L, lua.LNil)
		}
		key, value := entry(next)
		next++
		L.Push(key)
		L.Push(value)
		return 2
	}))
}

// settings are the table of options that a builtin takes as its optional last argument.
type settings struct {
	L     *lua.LState
	n     int
	table *lua.LTable // nil if there is none
}

// checkSettings reads argument n of a function as its table of options. It raises an error for any field that is
// not among known.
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
	return vm.Field(s.table, name)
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
