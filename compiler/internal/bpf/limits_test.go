package bpf_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/internal/ssa/ssatest"
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// hold keeps n slots of a size alive together.
func (s script) hold(n, size int) {
	var slots []*ssa.Value
	for i := range n {
		slots = append(slots, s.NewSlot(size))
		s.Store(s.Index(slots[i], s.Immediate(ssa.OpAnd, s.input(0), int64(size-1)), size-1), 0, 1, s.input(i))
	}
	for _, slot := range slots {
		s.output(s.Load(s.Index(slot, s.Immediate(ssa.OpAnd, s.input(0), int64(size-1)), size-1), 0, 1))
	}
}

// pointers keeps n pointers alive together, which only the stack can hold.
func (s script) pointers(n int) {
	var pointers []*ssa.Value
	for i := range n {
		pointers = append(pointers, s.Index(s.Global(s.maps.Table, i), s.bit(i), 1))
	}
	for _, pointer := range pointers {
		s.output(s.Load(pointer, 0, 1))
	}
}

// divisions is code that the kernel makes longer.
func (s script) divisions(n int) {
	x := s.input(0)
	for i := range n {
		x = s.Binary(ssa.OpXor, s.input(1), s.Binary(ssa.OpUMod, x, s.input(i)))
	}
	s.output(x)
}

func (s script) repeat(n int, build func(i int)) {
	for i := range n {
		build(i)
	}
}

var limits = []struct {
	name         string
	build        func(s script, n int)
	within, past int
	message      string
}{
	{"nesting", func(s script, n int) { s.nest(n, func() { s.output(s.input(0)) }) }, 7, 8, "nest more than 7 deep"},
	{"loops", func(s script, n int) {
		s.repeat(n, func(i int) { s.nest(1, func() { s.output(s.input(i)) }) })
	}, 255, 256, "more than the 255 loops"},
	{"stack", script.pointers, 68, 72, "512 bytes of stack"},
	{"stack_in_loops", func(s script, n int) { s.nest(7, func() { s.pointers(n) }) }, 40, 46, "512 bytes of stack"},
	{"scratch", func(s script, n int) { s.hold(n, 4096) }, 63, 64, "the limit is 256 KiB"},
	{"jump", func(s script, n int) { s.If(s.bit(0), func() { s.divisions(n) }) }, 2400, 3600, "jumps over more than"},
	{"branches", func(s script, n int) {
		s.repeat(n, func(i int) { s.If(s.Immediate(ssa.OpNe, s.input(i), int64(i)), func() { s.output(s.input(0)) }) })
	}, 8000, 8001, "more than 8000 branches"},
	{"instructions", func(s script, n int) { s.repeat(n, func(i int) { s.output(s.input(i)) }) }, 40_000, 51_000, "the limit is 100000"},
}

func skipIfSlow(t *testing.T, size int) {
	t.Helper()
	if testing.Short() && size > 1000 {
		t.Skip("slow in a guest")
	}
}

func TestWithinALimitTheKernelAgrees(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			skipIfSlow(t, limit.within)
			agree(t, claimed(func(s script) { limit.build(s, limit.within) }))
		})
	}
}

func refused(t *testing.T, build func(s script), message string) {
	t.Helper()
	at := diag.Span{File: diag.NewFile("big.lua", "big()\n"), End: 3}
	_, err := assemble(t, claimed(func(s script) { s.At = at; build(s) })(ssatest.NewMaps()))
	refusal, ok := errors.AsType[*diag.Error](err)
	if !ok || !strings.Contains(refusal.Message, message) || refusal.Hint == "" || refusal.At != at {
		t.Errorf("got %v, want %q at the script's text, with a hint", err, message)
	}
}

func TestPastALimitTheErrorNamesIt(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			skipIfSlow(t, limit.past)
			refused(t, func(s script) { limit.build(s, limit.past) }, limit.message)
		})
	}
	refused(t, func(s script) {
		s.repeat(64, func(i int) { s.output(s.Load(s.Global(&object.Map{Name: fmt.Sprint("m", i), ValueSize: 8}, 0), 0, 8)) })
	}, "more than the 64 maps")
}

func TestMisuseOfScratchIsAnInternalError(t *testing.T) {
	for problem, build := range map[string]func(s script){
		"returns with scratch memory claimed": func(s script) { s.If(s.bit(0), func() { s.Return(0) }) },
		"meets one that has not":              func(s script) { s.If(s.bit(0), s.Release) },
		"do not pair up":                      func(s script) { s.Claim(s.Global(s.maps.Output, 0)) },
		"used where none is claimed": func(s script) {
			s.If(s.bit(0), func() { s.Release(); s.hold(1, 8); s.Return(0) })
		},
	} {
		_, err := assemble(t, claimed(build)(ssatest.NewMaps()))
		if internal, ok := errors.AsType[*diag.InternalError](err); !ok || !strings.Contains(internal.Problem, problem) {
			t.Errorf("got %v, want an internal error that says %q", err, problem)
		}
	}
}
