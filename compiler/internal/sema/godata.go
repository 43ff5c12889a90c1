package sema

import (
	"strings"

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
	name, first := btf.UnderlyingType(typ).TypeName(), "array"
	if name == "string" {
		first = "str"
	} else if !strings.HasPrefix(name, "[]") {
		return nil
	}
	data, hasData := types.FindMember(typ, first)
	size, hasSize := types.FindMember(typ, "len")
	pointer, isPointer := btf.UnderlyingType(data.Type).(*btf.Pointer)
	if !hasData || !hasSize || !isPointer {
		return nil
	}
	const wordBits = 8 * types.WordSize
	array, length := r.bits(place, int64(data.Offset), wordBits, false, at), r.bits(place, int64(size.Offset), wordBits, true, at)
	if types.ByteClassOf(pointer.Target) == types.NotBytes {
		return goSlice{array, length, pointer.Target}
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
