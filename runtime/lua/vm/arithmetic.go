package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// events has the name of each operator's metamethod.
var events = [...]string{
	syntax.Add: "__add", syntax.Sub: "__sub", syntax.Mul: "__mul", syntax.Div: "__div",
	syntax.FloorDiv: "__idiv", syntax.Mod: "__mod", syntax.Pow: "__pow", syntax.Neg: "__unm",
	syntax.BitAnd: "__band", syntax.BitOr: "__bor", syntax.BitXor: "__bxor", syntax.BitNot: "__bnot",
	syntax.Shl: "__shl", syntax.Shr: "__shr", syntax.Concat: "__concat", syntax.Len: "__len",
	syntax.Eq: "__eq", syntax.Ne: "__eq", syntax.Lt: "__lt", syntax.Gt: "__lt", syntax.Le: "__le", syntax.Ge: "__le",
}

// metamethod calls the metamethod for op of the first operand that has one.
func (t *thread) metamethod(op syntax.Op, a, b register) (result register, found bool) {
	method := fieldOf(t.vm.metatableOf(a.ref), events[op])
	if isNil(method) {
		if method = fieldOf(t.vm.metatableOf(b.ref), events[op]); isNil(method) {
			return result, false
		}
	}
	return unbox(t.apply(method, a.box(), b.box())), true
}

// onNumbers applies an arithmetic or bitwise operator to numbers. ok is false if they are not
// numbers, or the operation is an error. A unary operator gets its operand twice.
func onNumbers(op syntax.Op, a, b register) (result register, ok bool) {
	if op.IsBitwise() {
		x, leftOK := toBits(a)
		y, rightOK := toBits(b)
		return intRegister(op.OnInts(x, y)), leftOK && rightOK
	}
	if a.isInt() && b.isInt() && op.KeepsInts() {
		if op.Divides() && b.bits == 0 {
			return result, false
		}
		return intRegister(op.OnInts(a.bits, b.bits)), true
	}
	x, leftOK := a.toFloat()
	y, rightOK := b.toFloat()
	return floatRegister(op.OnFloats(x, y)), leftOK && rightOK
}

// toBits returns an integer, or a pointer's address.
func toBits(r register) (int64, bool) {
	if p, ok := r.ref.(Pointer); ok {
		return int64(p), true
	}
	return r.toInt()
}

// operate applies an arithmetic or bitwise operator to any values.
func (t *thread) operate(op syntax.Op, a, b register) register {
	if result, ok := onNumbers(op, a, b); ok {
		return result
	}
	if a.isInt() && b.isInt() {
		message := "attempt to divide by zero"
		if op == syntax.Mod {
			message = "attempt to perform 'n%0'"
		}
		panic((&failure{message: message, fault: true}).thrown())
	}
	if result, found := t.metamethod(op, a, b); found {
		return result
	}
	if result, ok := onPointers(op, a, b); ok {
		return result
	}
	panic(operatorFailure(op, a, b).thrown())
}

// onPointers adds bytes to a pointer, subtracts bytes from one, or subtracts two pointers.
func onPointers(op syntax.Op, a, b register) (result register, ok bool) {
	if _, isPointer := b.ref.(Pointer); isPointer && op == syntax.Add {
		a, b = b, a
	}
	p, isPointer := a.ref.(Pointer)
	q, both := b.ref.(Pointer)
	offset, isInt := b.toInt()
	switch {
	case isPointer && both && op == syntax.Sub:
		return intRegister(int64(p - q)), true
	case isPointer && isInt && (op == syntax.Add || op == syntax.Sub):
		return register{ref: Pointer(op.OnInts(int64(p), offset))}, true
	}
	return result, false
}

func operatorFailure(op syntax.Op, a, b register) *failure {
	action, leftIsFine := "perform arithmetic on", isNumber(a.ref)
	if op.IsBitwise() {
		_, leftHasBits := toBits(a)
		if leftIsFine && isNumber(b.ref) {
			f := &failure{message: "number%s has no integer representation", namesOperand: true}
			if leftHasBits {
				f.operand = 1
			}
			return f
		}
		action, leftIsFine = "perform bitwise operation on", leftIsFine || leftHasBits
	}
	if leftIsFine {
		return operandFailure(action, b.ref, 1)
	}
	return operandFailure(action, a.ref, 0)
}

// stringArithmetic returns the metamethod by which strings act as numbers in arithmetic.
func stringArithmetic(op syntax.Op) lua.LGFunction {
	return func(L *lua.LState) int {
		a, b := L.Get(1), L.Get(2)
		if x, y := toNumber(a), toNumber(b); !isNil(x) && !isNil(y) {
			return push(L, threadOf(L).operate(op, unbox(x), unbox(y)).box())
		}
		method := metaField(L, b, events[op])
		if b.Type() == lua.LTString || isNil(method) {
			Errorf(L, "attempt to %s a '%s' with a '%s'", events[op][2:], a.Type(), b.Type())
		}
		return push(L, threadOf(L).apply(method, a, b))
	}
}
