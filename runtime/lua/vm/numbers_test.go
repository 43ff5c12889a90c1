package vm_test

import (
	"math"
	"math/big"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"pgregory.net/rapid"

	"gtr/runtime/lua/vm"
)

func TestIntegersAreExact(t *testing.T) {
	m := newMachine(t, vm.Options{})
	for source, want := range map[string]string{
		"9007199254740992 + 1, -9007199254740992 - 1":                     "9007199254740993\t-9007199254740993",
		"3037000499 * 3037000499, 3 ^ 39":                                 "9223372030926249001\t4052555153018976267",
		"9007199254740993 - 2 == 9007199254740991":                        "true",
		"9007199254740993 > 9007199254740992, math.maxinteger < 2 ^ 63":   "true\ttrue",
		"({[1 << 60] = 'found'})[2 ^ 60], ({[1 << 60] = 1})[1 << 60 | 1]": "found\tnil",
		"type(1 << 60), math.type(1 << 60), getmetatable(1 << 60)":        "number\tinteger\tnil",
		"('%d %u %x %s'):format(-1 << 60, -1, -1 << 60, 1 << 60)":         "-1152921504606846976 18446744073709551615 f000000000000000 1152921504606846976",
		"math.maxinteger .. '', tonumber('9223372036854775807') - 1":      "9223372036854775807\t9223372036854775806",
		"math.floor(9007199254740993), 18014398509481986 / 2":             "9007199254740993\t9007199254740993",

		// Unlike Lua.
		"3.0, 6 / 2, 1e15, math.type(3.0), -0.0, 1 / (0 * -1)":                "3\t3\t1000000000000000\tinteger\t0\tinf",
		"math.maxinteger + 1, math.mininteger - 1, math.abs(math.mininteger)": "9.2233720368548e+18\t-9.2233720368548e+18\t9.2233720368548e+18",
		"1.5 // 0, 0 / 0": "inf\tnan",
	} {
		m.expect("print("+source+")", want)
	}
}

func TestArithmeticIsExactOrAFloatOnTheHostAndWrapsInProbes(t *testing.T) {
	m := newMachine(t, vm.Options{})
	operands := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.SampledFrom([]int64{0, 1 << 31, 1 << 53, -1 << 53, 1 << 62, math.MinInt64}).Draw(t, "edge") +
			rapid.OneOf(rapid.Int64Range(-3, 3), rapid.Int64()).Draw(t, "offset")
	})
	for op, exact := range map[string]func(z, a, b *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul} {
		function := m.mustRun("return function(a, b) return a " + op + " b end")[0]
		rapid.Check(t, func(t *rapid.T) {
			a, b := operands.Draw(t, "a"), operands.Draw(t, "b")
			want := exact(new(big.Int), big.NewInt(a), big.NewInt(b))
			results, err := m.Call(function, vm.Int(a), vm.Int(b))
			if err != nil {
				t.Fatal(err)
			}
			near, _ := want.Float64()
			n, whole := vm.ToInt(results[0])
			f, _ := vm.ToFloat(results[0])
			if whole != want.IsInt64() || whole && n != want.Int64() || math.Abs(f-near) > math.Abs(near)*1e-15 {
				t.Errorf("%d %s %d gives %v, want %v", a, op, b, results[0], want)
			}
			wrapped := int64(want.And(want, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
			if results, err = m.CallProbe(function, vm.Int(a), vm.Int(b)); err != nil || results[0] != vm.Int(wrapped) {
				t.Errorf("in a probe, %d %s %d gives %v, %v; want %d", a, op, b, results, err, wrapped)
			}
		})
	}
}

func TestPointers(t *testing.T) {
	m := newMachine(t, vm.Options{})
	for name, value := range map[string]lua.LValue{"high": vm.Pointer(0xffff888000001000), "same": vm.Pointer(0xffff888000001000), "low": vm.Pointer(16)} {
		m.L.SetGlobal(name, value)
	}
	m.expect(`print(high, "at " .. low, ("%x %p %s"):format(high, low, low))`, "0xffff888000001000\tat 0x10\tffff888000001000 0x10 0x10")
	m.expect("print(high == same, low < high, low == 16, ({[high] = 1})[same])", "true\ttrue\tfalse\t1")
	m.expect("print(low + 8, high - same, high & 0xffff, tonumber(low))", "0x18\t0\t4096\t16")
	m.expectError("print(high.field)", "attempt to index a pointer value (global 'high')")
	m.expectError("print(high * 2)", "attempt to perform arithmetic on a pointer value")
}
