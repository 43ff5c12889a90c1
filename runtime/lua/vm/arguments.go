package vm

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
)

// ArgError raises an error about argument n of the running Go function.
func ArgError(L *lua.LState, n int, message string) { panic(argumentFailure(L, n, message)) }

func argumentFailure(L *lua.LState, n int, message string) *failure {
	site := CallSite(L)
	name, isMethod := calledName(L, site)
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

func checkNumber(L *lua.LState, n int) lua.LValue {
	value := toNumber(L.Get(n))
	if value == lua.LNil {
		typeError(L, n, "number")
	}
	return value
}

// CheckInt returns argument n, which must be an integer or a string that converts to one.
func CheckInt(L *lua.LState, n int) int64 {
	value, ok := ToInt(checkNumber(L, n))
	checkArg(L, ok, n, "number has no integer representation")
	return value
}

// OptInt is CheckInt for an argument that may be nil.
func OptInt(L *lua.LState, n int, fallback int64) int64 {
	if L.Get(n) == lua.LNil {
		return fallback
	}
	return CheckInt(L, n)
}

// CheckFloat returns argument n, which must be a number or a string that converts to one.
func CheckFloat(L *lua.LState, n int) float64 {
	value, _ := ToFloat(checkNumber(L, n))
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
	if L.Get(n) == lua.LNil {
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
		panic(f)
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

// popFrom removes the values from index first to the top of the stack, and returns them.
func popFrom(L *lua.LState, first int) []lua.LValue {
	values := make([]lua.LValue, max(L.GetTop()-first+1, 0))
	for i := range values {
		values[i] = L.Get(first + i)
	}
	L.Pop(len(values))
	return values
}

// invoke calls the value that is below nargs arguments on the stack, following __call metamethods.
func invoke(L *lua.LState, nargs, nresults int) {
	const maxCallChain = 100
	slot := L.GetTop() - nargs
	for range maxCallChain {
		callee := L.Get(slot)
		if _, ok := callee.(*lua.LFunction); ok {
			L.Call(nargs, nresults)
			return
		}
		method := L.GetMetaField(callee, "__call")
		if method == lua.LNil {
			panic(&failure{message: "attempt to call a " + TypeName(callee) + " value"})
		}
		L.Insert(method, slot)
		nargs++
	}
	Errorf(L, "'__call' chain too long")
}

// apply calls a function, and returns its first result.
func apply(L *lua.LState, function lua.LValue, args ...lua.LValue) lua.LValue {
	L.Push(function)
	push(L, args...)
	invoke(L, len(args), 1)
	result := L.Get(-1)
	L.Pop(1)
	return result
}

// applyFor calls the first value of call with the others, and returns exactly count results.
func applyFor(L *lua.LState, count int, call ...lua.LValue) []lua.LValue {
	invoke(L, push(L, call...)-1, count)
	return popFrom(L, L.GetTop()-count+1)
}
