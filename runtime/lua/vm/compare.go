package vm

import (
	"cmp"
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

// rawEqual is == without metamethods.
func rawEqual(a, b register) bool {
	switch {
	case a.isInt():
		n, whole := b.toInt()
		return whole && a.bits == n
	case !a.isFloat():
		return a.ref == b.ref
	case b.isInt():
		return rawEqual(b, a)
	}
	return b.isFloat() && a.float() == b.float()
}

// mayCallEq reports whether comparing two values that are not the same looks for __eq.
func mayCallEq(a, b register) bool {
	return (Metatable(a.ref) != nil || Metatable(b.ref) != nil) && a.ref.Type() == b.ref.Type()
}

// precedes returns a < b, or with orEqual, a <= b.
func precedes[T cmp.Ordered](a, b T, orEqual bool) bool { return a < b || orEqual && a == b }

// orderPlainly is precedes for two numbers, two strings or two pointers. ok is false for others.
func orderPlainly(a, b register, orEqual bool) (holds, ok bool) {
	switch {
	case a.isInt() && b.isInt():
		return precedes(a.bits, b.bits, orEqual), true
	case a.isFloat() && b.isFloat():
		return precedes(a.float(), b.float(), orEqual), true
	case a.isInt() && b.isFloat():
		return !math.IsNaN(b.float()) && precedes(number.CompareMixed(a.bits, b.float()), 0, orEqual), true
	case a.isFloat() && b.isInt():
		return !math.IsNaN(a.float()) && precedes(0, number.CompareMixed(b.bits, a.float()), orEqual), true
	}
	switch x := a.ref.(type) {
	case lua.LString:
		y, ok := b.ref.(lua.LString)
		return precedes(x, y, orEqual), ok
	case Pointer:
		y, ok := b.ref.(Pointer)
		return precedes(x, y, orEqual), ok
	}
	return false, false
}

// order is precedes for any values.
func (t *thread) order(a, b register, orEqual bool) bool {
	if holds, ok := orderPlainly(a, b, orEqual); ok {
		return holds
	}
	if orEqual {
		if result, found := t.metamethod(syntax.Le, a, b); found {
			return result.isTrue()
		}
		// Distributions build Lua 5.4 so that, as in 5.3, a <= b falls back on not (b < a).
		if result, found := t.metamethod(syntax.Lt, b, a); found {
			return !result.isTrue()
		}
	} else if result, found := t.metamethod(syntax.Lt, a, b); found {
		return result.isTrue()
	}
	left, right := TypeName(a.ref), TypeName(b.ref)
	if left == right {
		panic(operatorError("attempt to compare two " + left + " values"))
	}
	panic((&failure{message: "attempt to compare " + left + " with " + right, hint: cmp.Or(operandHint(a.ref), operandHint(b.ref))}).thrown())
}
