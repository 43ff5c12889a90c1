package debuginfo

import (
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"
)

// cTypes converts DWARF types to BTF types, which are what gtr's compiler reads.
//
// The compiler walks types recursively, so two things hold however damaged the file is: no
// type contains itself, and every cycle of pointers passes through a named type.
type cTypes struct {
	data  *debugData
	known func(name string) []btf.Type

	mu   sync.Mutex
	made map[dwarf.Offset]btf.Type
	// weights counts the types that each type contains by value, at any depth.
	weights map[btf.Type]int
	depth   int
	// pending has the pointers whose targets are still to be converted. Putting those off
	// keeps the recursion shallow, and lets a struct point to itself.
	pending []pendingPointer
}

type pendingPointer struct {
	*btf.Pointer
	entry *dwarf.Entry
}

// maxWeight bounds the weight of a type, so that a walk over all its nested members stays
// short.
const maxWeight = 1 << 18

func newCTypes(data *debugData, known func(name string) []btf.Type) *cTypes {
	return &cTypes{data: data, known: known, made: map[dwarf.Offset]btf.Type{}, weights: map[btf.Type]int{}}
}

// of returns the type of a variable, or of a function's result.
func (t *cTypes) of(variable *dwarf.Entry) btf.Type {
	return t.withPointees(func() btf.Type { return t.referredBy(variable) })
}

// at returns the type that an entry itself defines.
func (t *cTypes) at(e *dwarf.Entry) btf.Type {
	return t.withPointees(func() btf.Type { return t.atOffset(e.Offset) })
}

func (t *cTypes) prototype(function *dwarf.Entry) *btf.FuncProto {
	return t.withPointees(func() btf.Type { return t.function(function) }).(*btf.FuncProto)
}

// withPointees calls start to convert a type, and then converts every type that it points to.
func (t *cTypes) withPointees(start func() btf.Type) btf.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.depth = 0
	typ := start()
	for len(t.pending) > 0 {
		p := t.pending[0]
		t.pending = t.pending[1:]
		if target, budget := t.referredBy(p.entry), maxNesting; isFinite(target, p.Pointer, &budget) {
			p.Target = target
		}
	}
	return typ
}

// isFinite reports whether a type can be written out as a C declaration of bounded length that
// does not mention other. Named types end the search, since a declaration gives only their
// names.
func isFinite(typ, other btf.Type, budget *int) bool {
	if *budget--; *budget < 0 || typ == other {
		return false
	}
	switch typ := typ.(type) {
	case *btf.Pointer:
		return isFinite(typ.Target, other, budget)
	case *btf.Const:
		return isFinite(typ.Type, other, budget)
	case *btf.Volatile:
		return isFinite(typ.Type, other, budget)
	case *btf.Restrict:
		return isFinite(typ.Type, other, budget)
	case *btf.Array:
		return isFinite(typ.Type, other, budget)
	case *btf.FuncProto:
		return isFinite(typ.Return, other, budget) && !slices.ContainsFunc(typ.Params, func(p btf.FuncParam) bool { return !isFinite(p.Type, other, budget) })
	}
	return true
}

// unreadable stands for a type that is damaged, or that is in a type unit, which gtr does not
// read.
func unreadable() btf.Type {
	return &btf.Fwd{Name: "?"}
}

func isUnreadable(typ btf.Type) bool {
	_, incomplete := btf.UnderlyingType(typ).(*btf.Fwd)
	return incomplete
}

// referredBy returns the type that an entry's DW_AT_type names.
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
		// ends the recursion if the type contains itself
		t.made[offset] = unreadable()
		if e := t.data.entry(offset); e != nil && t.depth < maxNesting {
			t.depth++
			t.made[offset] = t.convert(e)
			t.depth--
		}
	}
	return t.made[offset]
}

// addWeight records that outer contains inner, and returns outer.
func (t *cTypes) addWeight(outer btf.Type, inner btf.Type) btf.Type {
	t.weights[outer] += 1 + t.weights[inner]
	return outer
}
