// Package number implements Lua's rules for numbers: integer arithmetic, the syntax of numerals,
// and how numbers are printed. The parser, the compiler's constant folding and host code all use
// it, so that they agree. It imports nothing of gtr.
package number

import "math"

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
	remainder := math.Mod(a, b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
	}
	return remainder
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
