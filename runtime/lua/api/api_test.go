package api

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/runtime/cli/option"
	"gtr/runtime/cli/output"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/lua/vm"
	"gtr/runtime/session"
	"gtr/runtime/session/live"
	"gtr/runtime/sink/text"
)

func newTracer(t *testing.T) *Tracer {
	t.Helper()
	k, err := kernel.Open(kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	log, results := output.Discard(), output.NewStream(io.Discard, nil)
	source := live.New(live.Config{Kernel: k, Log: log})
	printer := text.NewPrinter(results, log, text.Tables{Codec: source.Codec})
	return Open(Config{
		VM: vm.New(vm.Options{}), Session: session.New(session.Config{Source: source}), Backend: Live(source), Options: &option.Set{},
		Kernel: k, Store: source.Store, Log: log, Output: Output{Results: results, Text: printer},
	})
}

func (t *Tracer) evaluate(test *testing.T, source string) lua.LValue {
	test.Helper()
	chunk, err := t.vm.Load(diag.NewFile("test.lua", source))
	if err != nil {
		test.Fatal(err)
	}
	results, err := t.vm.Call(chunk)
	if err != nil {
		test.Fatal(err)
	}
	return results[0]
}

func TestEveryBuiltinIsCapturedByItsName(t *testing.T) {
	tracer := newTracer(t)
	for _, b := range builtin.All() {
		if got := tracer.freeze(tracer.evaluate(t, "local alias = "+b.Name+" return alias")); got != capture.Builtin(b.Name) {
			t.Errorf("%s is captured as %#v", b.Name, got)
		}
	}
}

func TestCaptureCopiesAndKeepsIdentities(t *testing.T) {
	tracer := newTracer(t)
	function := tracer.evaluate(t, `
		local ring, calls, wide = setmetatable({ 10, 20 }, { __index = {} }), count(), 0xffffffff81000001
		ring.next, RING = ring, ring
		local function again() return again, ring, calls, wide, RING, io.stdout, UNSET end
		return again`)
	probe := Capture(tracer.vm, function.(*lua.LFunction), nil)
	tracer.evaluate(t, "RING[1] = 11 return 0")

	captured := map[string]capture.Value{}
	for variable, value := range probe.Func.Captures {
		captured[variable.Name] = value
	}
	ring := captured["ring"].(*capture.Table)
	_, fileIsOpaque := probe.Func.Globals["io"].(*capture.Table).Get(capture.String("stdout")).(capture.Opaque)
	_, hasUnset := probe.Func.Globals["UNSET"]
	for claim, holds := range map[string]bool{
		"a function sees itself":    captured["again"] == probe.Func,
		"a table holds itself":      ring.Get(capture.String("next")) == ring && probe.Func.Globals["RING"] == ring,
		"a table is a copy":         ring.Get(capture.Int(1)) == capture.Int(10) && ring.Length == 2 && ring.Meta != nil,
		"state has its name":        captured["calls"].(*capture.State).Name == "calls",
		"an integer is exact":       captured["wide"] == capture.Int(-0x7effffff),
		"a file is opaque":          fileIsOpaque,
		"a nil global is left out":  !hasUnset,
		"strings have their method": probe.Strings.Get(capture.String("sub")) == capture.Builtin("string.sub"),
	} {
		if !holds {
			t.Errorf("not so: %s", claim)
		}
	}
}

func TestOnlyAHandlerThatCannotTellGetsAReusedTable(t *testing.T) {
	tracer := newTracer(t)
	for handler, want := range map[string][]string{
		`function(e) print(e.a, e["b"].c) e.b.c = 1 end`: {"a", "b", "b"},
		`function() end`:                                {},
		`function(e) kept = e end`:                      nil,
		`function(e) e.a = 1 end`:                       nil,
		`function(e) e = {} print(e.a) end`:             nil,
		`function(e) print(e[name]) end`:                nil,
		`function(e) print(t[e]) end`:                   nil,
		`function(e) e:method() end`:                    nil,
		`function(e) f = function() return e.a end end`: nil,
		`function(...) print(...) end`:                  nil,
		`function(_ENV) a = 1 end`:                      nil,
		`print`:                                         nil,
	} {
		got, only := fieldsRead(tracer.evaluate(t, "return "+handler).(*lua.LFunction))
		if only != (want != nil) || only && !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", handler, got, only)
		}
	}
}

func TestASnapshotIsNamedWhereItWillNotDo(t *testing.T) {
	tracer := newTracer(t)
	for _, function := range []string{"clear", "drain"} {
		got := tracer.evaluate(t, "return select(2, pcall("+function+", drain(count())))").String()
		if !strings.Contains(got, "expected, got snapshot") {
			t.Errorf("%s gives %q", function, got)
		}
	}
}

func TestInternedKeysGoWithTheirLastUse(t *testing.T) {
	var in interner[[64]byte]
	kept := new([64]byte)
	in.put("kept", kept)
	for i := range 100_000 {
		if in.put(fmt.Sprint(i), new([64]byte)); i%1000 == 0 {
			runtime.GC()
		}
	}
	if in.get("kept") != kept || len(in.values) > 10_000 {
		t.Errorf("%d keys are held, and the one in use is %p, want %p", len(in.values), in.get("kept"), kept)
	}
}
