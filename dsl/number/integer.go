// Package number implements Lua's rules for numbers: integer arithmetic, the syntax of numerals,
// and how numbers are printed. The parser, the compiler's constant folding and host code all use
// it, so that they agree. It imports nothing of gtr.
package number

import (
	"cmp"
	"math"
)

// FloorDiv returns a // b. b must not be 0.
func FloorDiv(a, b int64) int64 {
	quotient := a / b
	if a%b != 0 && (a < 0) != (b < 0) {
		quotient--
	}
	return quotient
}

// Mod returns a % b, which has the sign of b. b must not be 0.
func Mod(a, b int64) int64 {
	remainder := a % b
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
	}
	return remainder
}

// FloatMod returns a % b for floats.
func FloatMod(a, b float64) float64 {
	remainder := Remainder(a, b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
	}
	return remainder
}

// Remainder is C's fmod. math.Mod works bit by bit, so it is left only the huge quotients.
func Remainder(a, b float64) float64 {
	x, y := math.Abs(a), math.Abs(b)
	switch quotient := math.Floor(x / y); {
	case x < y:
		return a
	case quotient < 1<<52:
		// The division may have been rounded up to the next whole number.
		remainder := math.FMA(-quotient, y, x)
		if remainder < 0 {
			remainder = math.FMA(1-quotient, y, x)
		}
		return math.Copysign(remainder, a)
	case y == 0 || math.IsInf(x, 0):
		return a * b / (a * b) // this is the processor's NaN, whose sign C's has too
	}
	return math.Mod(a, b)
}

// CompareMixed compares an integer with a float exactly, as cmp.Compare would. f must not be NaN.
func CompareMixed(n int64, f float64) int {
	// Converting n may round it, but never past a float.
	if order := cmp.Compare(float64(n), f); order != 0 {
		return order
	}
	if whole, ok := FloatToInt(f); ok {
		return cmp.Compare(n, whole)
	}
	return -1
}

// ShiftLeft returns a << n. A negative n shifts right.
func ShiftLeft(a, n int64) int64 {
	if n < 0 {
		return int64(uint64(a) >> uint64(-n))
	}
	return a << n
}

// ShiftRight returns a >> n, filling with zeros. A negative n shifts left.
func ShiftRight(a, n int64) int64 {
	if n < 0 {
		return a << uint64(-n)
	}
	return int64(uint64(a) >> n)
}

// FloatToInt returns the integer that equals f, if there is one.
func FloatToInt(f float64) (int64, bool) {
	if f >= math.MinInt64 && f < -math.MinInt64 && float64(int64(f)) == f {
		return int64(f), true
	}
	return 0, false
}
