package format_test

import (
	"math"
	"strings"
	"testing"

	"gtr/dsl/format"
)

// check formats one value, and compares the result with what C's printf or Lua's %q writes.
func check[T int64 | float64 | string](t *testing.T, appendValue func(*format.Verb, []byte, T) []byte, value T, wants map[string]string) {
	t.Helper()
	for text, want := range wants {
		f, err := format.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(appendValue(&f.Verbs[0], []byte(f.Verbs[0].Before), value)) + f.Tail; got != want {
			t.Errorf("%s of %v gives %q, want %q", text, value, got, want)
		}
	}
}

func TestIntegers(t *testing.T) {
	check(t, (*format.Verb).AppendInt, 42, map[string]string{
		"a%%%5d%%z": "a%   42%z", "%-5d|": "42   |", "%+05d": "+0042", "% i": " 42", "%06.3d": "   042",
		"x%#06X": "x0X002A", "%#o": "052", "%c": "*", "%.1f": "42.0", "%4s": "  42",
	})
	check(t, (*format.Verb).AppendInt, -1, map[string]string{"%u": "18446744073709551615", "%x": "ffffffffffffffff", "%04d": "-001"})
	check(t, (*format.Verb).AppendInt, 0, map[string]string{"%.0d": "", "%#x": "0", "%#.0o": "0"})
	check(t, (*format.Verb).AppendInt, math.MinInt64, map[string]string{"%d": "-9223372036854775808", "%q": "0x8000000000000000"})
}

func TestFloats(t *testing.T) {
	check(t, (*format.Verb).AppendFloat, -1234.5, map[string]string{
		"%f": "-1234.500000", "%010.1f": "-0001234.5", "%.2E": "-1.23E+03", "%g": "-1234.5", "%.2g": "-1.2e+03",
		"%#.8g": "-1234.5000", "%#.0f": "-1234.", "%a": "-0x1.34ap+10", "%.1a": "-0x1.3p+10", "%s": "-1234.5",
	})
	check(t, (*format.Verb).AppendFloat, 1.5, map[string]string{"%.0a": "0x2p+0", "%q": "0x1.8p+0"})
	check(t, (*format.Verb).AppendFloat, 5e-324, map[string]string{"%a": "0x0.0000000000001p-1022"})
	check(t, (*format.Verb).AppendFloat, math.Inf(1), map[string]string{"%05f": "  inf", "%+G": "+INF", "%q": "1e9999"})
}

func TestStrings(t *testing.T) {
	check(t, (*format.Verb).AppendString, "abc", map[string]string{"%5s": "  abc", "%-4.2s|": "ab  |"})
	check(t, (*format.Verb).AppendString, "\"\n\x001\r", map[string]string{"%q": "\"\\\"\\\n\\0001\\13\""})
}

func TestBadFormats(t *testing.T) {
	for text, want := range map[string]string{
		"50%": "invalid conversion '%'", "%y": "invalid conversion '%y'", "%lld": "take all 64 bits", "%5q": "cannot have modifiers",
		"%100d": "specification: '%100d'", "%05s": "specification", "%.1c": "specification", "%+u": "specification", "%5": "invalid conversion",
	} {
		if _, err := format.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
