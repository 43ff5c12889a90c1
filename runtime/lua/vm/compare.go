package vm

import (
	"cmp"
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

func equal(L *lua.LState, a, b lua.LValue) bool {
	if a == b {
		return true
	}
	switch a.(type) {
	case *lua.LTable, *lua.LUserData:
		if basicType(a) == basicType(b) {
			result, found := metamethod(L, syntax.Eq, a, b)
			return found && lua.LVAsBool(result)
		}
	}
	return false
}

// ordered returns a < b or a <= b, as op says.
func ordered(L *lua.LState, op syntax.Op, a, b lua.LValue) bool {
	if order, ok := compare(a, b); ok {
		return order < 0 || order == 0 && op == syntax.Le
	}
	if result, found := metamethod(L, op, a, b); found {
		return lua.LVAsBool(result)
	}
	if op == syntax.Le {
		if result, found := metamethod(L, syntax.Lt, b, a); found {
			return lua.LVIsFalse(result)
		}
	}
	message := "attempt to compare " + TypeName(a) + " with " + TypeName(b)
	if TypeName(a) == TypeName(b) {
		message = "attempt to compare two " + TypeName(a) + " values"
	}
	panic(&failure{message: message})
}

// compare orders two numbers, two strings or two pointers. If either is NaN it returns 1, which
// makes both < and <= false.
func compare(a, b lua.LValue) (order int, ok bool) {
	switch a := a.(type) {
	case lua.LString:
		b, ok := b.(lua.LString)
		return cmp.Compare(a, b), ok
	case Pointer:
		b, ok := b.(Pointer)
		return cmp.Compare(a, b), ok
	}
	x, leftOK := ToFloat(a)
	y, rightOK := ToFloat(b)
	switch {
	case !leftOK || !rightOK:
		return 0, false
	case x < y:
		return -1, true
	case x != y:
		return 1, true
	case math.Abs(x) < maxExact:
		return 0, true
	}
	// The two are equal as floats, but are too large for that to prove them equal. A number of
	// this size is an integer unless it is 2^63 or more, and then it is greater than any integer.
	i, leftOK := ToInt(a)
	j, rightOK := ToInt(b)
	switch {
	case leftOK == rightOK:
		return cmp.Compare(i, j), true
	case leftOK:
		return -1, true
	}
	return 1, true
}
