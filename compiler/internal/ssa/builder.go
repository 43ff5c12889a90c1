package ssa

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// A Builder appends to a program, simplifying as it goes.
type Builder struct {
	*Program
	// At is the part of the script for which code is being built.
	At diag.Span

	block  *Block
	budget *Budget // nil if there is no limit
	spent  int
}

// NewBuilder starts an empty program.
func NewBuilder() *Builder {
	b := &Builder{Program: &Program{floating: map[floatingKey]*Value{}}}
	b.Main = b.startFunc()
	return b
}

func (b *Builder) add(v Value) *Value {
	if simpler := b.simplify(&v); simpler != nil {
		return simpler
	}
	b.spend()
	v.Block, v.At = b.current(), b.At
	made := b.newValue(v)
	made.Block.Values = append(made.Block.Values, made)
	return made
}

// Binary applies an arithmetic operation or a comparison.
func (b *Builder) Binary(op Op, x, y *Value) *Value {
	return b.add(Value{Op: op, Type: Scalar, Args: []*Value{x, y}})
}

// Immediate is Binary with a constant on the right.
func (b *Builder) Immediate(op Op, x *Value, y int64) *Value { return b.Binary(op, x, b.Const(y)) }

// Negate returns -x.
func (b *Builder) Negate(x *Value) *Value { return b.Binary(OpSub, b.Const(0), x) }

// Not returns 1 if x is 0, else 0.
func (b *Builder) Not(x *Value) *Value { return b.Immediate(OpEq, x, 0) }

// Keep returns x if cond is 1, and 0 if it is 0.
func (b *Builder) Keep(cond, x *Value) *Value { return b.Binary(OpAnd, x, b.Negate(cond)) }

// Select returns x if cond is 1 and y if it is 0. It has no branch, because the verifier's work
// grows with the number of paths.
func (b *Builder) Select(cond, x, y *Value) *Value {
	if c, ok := cond.Constant(); ok {
		if c == 0 {
			return y
		}
		return x
	}
	return b.Binary(OpXor, y, b.Keep(cond, b.Binary(OpXor, x, y)))
}

// Min returns the lesser of two signed scalars.
func (b *Builder) Min(x, y *Value) *Value { return b.Select(b.Binary(OpLt, x, y), x, y) }

// Max returns the greater of two signed scalars.
func (b *Builder) Max(x, y *Value) *Value { return b.Select(b.Binary(OpLt, x, y), y, x) }

// Extend widens the low width bits of x.
func (b *Builder) Extend(x *Value, width int, signed bool) *Value {
	back := OpShr
	if signed {
		back = OpSar
	}
	return b.Immediate(back, b.Immediate(OpShl, x, int64(64-width)), int64(64-width))
}

// Swap reverses the low 2, 4 or 8 bytes of x.
func (b *Builder) Swap(x *Value, size int) *Value {
	return b.add(Value{Op: OpSwap, Type: Scalar, Args: []*Value{x}, Size: size})
}

// Context returns the program's context.
func (b *Builder) Context() *Value { return b.float(floatingKey{op: OpContext}, Context) }

// Global returns a pointer into the only value of an array.
func (b *Builder) Global(m *object.Map, offset int) *Value {
	return b.float(floatingKey{op: OpGlobal, inMap: m, number: int64(offset)}, MapValue)
}

// Map returns a map, as helpers take it.
func (b *Builder) Map(m *object.Map) *Value {
	return b.float(floatingKey{op: OpMap, inMap: m}, Handle)
}

// Dynptr returns a struct bpf_dynptr, as helpers take it. It is no slot, because the verifier
// allows it only on the stack, and lets nothing else read that memory. Each function has one.
func (b *Builder) Dynptr() *Value { return b.float(floatingKey{op: OpDynptr}, Handle) }

// Offset returns a pointer moved by a constant.
func (b *Builder) Offset(pointer *Value, offset int) *Value {
	return b.add(Value{Op: OpOffset, Type: pointer.Type, Args: []*Value{pointer}, Int: int64(offset)})
}

// Index returns a pointer moved by index. The caller must ensure that index is from 0 to limit.
func (b *Builder) Index(pointer, index *Value, limit int) *Value {
	return b.add(Value{Op: OpIndex, Type: pointer.Type, Args: []*Value{pointer, index}, Int: maskFor(limit)})
}

// IndexWords is Index in 64-bit words. The verifier sees that the result is aligned.
func (b *Builder) IndexWords(pointer, index *Value, limit int) *Value {
	return b.add(Value{Op: OpIndex, Type: pointer.Type, Args: []*Value{pointer, b.Immediate(OpShl, index, 3)}, Int: maskFor(limit) << 3})
}

// Bound returns length in a form that a helper accepts as a size. The caller must ensure that it is
// from 0 to limit.
func (b *Builder) Bound(length *Value, limit int) *Value {
	return b.add(Value{Op: OpBound, Type: Length, Args: []*Value{length}, Int: maskFor(limit)})
}

