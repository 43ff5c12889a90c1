package format

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"gtr/dsl/number"
)

// AppendInt appends n as the verb writes it. Every verb takes an integer.
func (v *Verb) AppendInt(dst []byte, n int64) []byte {
	if v.Letter == 'd' && v.Width == 0 && v.Precision < 0 && !v.Plus && !v.Space {
		return strconv.AppendInt(dst, n, 10) // the usual case needs no padding
	}
	var buffer [24]byte
	digits, prefix := buffer[:0], ""
	switch v.Letter {
	case 'd', 'i':
		magnitude := uint64(n)
		if n < 0 {
			magnitude = -magnitude
		}
		digits, prefix = strconv.AppendUint(digits, magnitude, 10), v.sign(n < 0)
	case 'u':
		digits = strconv.AppendUint(digits, uint64(n), 10)
	case 'o':
		digits = strconv.AppendUint(digits, uint64(n), 8)
	case 'x', 'X':
		digits = strconv.AppendUint(digits, uint64(n), 16)
		if v.Alternate && n != 0 {
			prefix = "0x"
		}
	case 'p':
		digits, prefix = strconv.AppendUint(digits, uint64(n), 16), "0x"
	case 'c':
		digits = append(digits, byte(n))
	case 's', 'q':
		if n == math.MinInt64 && v.Letter == 'q' {
			return append(dst, "0x8000000000000000"...) // in decimal it would read back as a float
		}
		return v.AppendText(dst, string(strconv.AppendInt(digits, n, 10)))
	default:
		return v.AppendFloat(dst, float64(n))
	}
	if n == 0 && v.Precision == 0 {
		digits = nil
	}
	zeros := max(v.Precision-len(digits), 0)
	if v.Letter == 'o' && v.Alternate && (n != 0 || digits == nil) {
		zeros = max(zeros, 1)
	}
	return v.appendNumber(dst, prefix, zeros, digits, v.Zero && v.Precision < 0)
}

// AppendFloat appends f as the verb formats it. If the verb takes an integer and f has a fraction,
// f is written as tostring would write it. Lua raises an error in that case.
func (v *Verb) AppendFloat(dst []byte, f float64) []byte {
	if !v.TakesFloat() {
		if v.Letter == 'q' {
			return appendQuotedFloat(dst, f)
		}
		if n, whole := number.FloatToInt(f); whole {
			return v.AppendInt(dst, n)
		}
		return v.AppendText(dst, number.FloatString(f))
	}
	prefix := v.sign(math.Signbit(f))
	f = math.Abs(f)
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return v.appendNumber(dst, prefix, 0, []byte(number.FloatString(f)), false)
	}
	var buffer [64]byte
	digits := v.floatDigits(buffer[:0], f)
	if v.Letter|0x20 == 'a' {
		prefix += "0x"
	}
	if v.Alternate && !slices.Contains(digits, '.') {
		mantissa := bytes.IndexByte(digits, 'p')
		if mantissa < 0 {
			mantissa = bytes.IndexByte(append(digits, 'e'), 'e')
		}
		digits = slices.Insert(digits, mantissa, '.')
	}
	return v.appendNumber(dst, prefix, 0, digits, v.Zero)
}

// floatDigits writes a finite f that is not negative into an empty buffer.
func (v *Verb) floatDigits(buffer []byte, f float64) []byte {
	letter, precision := v.Letter|0x20, v.Precision
	if letter == 'a' {
		return hexDigits(buffer, f, precision)
	}
	if precision < 0 {
		precision = 6
	}
	if letter != 'g' || !v.Alternate {
		return strconv.AppendFloat(buffer, f, letter, precision, 64)
	}
	// %#g keeps its trailing zeros.
	precision = max(precision, 1)
	digits := strconv.AppendFloat(buffer, f, 'e', precision-1, 64)
	exponent, _ := strconv.Atoi(string(digits[bytes.IndexByte(digits, 'e')+1:]))
	if exponent < -4 || exponent >= precision {
		return digits
	}
	return strconv.AppendFloat(buffer, f, 'f', precision-1-exponent, 64)
}

// hexDigits writes f as C's %a does. Unlike strconv, that does not normalise a subnormal number, or
// one that rounds up to 2.
func hexDigits(buffer []byte, f float64, precision int) []byte {
	const fractionDigits, bias = 13, 1023
	mantissa, exponent := math.Float64bits(f)&(1<<52-1), int(math.Float64bits(f)>>52)-bias
	switch {
	case f == 0:
		exponent = 0
	case exponent == -bias:
		exponent++
	default:
		mantissa |= 1 << 52
	}
	if precision < 0 {
		precision = max(fractionDigits-bits.TrailingZeros64(mantissa)/4, 0)
	}
	if dropped := 4 * (fractionDigits - precision); dropped > 0 {
		mantissa += 1<<(dropped-1) - 1 + mantissa>>dropped&1 // to nearest, ties to even
	}
	digits := fmt.Sprintf("%014x%0*d", mantissa, precision, 0)
	if buffer = append(buffer, digits[0]); precision > 0 {
		buffer = append(append(buffer, '.'), digits[1:1+precision]...)
	}
	return fmt.Appendf(buffer, "p%+d", exponent)
}

func appendQuotedFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "(0/0)"...)
	case math.IsInf(f, 1):
		return append(dst, "1e9999"...)
	case math.IsInf(f, -1):
		return append(dst, "-1e9999"...)
	}
	return (&Verb{Letter: 'a', Precision: -1}).AppendFloat(dst, f)
}

// AppendString appends s as a Lua literal for %q, and else as %s writes it.
func (v *Verb) AppendString(dst []byte, s string) []byte {
	if v.Letter != 'q' {
		return v.AppendText(dst, s)
	}
	dst = append(dst, '"')
	for i, c := range []byte(s) {
		switch {
		case c == '"', c == '\\', c == '\n':
			dst = append(dst, '\\', c)
		case c < ' ', c == 0x7f:
			escape := Verb{Letter: 'd', Precision: -1}
			if i+1 < len(s) && s[i+1] >= '0' && s[i+1] <= '9' {
				escape.Precision = 3
			}
			dst = escape.AppendInt(append(dst, '\\'), int64(c))
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// AppendText appends plain text such as "nil", padded to the verb's width. It never adds quotes.
func (v *Verb) AppendText(dst []byte, text string) []byte {
	if v.Letter == 's' && v.Precision >= 0 {
		text = text[:min(len(text), v.Precision)]
	}
	if v.Left {
		return repeat(append(dst, text...), ' ', v.Width-len(text))
	}
	return append(repeat(dst, ' ', v.Width-len(text)), text...)
}

func (v *Verb) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case v.Plus:
		return "+"
	case v.Space:
		return " "
	}
	return ""
}

func (v *Verb) appendNumber(dst []byte, prefix string, zeros int, digits []byte, padWithZeros bool) []byte {
	start := len(dst)
	padding := max(v.Width-len(prefix)-zeros-len(digits), 0)
	switch {
	case v.Left:
	case padWithZeros:
		zeros += padding
	default:
		dst = repeat(dst, ' ', padding)
	}
	dst = append(repeat(append(dst, prefix...), '0', zeros), digits...)
	if v.Letter < 'a' {
		for i, c := range dst[start:] {
			if c >= 'a' {
				dst[start+i] = c &^ 0x20
			}
		}
	}
	return repeat(dst, ' ', start+v.Width-len(dst))
}

func repeat(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}
