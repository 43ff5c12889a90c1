package ssatest

import (
	"math/rand/v2"
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

type generator struct {
	*ssa.Builder
	*rand.Rand
	maps Maps
	scope

	budget int // statements left
	depth  int
	loops  int // around the current statement
	// rich allows the operations that need scratch memory. claimed says that it is held.
	rich, claimed bool
}

// A scope is what the current block may use.
type scope struct {
	scalars []*ssa.Value
	areas   []area
	// exits are later blocks of this function, whose parameters are scalars.
	exits []*ssa.Block
}

// An area is a piece of memory that is fully initialised.
type area struct {
	pointer *ssa.Value
	size    int
	// free says that it may be indexed, and used in loops.
	free bool
}

// Generate returns a program that is not yet optimised. Its results never depend on undefined
// memory, and it keeps every index within its limit.
func Generate(seed uint64, maps Maps) *ssa.Program {
	g := generator{Builder: ssa.NewBuilder(), Rand: rand.New(rand.NewPCG(seed, 0)), maps: maps}
	g.rich = g.IntN(3) > 0
	g.areas = []area{{g.Global(maps.Output, OutputSize/2), OutputSize / 4, true}}
	for range 1 + g.IntN(8) {
		g.keep(g.input())
	}
	g.budget = g.IntN(4)
	g.statements()
	if g.IntN(3) == 0 {
		g.If(g.condition(), func() { g.nested(g.region) })
	}
	g.region()
	return g.Program
}

// region ends the program, with most of its work between a claim and a release.
func (g *generator) region() {
	before := slices.Clone(g.scalars)
	done := g.NewScalarBlock(g.IntN(4))
	g.Claim(g.Global(g.maps.Output, OutputSize-8))
	g.claimed, g.budget, g.exits = true, 1<<g.IntN(8), []*ssa.Block{done}
	g.statements()
	g.outputAll()
	g.Start(done, g.arguments(done)...)
	g.Release()
	g.claimed, g.scalars, g.areas = false, append(before, done.Params...), g.areas[:1]
	g.outputAll()
	g.Return(g.Int64N(100))
}

func (g *generator) statements() {
	for g.budget > 0 && (g.depth == 0 || g.IntN(6) > 0) {
		g.budget--
		choices := []func(){g.arithmetic, g.arithmetic, g.arithmetic, g.arithmetic, g.call, g.peeks, func() { g.output(g.scalar()) }}
		if g.claimed {
			choices = append(choices, g.newArea, g.access, g.access, g.atomic, g.read, g.insert, g.lookup)
		}
		if g.claimed && g.depth < 5 {
			choices = append(choices, g.choice, g.choice, g.leave, g.cases)
		}
		if g.claimed && g.rich && g.loops < 3 {
			choices = append(choices, g.loop)
		}
		pick(g, choices)()
	}
}

// nested builds code whose values are not visible to later code.
func (g *generator) nested(build func()) {
	outer := g.scope
	g.scope = scope{slices.Clone(g.scalars), slices.Clone(g.areas), slices.Clone(g.exits)}
	g.depth++
	build()
	g.depth--
	g.scope = outer
}

func pick[T any](g *generator, choices []T) T { return choices[g.IntN(len(choices))] }

func (g *generator) keep(v *ssa.Value) {
	if len(g.scalars) < 24 {
		g.scalars = append(g.scalars, v)
	} else {
		g.scalars[g.IntN(len(g.scalars))] = v
	}
}

func (g *generator) input() *ssa.Value {
	size := pick(g, []int{4, 8, 8, 8})
	return g.Load(g.Context(), size*g.IntN((ContextWords-1)*8/size), size)
}

func (g *generator) scalar() *ssa.Value {
	switch g.IntN(10) {
	case 0, 1:
		return g.Const(integer(g.Rand))
	case 2:
		return g.input()
	case 3, 4:
		return g.scalars[len(g.scalars)-1]
	}
	return pick(g, g.scalars)
}

// below returns a scalar from 0 to n-1.
func (g *generator) below(n int) *ssa.Value { return g.Immediate(ssa.OpUMod, g.scalar(), int64(n)) }

func (g *generator) op(first, last ssa.Op) ssa.Op { return first + ssa.Op(g.IntN(int(last-first)+1)) }

func (g *generator) condition() *ssa.Value {
	switch g.IntN(6) {
	case 0:
		return g.Not(g.condition())
	case 1:
		return g.below(2)
	}
	return g.Binary(g.op(ssa.OpEq, ssa.OpULe), g.scalar(), g.scalar())
}

func (g *generator) arithmetic() {
	x := g.scalar()
	for range 1 + g.IntN(3) {
		switch g.IntN(12) {
		case 0:
			x = g.Select(g.condition(), x, g.scalar())
		case 1:
			x = g.Extend(x, pick(g, []int{1, 8, 31, 32, 33, 63}), g.IntN(2) == 0)
		case 2:
			x = g.Swap(x, 2<<g.IntN(3))
		case 3:
			x = pick(g, []func(x, y *ssa.Value) *ssa.Value{g.Min, g.Max})(x, g.scalar())
		case 4:
			x = g.Binary(g.op(ssa.OpEq, ssa.OpULe), x, g.scalar())
		case 5:
			x = g.Binary(g.op(ssa.OpAdd, ssa.OpSar), g.scalar(), x)
		case 6, 7:
			x = g.Immediate(g.op(ssa.OpAdd, ssa.OpSar), x, integer(g.Rand))
		default:
			x = g.Binary(g.op(ssa.OpAdd, ssa.OpSar), x, g.scalar())
		}
	}
	g.keep(x)
}

func (g *generator) call() {
	call := pick(g, []func(asm.BuiltinFunc, ...*ssa.Value) *ssa.Value{g.Call, g.Query})
	g.keep(g.Binary(ssa.OpAdd, call(asm.FnGetCurrentUidGid), g.scalar()))
}

// output mixes v into a word of the output, so that the order matters.
func (g *generator) output(v *ssa.Value) {
	word := g.Global(g.maps.Output, 8*g.IntN(OutputSize/16))
	g.Store(word, 0, 8, g.Binary(ssa.OpAdd, g.Immediate(ssa.OpMul, g.Load(word, 0, 8), 1000003), v))
}

func (g *generator) outputAll() {
	for _, v := range g.scalars {
		g.output(v)
	}
	for _, a := range g.areas {
		g.output(g.Load(a.pointer, 8*g.IntN(a.size/8), 8))
	}
}

func (g *generator) arguments(to *ssa.Block) []*ssa.Value {
	args := make([]*ssa.Value, len(to.Params))
	for i := range args {
		args[i] = g.scalar()
	}
	return args
}

// choice has two arms, which pass on scalars and sometimes a pointer.
func (g *generator) choice() {
	types := slices.Repeat([]ssa.Type{ssa.Scalar}, g.IntN(8))
	scalars := len(types)
	areas := [2]area{pick(g, g.areas), pick(g, g.areas)}
	if areas[0].free && areas[1].free && areas[0].pointer.Type == areas[1].pointer.Type && g.IntN(2) == 0 {
		types = append(types, areas[0].pointer.Type)
	}
	other, done := g.NewBlock(), g.NewBlock(types...)
	arguments := func(arm int) []*ssa.Value {
		return append(g.arguments(done)[:scalars], areas[arm].pointer)[:len(types)]
	}
	g.JumpIf(g.condition(), other)
	g.nested(func() { g.statements(); g.Jump(done, arguments(0)...) })
	g.Start(other)
	g.nested(func() { g.statements(); g.Start(done, arguments(1)...) })
	for _, v := range done.Params[:scalars] {
		g.keep(v)
	}
	if len(types) > scalars {
		g.keepArea(area{done.Params[scalars], min(areas[0].size, areas[1].size), true})
	}
}

// leave builds a jump to an enclosing exit. The jump is seldom taken, so that the code after it
// runs too.
func (g *generator) leave() {
	seldom := g.Immediate(ssa.OpEq, g.below(13), 7)
	if len(g.exits) == 0 {
		g.If(seldom, func() { g.Return(g.Int64N(2)) })
		return
	}
	to := pick(g, g.exits)
	g.JumpIf(seldom, to, g.arguments(to)...)
}

func (g *generator) cases() {
	n := 1 + g.IntN(5)
	g.Switch(g.below(n), slices.Repeat([]func(){func() { g.nested(g.statements) }}, n))
}

func (g *generator) loop() {
	iterations := pick(g, []*ssa.Value{g.below(5), g.Const(1 + g.Int64N(6))})
	var last *ssa.Value
	g.nested(func() {
		g.exits = nil
		g.areas = slices.DeleteFunc(g.areas, func(a area) bool { return !a.free || !a.pointer.Op.Floats() })
		g.loops++
		g.Loop(iterations, func(iteration *ssa.Value) {
			last = g.Binary(ssa.OpXor, iteration, g.scalar())
			g.keep(iteration)
			g.statements()
			g.outputAll()
		})
		g.loops--
	})
	if n, _ := iterations.Constant(); n > 0 && iterations.Op == ssa.OpConst {
		g.keep(last)
	}
}