func maskFor(limit int) int64 { return 1<<bits.Len(uint(limit)) - 1 }

// Address returns a pointer as a scalar. The scalar does not keep a slot alive.
func (b *Builder) Address(pointer *Value) *Value {
	return b.add(Value{Op: OpAddress, Type: Scalar, Args: []*Value{pointer}})
}

// Load reads size bytes.
func (b *Builder) Load(pointer *Value, offset, size int) *Value {
	return b.add(Value{Op: OpLoad, Type: Scalar, Args: []*Value{pointer}, Int: int64(offset), Size: size})
}

// Store writes the low size bytes of v.
func (b *Builder) Store(pointer *Value, offset, size int, v *Value) {
	b.add(Value{Op: OpStore, Args: []*Value{pointer, v}, Int: int64(offset), Size: size})
}

// Spill returns a pointer to a new slot that holds words.
func (b *Builder) Spill(words ...*Value) *Value {
	slot := b.NewSlot(8 * len(words))
	for i, word := range words {
		b.Store(slot, 8*i, 8, word)
	}
	return slot
}

// Atomic applies OpAtomicAdd, OpAtomicOr or OpAtomicAnd.
func (b *Builder) Atomic(op Op, pointer *Value, offset int, v *Value) {
	b.add(Value{Op: op, Args: []*Value{pointer, v}, Int: int64(offset), Size: 8})
}

// FetchAdd adds v to a word atomically, and returns what the word held.
func (b *Builder) FetchAdd(pointer, v *Value) *Value {
	return b.add(Value{Op: OpFetchAdd, Type: Scalar, Args: []*Value{pointer, v}, Size: 8})
}

// CompareExchange stores v if the memory holds expected, and returns what the memory held.
func (b *Builder) CompareExchange(pointer *Value, offset int, expected, v *Value) *Value {
	return b.add(Value{Op: OpCompareExchange, Type: Scalar, Args: []*Value{pointer, expected, v}, Int: int64(offset), Size: 8})
}

// Peek reads size bytes of traced memory. The result is 0 if the read fails.
func (b *Builder) Peek(space Space, address *Value, offset int64, size int) *Value {
	return b.add(Value{Op: OpPeek, Type: Scalar, Args: []*Value{address}, Int: offset, Size: size, Space: space})
}

// Peeked returns 1 if a Peek succeeded.
func (b *Builder) Peeked(peek *Value) *Value {
	return b.add(Value{Op: OpPeeked, Type: Scalar, Args: []*Value{peek}})
}

// Read copies size bytes of traced memory. On failure it zeroes the destination and returns a
// negative status.
func (b *Builder) Read(space Space, to, size, from *Value) *Value {
	return b.readWith(space, asm.FnProbeReadKernel, asm.FnProbeReadUser, to, size, from)
}

// ReadString copies a C string of at most size bytes with its NUL, and returns
// how many it wrote, or a negative status. The size is at least 1.
func (b *Builder) ReadString(space Space, to, size, from *Value) *Value {
	status := b.readWith(space, asm.FnProbeReadKernelStr, asm.FnProbeReadUserStr, to, size, from)
	if space == KernelSpace {
		return status
	}
	// For an empty string in user memory, Linux 6.1 does not count the NUL and returns 0. Make that
	// 1.
	return b.Binary(OpOr, status, b.Not(status))
}

func (b *Builder) readWith(space Space, kernel, user asm.BuiltinFunc, args ...*Value) *Value {
	if space == UserSpace {
		return b.Call(user, args...)
	}
	status := b.Call(kernel, args...)
	if space == EitherSpace {
		return b.retry(status, user, args...)
	}
	return status
}

func (b *Builder) retry(status *Value, helper asm.BuiltinFunc, args ...*Value) *Value {
	return b.add(Value{Op: OpRetry, Type: Scalar, Helper: helper, Args: append([]*Value{status}, args...)})
}

// Query calls a helper whose result is the same throughout a firing, so that equal calls can be
// merged.
func (b *Builder) Query(helper asm.BuiltinFunc, args ...*Value) *Value {
	return b.add(Value{Op: OpQuery, Type: Scalar, Helper: helper, Args: args})
}

// Call calls a helper that returns a scalar, or nothing of use.
func (b *Builder) Call(helper asm.BuiltinFunc, args ...*Value) *Value {
	return b.add(Value{Op: OpCall, Type: Scalar, Helper: helper, Args: append([]*Value(nil), args...)})
}

// Claim lets the code that follows use scratch memory. If none is free, the program adds 1 to
// counter and ends.
func (b *Builder) Claim(counter *Value) { b.add(Value{Op: OpClaim, Args: []*Value{counter}}) }

// Release gives up what Claim took.
func (b *Builder) Release() { b.add(Value{Op: OpRelease}) }
