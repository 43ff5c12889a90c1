package value

import (
	"cmp"
	"math"
	"testing"

	"gtr/compiler/capture"
)

func TestPrefixAgreesWithCompare(t *testing.T) {
	values := []capture.Value{nil, capture.Bool(false), capture.Bool(true), &capture.Table{}, capture.Packed{Data: "a"}}
	for _, n := range []int64{math.MinInt64, -1 << 53, -2, -1, 0, 1, 2, 1 << 53, 1<<53 + 1, math.MaxInt64} {
		values = append(values, capture.Int(n), capture.Float(float64(n)/3), capture.Pointer(n))
	}
	for _, f := range []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), math.Inf(1)} {
		values = append(values, capture.Float(f))
	}
	for _, s := range []string{"", "\x00", "a", "ab", "b", "12345678", "123456789", "\xff"} {
		values = append(values, capture.String(s))
	}
	decided := 0
	for _, a := range values {
		for _, b := range values {
			if order := cmp.Compare(Prefix(a), Prefix(b)); order != 0 {
				if decided++; order != cmp.Compare(Compare(a, b), 0) {
					t.Errorf("the prefixes of %#v and %#v are in the wrong order", a, b)
				}
			}
		}
	}
	if all := len(values) * len(values); decided < all*9/10 {
		t.Errorf("prefixes decide only %d of %d pairs", decided, all)
	}
}
