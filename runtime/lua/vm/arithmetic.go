package vm

import (
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

// eventOf returns the name of an operator's metamethod.
func eventOf(op syntax.Op) string {
	return [...]string{
		syntax.Add: "__add", syntax.Sub: "__sub", syntax.Mul: "__mul", syntax.Div: "__div",
		syntax.FloorDiv: "__idiv", syntax.Mod: "__mod", syntax.Pow: "__pow", syntax.Neg: "__unm",
		syntax.BitAnd: "__band", syntax.BitOr: "__bor", syntax.BitXor: "__bxor", syntax.BitNot: "__bnot",
		syntax.Shl: "__shl", syntax.Shr: "__shr", syntax.Concat: "__concat",
		syntax.Eq: "__eq", syntax.Lt: "__lt", syntax.Le: "__le",
	}[op]
}

// metamethod calls the metamethod for op of the first operand that has one.
func metamethod(L *lua.LState, op syntax.Op, a, b lua.LValue) (result lua.LValue, found bool) {
	method := L.GetMetaField(a, eventOf(op))
	if method == lua.LNil {
		if method = L.GetMetaField(b, eventOf(op)); method == lua.LNil {
			return nil, false
		}
	}
	return apply(L, method, a, b), true
}

// arithmetic returns a op b. A unary operator gets its operand twice.
func (v *VM) arithmetic(L *lua.LState, op syntax.Op, a, b lua.LValue) lua.LValue {
	if i, ok := ToInt(a); ok {
		if j, ok := ToInt(b); ok {
			return v.integerArithmetic(op, i, j)
		}
	}
	if x, ok := ToFloat(a); ok {
		if y, ok := ToFloat(b); ok {
			return Float(op.OnFloats(x, y))
		}
	}
	if result, found := metamethod(L, op, a, b); found {
		return result
	}
	if result := pointerArithmetic(op, a, b); result != nil {
		return result
	}
	x, y := toNumber(a), toNumber(b)
	_, leftText := a.(lua.LString)
	_, rightText := b.(lua.LString)
	switch {
	case x != lua.LNil && y != lua.LNil:
		return v.arithmetic(L, op, x, y)
	case leftText || rightText:
		raiseAtOperator("attempt to " + eventOf(op)[2:] + " a '" + basicType(a) + "' with a '" + basicType(b) + "'")
	case x == lua.LNil:
		panic(operandFailure("perform arithmetic on", a, 0))
	}
	panic(operandFailure("perform arithmetic on", b, 1))
}

// integerArithmetic returns a op b. A result that overflows wraps around in a probe function, as
// it does in the kernel, and becomes a float in host code.
func (v *VM) integerArithmetic(op syntax.Op, a, b int64) lua.LValue {
	n, exact := wrappingArithmetic(op, a, b)
	mayBeFraction := op == syntax.Div || op == syntax.Pow
	if exact || v.inProbe && !mayBeFraction {
		return Int(n)
	}
	f := op.OnFloats(float64(a), float64(b))
	if _, whole := number.FloatToInt(f); whole && !mayBeFraction {
		// The result overflowed, but its float was rounded back into the range of integers, where
		// Float would turn it into a wrong integer. Use the nearest float outside that range.
		f = math.Copysign(math.Nextafter(1<<63, math.Inf(1)), f)
	}
	return Float(f)
}

// wrappingArithmetic returns a op b wrapped to 64 bits, and whether that is the mathematical
// result.
func wrappingArithmetic(op syntax.Op, a, b int64) (n int64, exact bool) {
	switch op {
	case syntax.Add:
		n = a + b
		return n, (n > a) == (b > 0)
	case syntax.Sub:
		n = a - b
		return n, (n < a) == (b > 0)
	case syntax.Neg:
		return -a, a != math.MinInt64
	case syntax.Mul:
		return multiply(a, b)
	case syntax.Pow:
		return power(a, b)
	case syntax.Div:
		if b == 0 || a%b != 0 {
			return 0, false
		}
	case syntax.Mod:
		if b == 0 {
			panic(&failure{message: "attempt to perform 'n%0'", fault: true})
		}
		return number.Mod(a, b), true
	}
	if b == 0 {
		panic(&failure{message: "attempt to divide by zero", fault: true})
	}
	return number.FloorDiv(a, b), a != math.MinInt64 || b != -1
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return int64(low), signedHigh == int64(low)>>63
}

func power(base, exponent int64) (int64, bool) {
	if exponent < 0 || exponent > 63 {
		return 0, false
	}
	n, exact := int64(1), true
	for ; exponent > 0 && exact; exponent-- {
		n, exact = multiply(n, base)
	}
	return n, exact
}

// pointerArithmetic adds bytes to a pointer, subtracts bytes from one, or subtracts two pointers.
// For any other operation it returns Go's nil.
func pointerArithmetic(op syntax.Op, a, b lua.LValue) lua.LValue {
	if _, ok := b.(Pointer); ok && op == syntax.Add {
		a, b = b, a
	}
	p, ok := a.(Pointer)
	q, bothPointers := b.(Pointer)
	offset, isInt := ToInt(b)
	switch {
	case ok && bothPointers && op == syntax.Sub:
		return Int(int64(p - q))
	case ok && isInt && op == syntax.Add:
		return p + Pointer(offset)
	case ok && isInt && op == syntax.Sub:
		return p - Pointer(offset)
	}
	return nil
}

// toBits returns an integer, or a pointer's address.
func toBits(value lua.LValue) (int64, bool) {
	if p, ok := value.(Pointer); ok {
		return int64(p), true
	}
	return ToInt(value)
}

// bitwise returns a op b. A unary operator gets its operand twice.
func bitwise(L *lua.LState, op syntax.Op, a, b lua.LValue) lua.LValue {
	i, leftOK := toBits(a)
	j, rightOK := toBits(b)
	if leftOK && rightOK {
		return Int(op.OnBits(i, j))
	}
	if result, found := metamethod(L, op, a, b); found {
		return result
	}
	if isNumber(a) && isNumber(b) {
		f := &failure{message: "number%s has no integer representation", namesOperand: true}
		if leftOK {
			f.operand = 1
		}
		panic(f)
	}
	if !leftOK && !isNumber(a) {
		panic(operandFailure("perform bitwise operation on", a, 0))
	}
	panic(operandFailure("perform bitwise operation on", b, 1))
}
