package number_test

import (
	"math"
	"strconv"
	"testing"

	"gtr/dsl/number"
)

func TestIntegerOperators(t *testing.T) {
	for _, c := range []struct{ a, b, quotient, remainder, left, right int64 }{
		{7, 2, 3, 1, 28, 1},
		{-7, 2, -4, 1, -28, 1<<62 - 2},
		{7, -2, -4, -1, 1, 28},
		{-8, -2, 4, 0, 1<<62 - 2, -32},
		{-1, 64, -1, 63, 0, 0},
		{math.MinInt64, -1, math.MinInt64, 0, 1 << 62, 0},
		{1, math.MinInt64, -1, math.MinInt64 + 1, 0, 0},
	} {
		got := [...]int64{number.FloorDiv(c.a, c.b), number.Mod(c.a, c.b), number.ShiftLeft(c.a, c.b), number.ShiftRight(c.a, c.b)}
		if want := [...]int64{c.quotient, c.remainder, c.left, c.right}; got != want {
			t.Errorf("// %% << >> of %d and %d give %v, want %v", c.a, c.b, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	whole := func(n int64) number.Numeral { return number.Numeral{Int: n} }
	float := func(f float64) number.Numeral { return number.Numeral{IsFloat: true, Float: f} }
	for text, want := range map[string]number.Numeral{
		"010": whole(10), " -0x10\n": whole(-16), "+1": whole(1), "0xffffffffffffffff": whole(-1), "0x10000000000000001": whole(1),
		"-9223372036854775808": whole(math.MinInt64), "9223372036854775808": float(1 << 63),
		"1e2": float(100), ".5": float(0.5), "5.": float(5), "0x.8": float(0.5), "0x1P-1": float(0.5), "1e999": float(math.Inf(1)),
	} {
		if got, ok := number.Parse(text); !ok || got != want {
			t.Errorf("%q is %+v, %t; want %+v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", " ", ".", "0x", "1e", "1 2", "--1", "inf", "nan", "1_0", "0b1", "1f", "1\x00"} {
		if got, ok := number.Parse(text); ok {
			t.Errorf("%q is taken for %+v", text, got)
		}
	}
}

func TestFloatString(t *testing.T) {
	for f, want := range map[float64]string{
		3: "3.0", 1e15: "1e+15", math.Copysign(0, -1): "-0.0", 1 << 63: "9.2233720368548e+18", 0.1: "0.1", -1e-5: "-1e-05",
		1.000000000000001: "1.0", math.Inf(-1): "-inf",
	} {
		if got := number.FloatString(f); got != want {
			t.Errorf("%v is written %s, want %s", f, got, want)
		}
	}
}

func TestPowersOfTenAreTheirNumerals(t *testing.T) {
	for exponent := -323; exponent <= 308; exponent++ {
		want, _ := strconv.ParseFloat("1e"+strconv.Itoa(exponent), 64)
		if got := number.Pow(10, float64(exponent)); got != want {
			t.Errorf("10^%d is %v", exponent, got)
		}
	}
}
