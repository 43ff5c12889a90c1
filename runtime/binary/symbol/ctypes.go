package symbol

import (
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"
)

// cTypes turns the types of DWARF into those of BTF, which the compiler reads.
// However damaged the file, no type contains itself, or has no name and leads to
// itself.
type cTypes struct {
	data  *debugData
	known func(name string) []btf.Type

	mu   sync.Mutex
	made map[dwarf.Offset]btf.Type
	// weights count the parts that each type holds, at any depth.
	weights map[btf.Type]int
	depth   int
	// loose are the pointers whose targets are still to be made.
	loose []loosePointer
}

type loosePointer struct {
	*btf.Pointer
	entry *dwarf.Entry
}

// maxWeight keeps walks over the members of members short.
const maxWeight = 1 << 18

func newCTypes(data *debugData, known func(name string) []btf.Type) *cTypes {
	return &cTypes{data: data, known: known, made: map[dwarf.Offset]btf.Type{}, weights: map[btf.Type]int{}}
}

// of returns the type of a variable, or of a function's result.
func (t *cTypes) of(variable *dwarf.Entry) btf.Type {
	return t.whole(func() btf.Type { return t.referredBy(variable) })
}

// at returns the type that an entry is.
func (t *cTypes) at(e *dwarf.Entry) btf.Type {
	return t.whole(func() btf.Type { return t.atOffset(e.Offset) })
}

func (t *cTypes) prototype(function *dwarf.Entry) *btf.FuncProto {
	return t.whole(func() btf.Type { return t.function(function) }).(*btf.FuncProto)
}

// whole makes a type, and then all that it points to.
func (t *cTypes) whole(start func() btf.Type) btf.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.depth = 0
	typ := start()
	for len(t.loose) > 0 {
		p := t.loose[0]
		t.loose = t.loose[1:]
		if target, budget := t.referredBy(p.entry), maxNesting; isSpelt(target, p.Pointer, &budget) {
			p.Target = target
		}
	}
	return typ
}

// isSpelt reports whether a type's declaration ends, without coming to another.
func isSpelt(typ, other btf.Type, budget *int) bool {
	if *budget--; *budget < 0 || typ == other {
		return false
	}
	switch typ := typ.(type) {
	case *btf.Pointer:
		return isSpelt(typ.Target, other, budget)
	case *btf.Const:
		return isSpelt(typ.Type, other, budget)
	case *btf.Volatile:
		return isSpelt(typ.Type, other, budget)
	case *btf.Restrict:
		return isSpelt(typ.Type, other, budget)
	case *btf.Array:
		return isSpelt(typ.Type, other, budget)
	case *btf.FuncProto:
		return isSpelt(typ.Return, other, budget) && !slices.ContainsFunc(typ.Params, func(p btf.FuncParam) bool { return !isSpelt(p.Type, other, budget) })
	}
	return true
}

// unreadable stands for a type that is damaged, or is in a unit of its own.
func unreadable() btf.Type {
	return &btf.Fwd{Name: "?"}
}

func isUnreadable(typ btf.Type) bool {
	_, incomplete := btf.UnderlyingType(typ).(*btf.Fwd)
	return incomplete
}

func (t *cTypes) referredBy(e *dwarf.Entry) btf.Type {
	switch reference := e.Val(dwarf.AttrType).(type) {
	case nil:
		return &btf.Void{}
	case dwarf.Offset:
		return t.atOffset(reference)
	}
	return unreadable()
}

func (t *cTypes) atOffset(offset dwarf.Offset) btf.Type {
	if t.made[offset] == nil {
		t.made[offset] = unreadable()
		if e := t.data.entry(offset); e != nil && t.depth < maxNesting {
			t.depth++
			t.made[offset] = t.convert(e)
			t.depth--
		}
	}
	return t.made[offset]
}

// holding notes the weight of a type that holds another.
func (t *cTypes) holding(outer btf.Type, inner btf.Type) btf.Type {
	t.weights[outer] += 1 + t.weights[inner]
	return outer
}
