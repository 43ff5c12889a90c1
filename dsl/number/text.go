package number

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Numeral is the value of a number's text.
type Numeral struct {
	IsFloat bool
	Int     int64
	Float   float64
}

// Space holds the characters that may come before and after a numeral.
const Space = " \t\n\v\f\r"

// Parse reads a number as tonumber does. A hexadecimal integer wraps, and a
// decimal one past 64 bits is a float.
func Parse(text string) (Numeral, bool) {
	text = strings.Trim(text, Space)
	digits, negative := cutSign(text)
	// strconv builds an error for each text that it refuses, which costs more than the parsing.
	if digits == "" || digits[0] != '.' && (digits[0] < '0' || digits[0] > '9') {
		return Numeral{}, false
	}
	hex := len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x'
	if hex {
		if n, ok := parseDigits(digits[2:], 16, negative); ok {
			return Numeral{Int: n}, true
		}
		if !strings.ContainsAny(digits, "pP") {
			text += "p0"
		}
	} else if !strings.Contains(digits, ".") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Numeral{Int: n}, true
		}
	}
	// Go also reads 1_000.
	if strings.Contains(text, "_") {
		return Numeral{}, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return Numeral{}, false
	}
	return Numeral{IsFloat: true, Float: f}, true
}

// ParseBase reads an integer in a base from 2 to 36. It wraps.
func ParseBase(text string, base int) (int64, bool) {
	digits, negative := cutSign(strings.Trim(text, Space))
	return parseDigits(digits, base, negative)
}

func cutSign(text string) (rest string, negative bool) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return rest, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func parseDigits(digits string, base int, negative bool) (int64, bool) {
	var n int64
	for _, c := range []byte(digits) {
		digit := base
		if c >= '0' && c <= '9' {
			digit = int(c - '0')
		} else if lower := c | 0x20; lower >= 'a' && lower <= 'z' {
			digit = int(lower-'a') + 10
		}
		if digit >= base {
			return 0, false
		}
		n = n*int64(base) + int64(digit)
	}
	if negative {
		n = -n
	}
	return n, digits != ""
}

// AppendPlain appends f as gtr's results show it: as an integer if it equals one.
func AppendPlain(dst []byte, f float64) []byte {
	if n, ok := FloatToInt(f); ok {
		return strconv.AppendInt(dst, n, 10)
	}
	if math.IsNaN(f) {
		f = math.Abs(f)
	}
	return AppendFloat(dst, f)
}

// AppendFloat appends f as tostring writes it.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f) && math.Signbit(f):
		return append(dst, "-nan"...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'g', 14, 64)
	if !slices.Contains(dst[start:], '.') && !slices.Contains(dst[start:], 'e') {
		dst = append(dst, ".0"...)
	}
	return dst
}

// FloatString returns f as tostring writes it.
func FloatString(f float64) string {
	var buffer [32]byte
	return string(AppendFloat(buffer[:0], f))
}
