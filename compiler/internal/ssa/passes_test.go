package ssa_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/internal/ssa/ssatest"
)

func TestOptimisingKeepsWhatAProgramDoes(t *testing.T) {
	for seed := range uint64(1500) {
		original, optimised := ssatest.Generate(seed, ssatest.NewMaps()), ssatest.Generate(seed, ssatest.NewMaps())
		if err := ssa.Optimize(optimised); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for input := range uint64(3) {
			w := ssatest.NewWorld(3*seed+input, 1<<40)
			if got, want := ssatest.Interpret(optimised, w), ssatest.Interpret(original, w); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d:\n got %x\nwant %x\n%s\nbecame\n%s", seed, got, want, original, optimised)
			}
		}
	}
}

type script struct {
	*ssa.Builder
	x, y *ssa.Value
}

func (s script) output(values ...*ssa.Value) {
	for _, v := range values {
		s.Store(s.Global(ssatest.NewMaps().Output, 0), 0, 8, v)
	}
}

// merge returns a value that is a or b, by a branch on cond.
func (s script) merge(cond, a, b *ssa.Value) *ssa.Value {
	done := s.NewScalarBlock(1)
	s.JumpIf(cond, done, a)
	s.Start(done, b)
	return done.Params[0]
}

func TestEachPassDoesItsJob(t *testing.T) {
	for _, test := range []struct {
		name  string
		build func(s script)
		want  map[string]int // how often the text form has each
	}{
		{"constants fold", func(s script) {
			s.output(s.Immediate(ssa.OpMul, s.Immediate(ssa.OpAdd, s.Const(4), 2), 7))
		}, map[string]int{", 42\n": 1, " = ": 0}},
		{"constants pass through branches", func(s script) {
			six := s.merge(s.x, s.Const(6), s.Const(6))
			s.output(s.merge(s.Immediate(ssa.OpLt, six, 7), s.Immediate(ssa.OpMul, six, 7), s.y))
		}, map[string]int{", 42\n": 1, "if ": 0, " = ": 0}},
		{"powers of two become shifts and masks", func(s script) {
			s.output(s.Immediate(ssa.OpMul, s.x, 8), s.Immediate(ssa.OpUDiv, s.x, 8), s.Immediate(ssa.OpUMod, s.x, 8))
		}, map[string]int{"shl": 1, "shr": 1, "and": 1, "mul": 0, "div": 0, "mod": 0}},
		{"what is narrow is not narrowed again", func(s script) {
			s.output(s.Extend(s.Load(s.Context(), 0, 4), 32, false))
		}, map[string]int{" = ": 1}},
		{"dead values, reads and stores go", func(s script) {
			s.Spill(s.Peek(ssa.UserSpace, s.merge(s.x, s.Binary(ssa.OpMul, s.x, s.y), s.Query(asm.FnGetCurrentUidGid)), 0, 8))
		}, map[string]int{" = ": 0, "store": 0, "if ": 0}},
		{"effects stay", func(s script) { s.Call(asm.FnKtimeGetNs) }, map[string]int{"call": 1}},
		{"unreachable code goes", func(s script) {
			s.If(s.Const(0), func() { s.Loop(s.x, func(iteration *ssa.Value) { s.output(iteration) }) })
		}, map[string]int{"loop": 0, "store": 0}},
		{"equal expressions are one", func(s script) {
			s.output(s.Binary(ssa.OpMul, s.x, s.y), s.Query(asm.FnGetCurrentUidGid))
			s.If(s.x, func() { s.output(s.Binary(ssa.OpMul, s.y, s.Load(s.Context(), 0, 8)), s.Query(asm.FnGetCurrentUidGid)) })
		}, map[string]int{"mul": 1, "query": 1, "load": 2}},
		{"but not across two arms", func(s script) {
			s.If(s.x, func() { s.output(s.Binary(ssa.OpMul, s.x, s.y)) })
			s.If(s.y, func() { s.output(s.Binary(ssa.OpMul, s.x, s.y)) })
		}, map[string]int{"mul": 2}},
		{"nor what may change", func(s script) {
			word := s.Global(ssatest.NewMaps().Output, 0)
			s.output(s.Load(word, 0, 8), s.Load(word, 0, 8), s.Call(asm.FnKtimeGetNs), s.Call(asm.FnKtimeGetNs))
		}, map[string]int{"load": 2, "call": 2}},
		{"neighbouring fields are one read", func(s script) {
			s.output(s.Peek(ssa.KernelSpace, s.x, 16, 8), s.Peek(ssa.KernelSpace, s.Immediate(ssa.OpAdd, s.x, 24), 4, 4), s.Peek(ssa.KernelSpace, s.x, 8, 2))
		}, map[string]int{"call": 1, ", 24, ": 1, "retry": 3}},
		{"distant fields are two", func(s script) {
			s.output(s.Peek(ssa.KernelSpace, s.x, 0, 8), s.Peek(ssa.KernelSpace, s.x, 1024, 8))
		}, map[string]int{"call": 2, "retry": 0}},
		{"a comparison's value takes no branch", func(s script) {
			s.output(s.Min(s.x, s.y), s.Binary(ssa.OpEq, s.x, s.y))
		}, map[string]int{"if ": 0, "= lt": 0, "= eq": 0}},
		{"a branch tests its comparison directly", func(s script) {
			s.If(s.Binary(ssa.OpULt, s.x, s.y), func() { s.output(s.x) })
		}, map[string]int{"if ule": 1, " = ": 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := ssa.NewBuilder()
			test.build(script{b, b.Load(b.Context(), 0, 8), b.Load(b.Context(), 8, 8)})
			b.Return(0)
			if err := ssa.Optimize(b.Program); err != nil {
				t.Fatal(err)
			}
			for part, want := range test.want {
				if got := strings.Count(b.String(), part); got != want {
					t.Errorf("%q occurs %d times, want %d:\n%s", part, got, want, b.Program)
				}
			}
		})
	}
}

func TestCheckFindsBrokenPrograms(t *testing.T) {
	for problem, build := range map[string]func(s script){
		"not defined on every path": func(s script) {
			var v *ssa.Value
			s.If(s.x, func() { v = s.Negate(s.y) })
			s.output(v)
		},
		"has the wrong type":       func(s script) { s.output(s.Context()) },
		"reaches outside its slot": func(s script) { s.Store(s.NewSlot(8), 4, 8, s.x) },
		"takes 1 values":           func(s script) { to := s.NewScalarBlock(1); s.Jump(to); s.Start(to) },
		"leads backward":           func(s script) { again := s.NewBlock(); s.Start(again); s.JumpIf(s.x, again) },
		"crosses the edge of a loop": func(s script) {
			pointer := s.Index(s.NewSlot(8), s.x, 7)
			s.Loop(s.y, func(*ssa.Value) { s.Load(pointer, 0, 1) })
		},
	} {
		b := ssa.NewBuilder()
		build(script{b, b.Load(b.Context(), 0, 8), b.Load(b.Context(), 8, 8)})
		b.Return(0)
		if err := ssa.Check(b.Program); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %q", err, problem)
		}
	}
}
