package syntax

import (
	"math"

	"gtr/dsl/number"
)

// OnFloats applies an arithmetic operator. Neg ignores b.
func (op Op) OnFloats(a, b float64) float64 {
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div:
		return a / b
	case FloorDiv:
		return math.Floor(a / b)
	case Mod:
		return number.FloatMod(a, b)
	case Pow:
		return number.Pow(a, b)
	}
	return -a
}

// OnBits applies a bitwise operator. BitNot ignores b.
func (op Op) OnBits(a, b int64) int64 {
	switch op {
	case BitAnd:
		return a & b
	case BitOr:
		return a | b
	case BitXor:
		return a ^ b
	case Shl:
		return number.ShiftLeft(a, b)
	case Shr:
		return number.ShiftRight(a, b)
	}
	return ^a
}
