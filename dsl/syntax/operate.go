package syntax

import (
	"math"

	"gtr/dsl/number"
)

// This file defines the operators on numbers, for host code and for constants in probes.

// IsArithmetic reports whether the operator is one that OnFloats applies.
func (op Op) IsArithmetic() bool { return op >= Add && op <= Pow || op == Neg }

// IsBitwise reports whether the operator takes only integers.
func (op Op) IsBitwise() bool { return op >= BitOr && op <= Shr || op == BitNot }

// KeepsInts reports whether an arithmetic or bitwise operator gives an integer for integers.
func (op Op) KeepsInts() bool { return op != Div && op != Pow }

// Divides reports whether the operator is an error if its right operand is the integer 0.
func (op Op) Divides() bool { return op == FloorDiv || op == Mod }

// OnFloats applies an arithmetic operator. Neg ignores b.
func (op Op) OnFloats(a, b float64) float64 {
	if op == Add { // The commonest operator comes first, in a function that is short enough to be inlined.
		return a + b
	}
	return op.otherOnFloats(a, b)
}

func (op Op) otherOnFloats(a, b float64) float64 {
	switch op {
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

// OnInts applies an operator that KeepsInts. The result wraps around. A unary operator ignores b.
func (op Op) OnInts(a, b int64) int64 {
	if op == Add { // See OnFloats.
		return a + b
	}
	return op.otherOnInts(a, b)
}

func (op Op) otherOnInts(a, b int64) int64 {
	switch op {
	case Sub:
		return a - b
	case Mul:
		return a * b
	case FloorDiv:
		return number.FloorDiv(a, b)
	case Mod:
		return number.Mod(a, b)
	case Neg:
		return -a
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
