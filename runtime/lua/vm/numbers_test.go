package vm_test

import (
	"os"
	"path/filepath"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"pgregory.net/rapid"

	"gtr/runtime/lua/vm"
)

// An operator may be folded, take a constant, take two variables, or run as a metamethod of strings.
// Each way must give what lua5.4 gives.
func TestOperatorsAgreeWithLua(t *testing.T) {
	const source = `
		local operands = {"0", "1", "-1", "3", "-7", "64", "0.0", "-0.0", "2.0", "0.5", "-5.25", "1e15", "1e308", "1e999",
			"0x7fffffffffffffff", "0x8000000000000000", "0x20000000000001", "0x1p53", "0x1p63", "-0x1p63"}
		local forms = {"return (%s) OP (%s)", "local a = %s return a OP (%s)", "local a, b = %s, %s return a OP b", "return '%s' OP (%s)"}
		for op in ("+ - * / // % ^ & | ~ << >> < <= > >= == ~= .."):gmatch("%S+") do
			for _, a in ipairs(operands) do
				for _, b in ipairs(operands) do
					local line = {a, op, b}
					-- Lua 5.4.4 compiles x - 0 as x + 0, which is wrong for -0.0.
					if table.concat(line) == "-0.0-0" then b = "0.0" end
					for _, form in ipairs(forms) do
						local ok, result = pcall(load((form:format(a, b):gsub("OP", {OP = op}))))
						line[#line + 1] = not ok and "error" or result ~= result and "nan" or tostring(result)
					end
					print(table.concat(line, " "))
				end
			end
		end`
	path := filepath.Join(t.TempDir(), "operators.lua")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	compareWithLua(t, path)
}

// The model is a Go map. The keys are chosen to cross between a table's array part and its hash part.
func TestATableHoldsWhatWasStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, model := vm.NewTable(0, 0), map[int64]lua.LValue{}
		for step := range rapid.IntRange(1, 30).Draw(t, "runs") {
			key, stride := rapid.Int64Range(-5, 1500).Draw(t, "start"), rapid.SampledFrom([]int64{1, -1, 2, 17, -17}).Draw(t, "stride")
			deletes := rapid.Bool().Draw(t, "deletes")
			for range rapid.IntRange(1, 700).Draw(t, "count") {
				if key += stride; deletes {
					vm.RawSet(table, vm.Float(float64(key)), lua.LNil)
					delete(model, key)
				} else {
					model[key] = vm.Int(int64(step))
					vm.RawSet(table, vm.Int(key), model[key])
				}
			}
			if n := vm.Length(table); n > 0 && model[n] == nil || model[n+1] != nil {
				t.Fatalf("the length %d is not a border", n)
			}
		}
		for key, value := range vm.Each(table) {
			n, _ := vm.ToInt(key)
			if model[n] != value || vm.RawGet(table, key) != value {
				t.Fatalf("key %v has %v, want %v", key, value, model[n])
			}
			delete(model, n)
		}
		if len(model) > 0 {
			t.Fatalf("the walk missed %d keys", len(model))
		}
	})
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
