package bpf_test

import (
	"fmt"
	"testing"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/internal/ssa/ssatest"
)

// A script builds the body of a program that has claimed scratch memory.
type script struct {
	*ssa.Builder
	maps ssatest.Maps
}

func claimed(body func(s script)) func(ssatest.Maps) *ssa.Program {
	return func(maps ssatest.Maps) *ssa.Program {
		s := script{ssa.NewBuilder(), maps}
		s.Claim(s.Global(maps.Output, ssatest.OutputSize-8))
		body(s)
		s.Release()
		s.Return(0)
		return s.Program
	}
}

func (s script) input(i int) *ssa.Value {
	return s.Load(s.Context(), 8*(i%(ssatest.ContextWords-1)), 8)
}

func (s script) output(v *ssa.Value) { s.Atomic(ssa.OpAtomicAdd, s.Global(s.maps.Output, 0), 0, v) }

func (s script) bit(i int) *ssa.Value {
	return s.Immediate(ssa.OpAnd, s.Immediate(ssa.OpShr, s.input(i), int64(i%61)), 1)
}

// nest builds body inside loops of two iterations.
func (s script) nest(depth int, body func()) {
	if depth == 0 {
		body()
		return
	}
	s.Loop(s.Const(2), func(*ssa.Value) { s.nest(depth-1, body) })
}

// sums has 2^n paths, on each of which the verifier can know other constants.
func (s script) sums(n int) {
	sums := make([]*ssa.Value, 12)
	for i := range sums {
		sums[i] = s.Const(int64(i))
	}
	for i := range n {
		done, sum := s.NewScalarBlock(1), &sums[i%len(sums)]
		s.JumpIf(s.bit(i), done, *sum)
		s.Start(done, s.Immediate(ssa.OpAdd, s.Immediate(ssa.OpMul, *sum, 3), int64(i)))
		*sum = done.Params[0]
	}
	table := s.Global(s.maps.Table, 0)
	for _, sum := range sums {
		s.If(s.Immediate(ssa.OpLt, sum, 1000), func() {
			s.output(s.Load(s.Index(table, s.Immediate(ssa.OpAnd, sum, 255), 255), 0, 1))
		})
	}
}

// lookups is like a row of map reads with defaults.
func (s script) lookups(n int) {
	total := s.Const(0)
	for i := range n {
		done := s.NewScalarBlock(1)
		entry := s.Lookup(s.Map(s.maps.Hash), s.Spill(s.Const(int64(i))), done, s.Const(int64(i)))
		s.Start(done, s.Load(entry, 0, 8))
		total = s.Binary(ssa.OpAdd, total, done.Params[0])
		s.Call(asm.FnGetCurrentUidGid)
	}
	s.If(s.Immediate(ssa.OpNe, total, 5), func() { s.output(total) })
}

// fields reads neighbours, each of which may be tried again.
func (s script) fields(n int) {
	for i := range n {
		address := s.Binary(ssa.OpAdd, s.Load(s.Context(), 8*(ssatest.ContextWords-1), 8), s.Immediate(ssa.OpAnd, s.input(i), int64(i)))
		for offset := range int64(3) {
			s.output(s.Peek(ssa.EitherSpace, address, 8*offset, 8))
		}
	}
}

// structs reads 4n fields, 16 to a struct, and stops at the first that cannot be read.
func (s script) structs(n int) {
	fault := s.NewBlock()
	var fields []*ssa.Value
	for i := range n * 4 {
		address := s.Binary(ssa.OpAdd, s.Load(s.Context(), 8*(ssatest.ContextWords-1), 8), s.Immediate(ssa.OpAnd, s.input(i/16), int64(i/16)))
		fields = append(fields, s.Peek(ssa.EitherSpace, address, int64(8*(i%16)), 8))
		s.JumpIf(s.Not(s.Peeked(fields[i])), fault)
	}
	for _, field := range fields {
		s.output(field)
	}
	s.Start(fault)
}

func TestAStructsFieldsNeedNoScratch(t *testing.T) {
	if code, _ := agree(t, claimed(func(s script) { s.structs(4) })); code.Scratch != nil {
		t.Error("16 fields of one struct took scratch memory")
	}
}

func TestTheVerifierCopesWithManyPaths(t *testing.T) {
	shapes := map[string]func(script, int){"sums": script.sums, "lookups": script.lookups, "fields": script.fields, "structs": script.structs}
	for name, shape := range shapes {
		for _, size := range []struct{ n, depth int }{{6, 0}, {8, 0}, {50, 0}, {3, 1}, {20, 3}, {4, 7}} {
			t.Run(fmt.Sprintf("%s/%d/in_%d_loops", name, size.n, size.depth), func(t *testing.T) {
				code, l := agree(t, claimed(func(s script) { s.nest(size.depth, func() { shape(s, size.n) }) }))
				info, err := l.program.Info()
				must(t, err)
				verified, _ := info.VerifiedInstructions()
				t.Logf("%d instructions, %d verified", len(code.Instructions), verified)
				if verified > 250_000 {
					t.Error("that is too near the kernel's limit")
				}
			})
		}
	}
}

func TestALoopThatTheVerifierKnowsToTakeNoTurn(t *testing.T) {
	agree(t, claimed(func(s script) {
		s.Loop(s.Const(0), s.output)
		s.Loop(s.Immediate(ssa.OpAnd, s.Immediate(ssa.OpShl, s.input(0), 4), 3), s.output)
	}))
}
