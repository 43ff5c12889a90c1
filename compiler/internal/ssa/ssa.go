// Package ssa defines the compiler's intermediate form, which is in static single assignment, and
// the passes that optimise it. passes.go lists them in order.
//
// A function's blocks form no cycle, and are listed so that every edge points forward. A loop is a
// separate function that the kernel's bpf_loop calls. One walk in order therefore sees every
// definition before its uses. Blocks take parameters in place of phi nodes. Every operation is
// defined for all of its inputs.
//
// The package knows nothing of Lua. Of the compiler it imports only package object.
package ssa

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// A Program is a main function and the bodies of its loops.
type Program struct {
	Main *Func

	values, blocks, funcs, slots int // how many were made, for numbering
	floating                     map[floatingKey]*Value
}

// A Func is the main function or a loop's body. A body's entry block takes the iteration's number,
// and the body returns 1 to leave the loop. Until the pass "share loop values" has run, scalars may
// be used outside the function that defines them.
type Func struct {
	ID     int
	Blocks []*Block // the entry first
}

// A Block is straight-line code.
type Block struct {
	ID     int
	Func   *Func
	Params []*Value
	Values []*Value
	Exit   Exit

	dominance
}

// An Exit ends a block.
type Exit struct {
	Kind  ExitKind
	Cond  Op // a Branch's comparison
	Args  []*Value
	Edges []Edge
	At    diag.Span
}

// An ExitKind is a way to leave a block.
type ExitKind uint8

// The kinds of exit.
const (
	Open      ExitKind = iota // not yet ended
	Jump                      // to Edges[0]
	Branch                    // to Edges[0] if Args[0] Cond Args[1], else to Edges[1]
	NullCheck                 // to Edges[0] unless the Nullable Args[0] is NULL, else to Edges[1]
	Return                    // with Args[0]
)

// An Edge leads to a block, with a value for each of its parameters.
type Edge struct {
	To   *Block
	Args []*Value
}

// A Value is one operation and its result.
type Value struct {
	ID    int
	Op    Op
	Type  Type
	Args  []*Value
	Block *Block // nil for an op that floats
	At    diag.Span

	// The comment on each Op says which of the following fields it uses.
	Int    int64
	Size   int
	Space  Space
	Helper asm.BuiltinFunc
	Slot   *Slot
	Map    *object.Map
	Body   *Func
}

// A Type is what the verifier knows a value to be.
type Type uint8

// The types. All but Scalar carry knowledge that the verifier would lose if the value were stored
// in a map, so only scalars may be spilled to scratch memory.
const (
	Void     Type = iota
	Scalar        // 64 bits, traced addresses among them
	Length        // a scalar with a bound that the verifier knows
	Context       // the program's context
	Local         // points into a Slot
	MapValue      // points into a map's value or a ring's record
	Nullable      // the result of a lookup, before its NullCheck
	Handle        // a map or a per-CPU variable itself, which only helpers take
	Typed         // points to a kernel struct, from which members may be loaded
)

// IsPointer reports whether loads and stores may go through the type.
func (t Type) IsPointer() bool { return t == Context || t == Local || t == MapValue || t == Typed }

// A Space says whose memory a traced address is in.
type Space uint8

// The address spaces.
const (
	KernelSpace Space = iota
	UserSpace
	EitherSpace // the kernel's if it can be read there, else the user's
)

// A Slot is a piece of the program's own memory, aligned to 8 bytes. The back
// end puts it on the stack or in scratch memory.
type Slot struct {
	ID, Size int
}

type floatingKey struct {
	op     Op
	number int64
	slot   *Slot
	inMap  *object.Map
}

// float returns the value of a floating op, which belongs to no block. Equal keys give the same
// value.
func (p *Program) float(key floatingKey, t Type) *Value {
	v := p.floating[key]
	if v == nil {
		v = p.newValue(Value{Op: key.op, Type: t, Int: key.number, Slot: key.slot, Map: key.inMap})
		p.floating[key] = v
	}
	return v
}

// Const returns the scalar n.
func (p *Program) Const(n int64) *Value {
	return p.float(floatingKey{op: OpConst, number: n}, Scalar)
}

// NewSlot returns a pointer to size bytes of new, undefined memory.
func (p *Program) NewSlot(size int) *Value {
	p.slots++
	return p.float(floatingKey{op: OpSlot, slot: &Slot{p.slots, max((size+7)&^7, 8)}}, Local)
}

func (p *Program) newValue(v Value) *Value {
	v.ID = p.values
	p.values++
	return &v
}

// NumValues returns a bound on the IDs of values.
func (p *Program) NumValues() int { return p.values }

// Walk visits the blocks' values and then their exits, in the order in which
// they can run: a loop's body comes right after its OpLoop. Either function may be nil.
func (f *Func) Walk(value func(*Value), exit func(*Block)) {
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if value != nil {
				value(v)
			}
			if v.Op == OpLoop {
				v.Body.Walk(value, exit)
			}
		}
		if exit != nil {
			exit(b)
		}
	}
}

// Funcs returns the main function and then every loop's body.
func (p *Program) Funcs() []*Func {
	funcs := []*Func{p.Main}
	p.Main.Walk(func(v *Value) {
		if v.Op == OpLoop {
			funcs = append(funcs, v.Body)
		}
	}, nil)
	return funcs
}

// Uses returns the values that an exit reads, its edges' included.
func (e *Exit) Uses() []*Value {
	uses := slices.Clone(e.Args)
	for _, edge := range e.Edges {
		uses = append(uses, edge.Args...)
	}
	return uses
}

// mapUses replaces each value that the exit reads.
func (e *Exit) mapUses(replace func(*Value) *Value) {
	mapValues(e.Args, replace)
	for _, edge := range e.Edges {
		mapValues(edge.Args, replace)
	}
}

func mapValues(values []*Value, replace func(*Value) *Value) {
	for i, v := range values {
		values[i] = replace(v)
	}
}

// Constant returns the value of an OpConst.
func (v *Value) Constant() (int64, bool) { return v.Int, v.Op == OpConst }
