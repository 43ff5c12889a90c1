package vm

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
)

// ArgError raises an error about argument n of the running Go function.
func ArgError(L *lua.LState, n int, message string) { panic(argumentFailure(L, n, message).thrown()) }

func argumentFailure(L *lua.LState, n int, message string) *failure {
	site := CallSite(L)
	name, isMethod := threadOf(L).calledName()
	text := fmt.Sprintf("bad argument #%d to '%s' (%s)", n, name, message)
	switch {
	case isMethod && n == 1:
		text = fmt.Sprintf("calling '%s' on bad self (%s)", name, message)
	case isMethod:
		text = fmt.Sprintf("bad argument #%d to '%s' (%s)", n-1, name, message)
	}
	f := &failure{message: text, level: 1, focus: site.Arg(n)}
	if L.Get(n) == lua.LNil {
		f.nilExpr = site.argument(n)
	}
	return f
}

func typeError(L *lua.LState, n int, want string) {
	got := "no value"
	if n <= L.GetTop() {
		got = TypeName(L.Get(n))
	}
	ArgError(L, n, want+" expected, got "+got)
}

func checkArg(L *lua.LState, ok bool, n int, message string) {
	if !ok {
		ArgError(L, n, message)
	}
}

func checkAny(L *lua.LState, n int) lua.LValue {
	checkArg(L, n <= L.GetTop(), n, "value expected")
	return L.Get(n)
}

func checkNumeric(L *lua.LState, n int) register {
	value := toNumber(L.Get(n))
	if isNil(value) {
		typeError(L, n, "number")
	}
	return unbox(value)
}

// CheckInt returns argument n, which must be an integer or a string that converts to one.
func CheckInt(L *lua.LState, n int) int64 {
	value, ok := checkNumeric(L, n).toInt()
	checkArg(L, ok, n, "number has no integer representation")
	return value
}

// OptInt is CheckInt for an argument that may be nil.
func OptInt(L *lua.LState, n int, fallback int64) int64 {
	if isNil(L.Get(n)) {
		return fallback
	}
	return CheckInt(L, n)
}

// CheckFloat returns argument n, which must be a number or a string that converts to one.
func CheckFloat(L *lua.LState, n int) float64 {
	value, _ := checkNumeric(L, n).toFloat()
	return value
}

// CheckString returns argument n, which must be a string or a number.
func CheckString(L *lua.LState, n int) string {
	text, ok := toText(L.Get(n))
	if !ok {
		typeError(L, n, "string")
	}
	return text
}

func optString(L *lua.LState, n int, fallback string) string {
	if isNil(L.Get(n)) {
		return fallback
	}
	return CheckString(L, n)
}

// CheckTable returns argument n, which must be a table.
func CheckTable(L *lua.LState, n int) *lua.LTable { return check[*lua.LTable](L, n, "table") }

// CheckFunction returns argument n, which must be a function.
func CheckFunction(L *lua.LState, n int) *lua.LFunction {
	return check[*lua.LFunction](L, n, "function")
}

func check[T lua.LValue](L *lua.LState, n int, want string) T {
	value, ok := L.Get(n).(T)
	if !ok {
		typeError(L, n, want)
	}
	return value
}

// checkOption returns argument n, which must be one of options. If fallback is not empty, it is
// the value of a missing argument.
func checkOption(L *lua.LState, n int, fallback string, options ...string) string {
	text := fallback
	if fallback == "" || L.Get(n) != lua.LNil {
		text = CheckString(L, n)
	}
	if !slices.Contains(options, text) {
		f := argumentFailure(L, n, "invalid option '"+text+"'")
		f.hint = "the options are " + diag.List(options, "and")
		panic(f.thrown())
	}
	return text
}

// push pushes values and returns their count, which is what a Go function returns to Lua.
func push(L *lua.LState, results ...lua.LValue) int {
	for _, value := range results {
		L.Push(value)
	}
	return len(results)
}

func pushInt[N int | int64](L *lua.LState, n N) int { return push(L, Int(int64(n))) }
func pushString(L *lua.LState, text string) int     { return push(L, lua.LString(text)) }
func pushBool(L *lua.LState, truth bool) int        { return push(L, lua.LBool(truth)) }

func pop(L *lua.LState) lua.LValue {
	value := L.Get(-1)
	L.Pop(1)
	return value
}

// popFrom removes the values from index first to the top of the stack, and returns them.
func popFrom(L *lua.LState, first int) []lua.LValue {
	return appendPopped(nil, L, max(L.GetTop()-first+1, 0))
}

func appendPopped(values []lua.LValue, L *lua.LState, count int) []lua.LValue {
	values = slices.Grow(values, count)
	for i := range count {
		values = append(values, L.Get(i-count))
	}
	L.Pop(count)
	return values
}
