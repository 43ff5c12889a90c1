package sema

import (
	"slices"

	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// A cell is something that can be assigned to: a variable, or a record's field.
type cell struct {
	id       int
	name     string
	variable *syntax.Variable
	record   *record
}

func (b *builder) newCell(name string) *cell {
	b.cells++
	return &cell{id: b.cells, name: name}
}

func (of *cell) number() int { return of.id }

func sortCells(cells []*cell) []*cell {
	slices.SortFunc(cells, func(a, b *cell) int { return a.id - b.id })
	return slices.Compact(cells)
}

// An env is what is known at one point of one path: the value of each cell, and the types that
// tests have narrowed.
type env struct {
	cells *trie[*cell, value]
	facts *trie[*Node, *types.Type] // the narrowed types
	// tested counts the nodes that any path has narrowed. It is shared by all paths, and gives
	// those nodes their numbers.
	tested *int
}

func (n *Node) number() int { return n.tested }

func newEnv() *env { return &env{tested: new(int)} }

func (e *env) clone() *env { return new(*e) }

// held returns a cell's value, or nil if the cell has not been set.
func (e *env) held(of *cell) value {
	if of == nil {
		return nil
	}
	return e.cells.get(of)
}

func (e *env) set(of *cell, v value) { e.cells = e.cells.with(of, v) }

// get returns a cell's value, and whether the cell exists on this path. A field that was never set
// exists, and is nil, wherever its record does.
func (e *env) get(of *cell) (value, bool) {
	if v := e.held(of); v != nil {
		return v, true
	}
	return known{}, of.record != nil && e.held(of.record.exists) != nil
}

func (e *env) typeOf(n *Node) types.Type {
	if t := e.facts.get(n); t != nil {
		return *t
	}
	return n.Type
}

// narrow notes that n has the type t from here on, on this path.
func (e *env) narrow(n *Node, t types.Type) {
	if n.tested == 0 {
		*e.tested++
		n.tested = *e.tested
	}
	e.facts = e.facts.with(n, &t)
}

// assume narrows the types that follow from a test of n with the given outcome.
func (e *env) assume(n *Node, truthy bool) {
	n = origin(n)
	if truthy {
		e.narrow(n, e.typeOf(n).Truthy())
	} else {
		e.narrow(n, e.typeOf(n).Falsy())
	}
	switch n.Op {
	case OpNot:
		e.assume(n.Args[0], !truthy)
	case OpEqual:
		e.assumeEqual(origin(n.Args[0]), n.Args[1].Type, truthy)
		e.assumeEqual(origin(n.Args[1]), n.Args[0].Type, truthy)
	}
}

func (e *env) assumeEqual(n *Node, other types.Type, equal bool) {
	t := e.typeOf(n)
	tag, fixed := other.FixedTag()
	switch {
	case equal && other.Kind == types.None:
		t = types.Type{Nil: t.Nil && other.Nil, False: t.False && other.False, True: t.True && other.True}
	case equal:
		t.Nil, t.False, t.True = t.Nil && other.Nil, t.False && other.False, t.True && other.True
	case fixed && tag != types.TagPayload:
		t.Nil, t.False, t.True = t.Nil && !other.Nil, t.False && !other.False, t.True && !other.True
	}
	if n.Op != OpConst && !t.IsEmpty() {
		e.narrow(n, t)
	}
}

// origin returns the node of which n is a narrowed view, or n itself.
func origin(n *Node) *Node {
	for n.Op == OpNarrow {
		n = n.Args[0]
	}
	return n
}
