package symname

import (
	"slices"
	"testing"
)

func TestOnlyOverloadsShowParameters(t *testing.T) {
	_, shown := Distinguish([]string{"_Z1fi", "main", "_ZN1AC1Ei", "_Z1fc", "_ZN1AC2Ei"}, false)
	if want := []string{"f(int)", "main", "A::A", "f(char)", "A::A"}; !slices.Equal(shown, want) {
		t.Errorf("got %q", shown)
	}
}

func TestPatterns(t *testing.T) {
	const price, template = "_ZN4shop5priceEPKci", "_ZN4shop5twiceIlEET_S1_"
	for _, c := range []struct {
		pattern, symbol string
		matches         bool
	}{
		{"f", "f.isra.0.cold", true},
		{"f", "f.g", false},
		{"f.cold", "f", false},
		{"main.f", "main.f.func1", false},
		{"shop::price", price, true},
		{"price", price, false},
		{"*::pri?e", price, true},
		{"shop::price(char const *, int)", price, true},
		{"shop::price(char const*)", price, false},
		{"shop::price(*)", price, true},
		{"sh*", price, true},
		{"shop::pr*", price, true},
		{"s*", "_ZNSo5flushEv", true},
		{"oper*", "_Znwm", true},
		{"non-virtual*", "_ZThn8_N4shop5priceEv", true},
		{"hid*", "_ZN12_GLOBAL__N_16hiddenEi", true},
		{"_ZN4shop*", price, true},
		{"shop::twice", template, true},
		{"shop::twice<long>", template, true},
		{"shop::twice<int>", template, false},
		{"shop::twice<long>(long)", template, true},
		{"hidden", "_ZN12_GLOBAL__N_16hiddenEi", true},
		{"operator new", "_Znwm", true},
		{"std::ostream::flush", "_ZNSo5flushEv", true},
		{"names::shop::Cart::add", "_ZN5names4shop4Cart3add17h0123456789abcdefE", true},
		{"main.(*T).f", "main.(*T).f", true},
		{"main.(*T).f", "main.(*AT).f", false},
		{"main.(*T*).f", "main.(*Tree).f", true},
		{"main.(*List).Add", "main.(*List[go.shape.int]).Add", true},
		{"main.List.Len", "main.List[go.shape.int].Len", true},
		{"main.Map.func1", "main.Map[go.shape.int].func1", true},
	} {
		if got := NewPattern(c.pattern).Matches(c.symbol); got != c.matches {
			t.Errorf("%q matches %q: %v", c.pattern, c.symbol, got)
		}
	}
}
