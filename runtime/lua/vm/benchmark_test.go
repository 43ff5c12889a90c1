package vm_test

import (
	"fmt"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm"
)

func BenchmarkStart(b *testing.B) {
	file := diag.NewFile("start.lua", `local n = 0 for i = 1, 3 do n = n + i end return ("%d"):format(n)`)
	for b.Loop() {
		v := vm.New(vm.Options{})
		chunk, err := v.Load(file)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := v.Call(chunk); err != nil || v.Close() != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLoadManyConstants(b *testing.B) {
	var source strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&source, "M.name%d = %[1]d\n", i)
	}
	m, file := newMachine(b, vm.Options{}), diag.NewFile("many.lua", source.String())
	for b.Loop() {
		if _, err := m.Load(file); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkHandler(b *testing.B) {
	m := newMachine(b, vm.Options{})
	handler := m.mustRun(`local bytes = {} return function(e) bytes[e.pid] = (bytes[e.pid] or 0) + e.size end`)[0]
	event := vm.NewTable(0, 2)
	event.RawSetString("size", vm.Int(4096))
	pids := []lua.LValue{vm.Int(4_000_000), vm.Int(31_337)}
	for i := 0; b.Loop(); i++ {
		event.RawSetString("pid", pids[i%len(pids)])
		if _, err := m.Call(handler, event); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkLoop reports the cost of one turn.
func BenchmarkLoop(b *testing.B) {
	for name, body := range map[string]string{
		"arithmetic": "sum = sum + i % 7",
		"append":     "if #list == 100000 then list = {} end list[#list + 1] = i",
		"format":     `string.format("%s %d", "a", i)`,
	} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b, vm.Options{})
			loop := m.mustRun("return function(n) local sum, list = 0, {} for i = 1, n do " + body + " end end")[0]
			b.ResetTimer()
			if _, err := m.Call(loop, vm.Int(int64(b.N))); err != nil {
				b.Fatal(err)
			}
		})
	}
}
