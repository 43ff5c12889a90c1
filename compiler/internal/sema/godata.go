package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/builtin"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A goSlice is a slice in a Go program.
type goSlice struct {
	array, length *Node
	element       btf.Type
}

func (goSlice) abstract() {}

// goValue reads a Go string or slice, and returns nil for any other struct.
func (r *reader) goValue(place cPlace, typ btf.Type, at diag.Span) value {
	sequence, is := types.SequenceOf(typ)
	if !is {
		return nil
	}
	const wordBits = 8 * types.WordSize
	array, length := r.bits(place, int64(sequence.Data), wordBits, false, at), r.bits(place, int64(sequence.Length), wordBits, true, at)
	if types.ByteClassOf(sequence.Element) == types.NotBytes {
		return goSlice{array, length, sequence.Element}
	}
	return r.add(&Node{Op: OpReadBuffer, Type: types.Text(builtin.DefaultString).OrNil(), At: at, Args: []*Node{array, length}, Space: UserSpace})
}

func (r *reader) sliceIndex(slice goSlice, key term, at diag.Span) value {
	if key.value == knownString("len") {
		return slice.length
	}
	inRange := r.test(OpUnsignedLess, at, r.integer(key, "the index of a Go slice"), slice.length)
	r.faultIf(term{inRange, at}, false, outOfRange)
	return r.element(cPlace{address: slice.array, space: UserSpace, user: true}, slice.element, 0, key, at)
}
