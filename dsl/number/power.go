package number

import (
	"math"
	"math/big"
)

// Pow returns a ^ b. With a whole exponent the result is correctly rounded, as that of C's pow
// nearly always is. math.Pow rounds at each step, so that its 10^-5 is not 1e-5.
func Pow(a, b float64) float64 {
	const precision, largest = 160, 2048
	switch {
	case b == 2:
		return a * a
	case b != math.Trunc(b) || math.Abs(b) > largest || a == 0 || math.IsInf(a, 0) || math.IsNaN(a):
		return math.Pow(a, b)
	}
	one := new(big.Float).SetPrec(precision).SetInt64(1)
	result, square := new(big.Float).Copy(one), new(big.Float).SetPrec(precision).SetFloat64(a)
	for n := int(math.Abs(b)); n > 0; n >>= 1 {
		if n&1 != 0 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	if b < 0 {
		result.Quo(one, result)
	}
	f, _ := result.Float64()
	return f
}
