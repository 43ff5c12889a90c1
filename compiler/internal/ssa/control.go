package ssa

import (
	"slices"

	"gtr/compiler/object"

	"github.com/cilium/ebpf/asm"
)

// NewBlock returns a block with parameters of the given types. It joins a
// function when it is started.
func (b *Builder) NewBlock(params ...Type) *Block {
	b.blocks++
	block := &Block{ID: b.blocks}
	for _, t := range params {
		block.Params = append(block.Params, b.newValue(Value{Op: OpParam, Type: t, Block: block}))
	}
	return block
}

// NewScalarBlock returns a block with n scalar parameters.
func (b *Builder) NewScalarBlock(n int) *Block {
	return b.NewBlock(slices.Repeat([]Type{Scalar}, n)...)
}

// Start continues building in block. If the current block has not ended, it jumps there with args.
func (b *Builder) Start(block *Block, args ...*Value) {
	if b.block.Exit.Kind == Open {
		// Code after a jump is unreachable, and has nothing to pass on.
		for len(args) < len(block.Params) {
			args = append(args, b.Const(0))
		}
		b.Jump(block, args...)
	}
	b.enter(b.block.Func, block)
}

func (b *Builder) enter(f *Func, block *Block) {
	block.Func = f
	f.Blocks = append(f.Blocks, block)
	b.block = block
}

func (b *Builder) startFunc(params ...Type) *Func {
	f := &Func{ID: b.funcs}
	b.funcs++
	b.enter(f, b.NewBlock(params...))
	return f
}

// current returns the block to append to. After an exit, that is a new block which nothing reaches.
func (b *Builder) current() *Block {
	if b.block.Exit.Kind != Open {
		b.enter(b.block.Func, b.NewBlock())
	}
	return b.block
}

func (b *Builder) end(exit Exit) {
	b.spend()
	exit.At = b.At
	b.current().Exit = exit
}

// Jump ends the current block.
func (b *Builder) Jump(to *Block, args ...*Value) {
	b.end(Exit{Kind: Jump, Edges: []Edge{{to, slices.Clone(args)}}})
}

// JumpIf jumps to a block if cond is not 0, and otherwise falls through.
func (b *Builder) JumpIf(cond *Value, to *Block, args ...*Value) {
	next := b.NewBlock()
	b.end(Exit{
		Kind: Branch, Cond: OpNe, Args: []*Value{cond, b.Const(0)},
		Edges: []Edge{{to, slices.Clone(args)}, {To: next}},
	})
	b.Start(next)
}

// If builds code that runs when cond is not 0.
func (b *Builder) If(cond *Value, then func()) {
	done := b.NewBlock()
	b.JumpIf(b.Not(cond), done)
	then()
	b.Start(done)
}

// Return ends the function.
func (b *Builder) Return(result int64) { b.ReturnValue(b.Const(result)) }

// ReturnValue is Return with a result that is known only at run time.
func (b *Builder) ReturnValue(result *Value) { b.end(Exit{Kind: Return, Args: []*Value{result}}) }

// Find calls a helper that returns a pointer of type t, or NULL. On NULL it jumps to missing, with
// args.
func (b *Builder) Find(t Type, helper asm.BuiltinFunc, helperArgs []*Value, missing *Block, args ...*Value) *Value {
	return b.unlessNull(t, b.add(Value{Op: OpCall, Type: Nullable, Helper: helper, Args: helperArgs}), missing, args)
}

// FindInContext is Find for a pointer in the context, whose type the verifier knows.
func (b *Builder) FindInContext(offset int64, missing *Block, args ...*Value) *Value {
	return b.unlessNull(Typed, b.add(Value{Op: OpLoad, Type: Nullable, Args: []*Value{b.Context()}, Int: offset, Size: 8}), missing, args)
}

func (b *Builder) unlessNull(t Type, nullable *Value, missing *Block, args []*Value) *Value {
	found := b.NewBlock()
	b.end(Exit{Kind: NullCheck, Args: []*Value{nullable}, Edges: []Edge{{To: found}, {missing, slices.Clone(args)}}})
	b.Start(found)
	return b.add(Value{Op: OpFound, Type: t, Args: []*Value{nullable}})
}

// Lookup returns a pointer to a key's value, or jumps to missing, with args.
func (b *Builder) Lookup(handle, key *Value, missing *Block, args ...*Value) *Value {
	return b.Find(MapValue, asm.FnMapLookupElem, []*Value{handle, key}, missing, args...)
}

// LookupMap is Lookup in an array of maps.
func (b *Builder) LookupMap(handle, index *Value, missing *Block) *Value {
	return b.Find(Handle, asm.FnMapLookupElem, []*Value{handle, b.Spill(index)}, missing)
}

// Loop runs body at most iterations times, and passes it the iteration's number, from 0. The body leaves
// the loop with Return(1). It goes on to the next iteration at its end, or with Return(0). Only
// memory keeps its contents from one iteration to the next.
func (b *Builder) Loop(iterations *Value, body func(iteration *Value)) {
	loop := b.add(Value{Op: OpLoop, Args: []*Value{iterations}})
	outer := b.block
	loop.Body = b.startFunc(Scalar)
	body(b.Extend(b.block.Params[0], 32, false)) // the kernel passes 32 bits
	b.Return(0)
	b.block = outer
}

// EachEntry runs body for each entry of a hash map, and passes it the addresses of the key and the
// value. If withEarlier is not 0, the entries of the earlier maps come first. The body ends as in
// Loop, but Return(1) leaves only the current map.
func (b *Builder) EachEntry(earlier []*object.Map, withEarlier *Value, last *object.Map, body func(key, value *Value)) {
	args := []*Value{withEarlier}
	for _, m := range append(slices.Clone(earlier), last) {
		args = append(args, b.Map(m))
	}
	loop := b.add(Value{Op: OpLoop, Helper: asm.FnForEachMapElem, Args: args})
	outer := b.block
	loop.Body = b.startFunc(Scalar, Scalar)
	body(b.block.Params[0], b.block.Params[1])
	b.Return(0)
	b.block = outer
}

// WalksMaps reports whether v is the OpLoop of an EachEntry.
func (v *Value) WalksMaps() bool { return v.Op == OpLoop && v.Helper == asm.FnForEachMapElem }

// HelperCalls returns how many helper calls an OpLoop has. The verifier checks its body for each.
func (v *Value) HelperCalls() int { return max(len(v.Args)-1, 1) }

// Switch builds cases[i] to run when index is i. Index must be one of them.
func (b *Builder) Switch(index *Value, cases []func()) {
	done := b.NewBlock()
	var split func(low, high int)
	split = func(low, high int) {
		if high-low == 1 {
			cases[low]()
			b.Jump(done)
			return
		}
		middle, upper := (low+high)/2, b.NewBlock()
		b.JumpIf(b.Binary(OpULe, b.Const(int64(middle)), index), upper)
		split(low, middle)
		b.Start(upper)
		split(middle, high)
	}
	split(0, len(cases))
	b.Start(done)
}
