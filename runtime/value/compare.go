package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"gtr/compiler/capture"
)

// Compare orders any two values: nil first, numbers and strings as Lua does,
// and records by their fields in turn.
func Compare(a, b capture.Value) int {
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	switch a := a.(type) {
	case capture.Int:
		if b, ok := b.(capture.Int); ok {
			return cmp.Compare(a, b)
		}
		return -Compare(b, capture.Float(a))
	case capture.Float:
		if b, ok := b.(capture.Int); ok {
			return cmp.Compare(a, capture.Float(b))
		}
		return cmp.Compare(a, b.(capture.Float))
	case capture.Unsigned:
		return cmp.Compare(a, b.(capture.Unsigned))
	case capture.Pointer:
		return cmp.Compare(a, b.(capture.Pointer))
	case capture.String:
		return cmp.Compare(a, b.(capture.String))
	case capture.Container:
		return cmp.Compare(a.String(), b.(capture.Container).String())
	case capture.Packed:
		return cmp.Compare(a.Data, b.(capture.Packed).Data)
	case *capture.Table:
		return slices.CompareFunc(a.Entries, b.(*capture.Table).Entries, func(x, y capture.Entry) int {
			return cmp.Or(Compare(x.Key, y.Key), Compare(x.Value, y.Value))
		})
	}
	return 0
}

// Prefix returns a sort key that orders values as Compare does, except that some different
// values get the same key. A sort that compares prefixes first seldom has to call Compare.
func Prefix(v capture.Value) uint64 {
	const rankBits = 4
	var order uint64
	switch v := v.(type) {
	case capture.Int:
		order = floatOrder(float64(v))
	case capture.Float:
		order = floatOrder(float64(v))
	case capture.Pointer:
		order = uint64(v)
	case capture.String:
		var start [8]byte
		copy(start[:], v)
		order = binary.BigEndian.Uint64(start[:])
	}
	return uint64(rank(v))<<(64-rankBits) | order>>rankBits
}

func floatOrder(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

func rank(v capture.Value) int {
	switch v := v.(type) {
	case capture.Bool:
		if v {
			return 2
		}
		return 1
	case capture.Int, capture.Float:
		return 3
	case capture.Unsigned:
		return 4
	case capture.Pointer:
		return 5
	case capture.String:
		return 6
	case capture.Packed:
		return 7
	case *capture.Table:
		return 8
	case capture.Container:
		return 9
	}
	return 0
}
