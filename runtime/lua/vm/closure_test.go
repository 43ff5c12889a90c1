package vm_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

func (m machine) function(source string) *lua.LFunction {
	m.t.Helper()
	return m.mustRun(source)[0].(*lua.LFunction)
}

func TestClosureHasPresentValues(t *testing.T) {
	for source, want := range map[string]string{
		`local fixed, changed, unused = 1, 2, 3
		 function probe() return fixed, function() return changed, limit, missing end end
		 changed, limit = 1 << 60, "ten"
		 return probe`: "map[changed:1152921504606846976 fixed:1] map[limit:ten]",
		`limit = 1 _ENV = setmetatable({own = 2}, {__index = _ENV}) return function() return limit, own end`: "map[] map[limit:1 own:2]",
		`local made = {} for i = 1, 2 do made[i] = function() return i end end return made[1]`:               "map[i:1] map[]",
	} {
		closure, ok := vm.ClosureOf(newMachine(t, vm.Options{}).function(source))
		captures := map[string]lua.LValue{}
		for variable, value := range closure.Captures {
			captures[variable.Name] = value
		}
		if got := fmt.Sprint(captures, closure.Globals); !ok || got != want {
			t.Errorf("%s\ngives %s, want %s", source, got, want)
		}
	}
}

func TestGoFunctionsHaveANameAndNoClosure(t *testing.T) {
	m := newMachine(t, vm.Options{})
	clock := m.function("alias = os.clock return alias")
	if name, _ := m.BuiltinName(clock); name != "os.clock" {
		t.Errorf("the name is %q", name)
	}
	if _, ok := vm.ClosureOf(clock); ok {
		t.Error("os.clock has a closure")
	}
}

func TestWatchCapturesWarnsOnceAVariable(t *testing.T) {
	m := newMachine(t, vm.Options{})
	var warnings []string
	m.define("probe", func(L *lua.LState) {
		m.WatchCaptures(vm.CheckFunction(L, 1), func(name string, at diag.Span) { warnings = append(warnings, name+" "+at.String()) })
	})
	m.expect(`local limit, other = 1, 1
local function make() local own return function() return own end, function() own = 1 end end
local watched, _ = make()
local _, assignAnother = make()
probe(watched) probe(function() return limit, mode end) probe(function() return limit end)
assignAnother() other = limit + 1
limit = nil
mode = "a"
probe(function() return limit, mode end)
limit, mode = 5, "b"
print(limit, other, mode)`, "5\t2\tb")
	if want := []string{"limit test.lua:7:1", "mode test.lua:8:1"}; !slices.Equal(warnings, want) {
		t.Errorf("got %q, want %q", warnings, want)
	}
}

func TestCallSite(t *testing.T) {
	m := newMachine(t, vm.Options{})
	got := map[string]string{}
	m.define("f", func(L *lua.LState) {
		site := vm.CallSite(L)
		got[site.At.Text()] = site.Variable + "|" + site.Arg(2).Text()
	})
	m.mustRun(`local a, b = f(1, "x"), f(2)
		local t = {field = f(3), method = f}
		t.key, global = f(4), f(5)
		t:method(6)
		local c = pcall(f, 7)
		setmetatable(t, {__index = f, __newindex = f})
		t[8] = t.nine
		return f(10, 11)`)
	want := map[string]string{
		`f(1, "x")`: `a|"x"`, "f(2)": "b|f(2)", "f(3)": "field|f(3)", "f(4)": "key|f(4)", "f(5)": "global|f(5)",
		"t:method(6)": "|6", "pcall(f, 7)": "|pcall(f, 7)", "t[8]": "|t[8]", "t.nine": "|t.nine", "f(10, 11)": "|11",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestProbeMode(t *testing.T) {
	m := newMachine(t, vm.Options{})
	m.define("unreadable", func(L *lua.LState) { vm.RaiseFault(L, "bad address") })
	for body, want := range map[string]string{
		"return math.maxinteger + 1, math.abs(math.mininteger), math.mininteger // -1": "[-9223372036854775808 -9223372036854775808 -9223372036854775808]",
		"return 1 // zero":          "test.lua:1:37: fault: attempt to divide by zero",
		"return 1 % zero":           "test.lua:1:37: fault: attempt to perform 'n%0'",
		"return none.x":             "test.lua:1:35: fault: attempt to index a nil value (local 'none')",
		"assert(none)":              "test.lua:1:28: fault: assertion failed!",
		"error('given up')":         "test.lua:1:28: fault: given up",
		"for _ = 1, 2, zero do end": "test.lua:1:28: fault: 'for' step is zero",
		"return try(error()), try(assert(none, 'x'))": "[nil nil]",
		"unreadable()":                       "test.lua:1:28: fault: bad address",
		"return try(1 // zero), try(7 // 2)": "[nil 3]",
		"return try(none.x) or try(unreadable()) or try(('i4'):unpack('a')) or 'none'": "[none]",
		"for _ = 1, 3 do zero = zero + (try(6 // zero) or 1) end return zero":          "[7]",
	} {
		results, err := m.CallProbe(m.function("return function(zero,none) "+body+" end"), vm.Int(0))
		got := fmt.Sprint(results)
		if fault, ok := errors.AsType[*vm.Fault](err); ok {
			got = fault.Error()
		}
		if got != want {
			t.Errorf("%s\ngives %s (%v), want %s", body, got, err, want)
		}
	}
	if _, err := m.CallProbe(m.function("return function() return try({} + 1) end")); !errors.As(err, new(*diag.Error)) {
		t.Errorf("a type error is no fault, but try gives %v", err)
	}
	m.expectError("try(1)", "attempt to call a nil value (global 'try')")
}

func TestFreezeKeepsCapturesAsTheyStood(t *testing.T) {
	m := newMachine(t, vm.Options{})
	live := m.function(`
		local limit, names = 1, setmetatable({"a"}, {__index = {"", "inherited"}})
		names.self, mode = names, "old"
		local function helper() return limit end
		function change() limit, names[1], mode = 2, "b", "new" end
		return function() return helper(), names.self[1], names[2], mode end`)
	frozen := vm.Freeze(live)
	m.mustRun("change()")
	for function, want := range map[*lua.LFunction]string{frozen: "[1 a inherited old]", live: "[2 b inherited new]"} {
		if results, err := m.CallProbe(function); fmt.Sprint(results) != want {
			t.Errorf("got %v, %v; want %s", results, err, want)
		}
	}
}

func TestAFrozenFunctionHasNoWholeFloats(t *testing.T) {
	m := newMachine(t, vm.Options{})
	live := m.function(`local unit = {1e3} return function(n) return n // 1e6 .. " " .. n // unit[1] .. " " .. 2 ^ 4 end`)
	for function, want := range map[*lua.LFunction]string{vm.Freeze(live): "[3 3000 16]", live: "[3.0 3000.0 16.0]"} {
		if results, err := m.CallProbe(function, vm.Float(3e6)); fmt.Sprint(results) != want {
			t.Errorf("got %v, %v; want %s", results, err, want)
		}
	}
}
