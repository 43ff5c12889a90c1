package number

import "math"

// Pow returns a ^ b. With a whole exponent the result is correctly rounded, as that of C's pow
// nearly always is. math.Pow rounds at each step, so that its 10^-5 is not 1e-5.
func Pow(a, b float64) float64 {
	// The fraction is at least a half, so up to this power neither half of a wide underflows.
	const largest = 900
	switch {
	case b == 2:
		return a * a
	case b != math.Trunc(b) || math.Abs(b) > largest || a == 0 || math.IsInf(a, 0) || math.IsNaN(a):
		return math.Pow(a, b)
	}
	fraction, exponent := math.Frexp(a)
	result, square := wide{high: 1}, wide{high: fraction}
	for n := int(math.Abs(b)); n > 0; n >>= 1 {
		if n&1 != 0 {
			result = result.times(square)
		}
		square = square.times(square)
	}
	if b < 0 {
		// One step of Newton's method makes the reciprocal as exact as the power.
		guess := 1 / result.high
		result.high = guess + guess*(math.FMA(-guess, result.high, 1)-guess*result.low)
	}
	return math.Ldexp(result.high, exponent*int(b))
}

// A wide is a number with twice a float's precision: high is the nearest float, and low the rest.
type wide struct{ high, low float64 }

func (a wide) times(b wide) wide {
	// The conversion keeps the compiler from fusing the product into the sums below.
	product := float64(a.high * b.high)
	rest := math.FMA(a.high, b.high, -product) + (a.high*b.low + a.low*b.high)
	high := product + rest
	return wide{high, rest - (high - product)}
}
