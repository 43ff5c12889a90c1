package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// atomicUpdate checks "place = place + n" as one atomic addition, if the place
// is in a map or a shared record and that does what the assignment would.
func (c *checker) atomicUpdate(s *syntax.Assign) bool {
	target, isIndex := s.Targets[0].(*syntax.Index)
	if !isIndex || len(s.Targets) != 1 || len(s.Values) != 1 {
		return false
	}
	old, fallback := oldValueIn(s.Values[0], spelling(target))
	if old == nil || old == unparen(s.Values[0]) {
		return false
	}
	start := c.snapshot()
	if !c.increase(target, s.Values[0], old, fallback) {
		c.rollBack(start)
		return false
	}
	return true
}

// oldValueIn finds the term of a sum that is the target, or "target or fallback".
func oldValueIn(sum syntax.Expr, target string) (old, fallback syntax.Expr) {
	sum = unparen(sum)
	e, isBinary := sum.(*syntax.Binary)
	switch {
	case !isBinary && spelling(sum) == target:
		return sum, nil
	case isBinary && e.Op == syntax.Or && spelling(unparen(e.Left)) == target:
		return sum, e.Right
	case !isBinary || e.Op != syntax.Add && e.Op != syntax.Sub:
		return nil, nil
	}
	if old, fallback = oldValueIn(e.Left, target); old == nil && e.Op == syntax.Add {
		return oldValueIn(e.Right, target)
	}
	return old, fallback
}

func (c *checker) increase(target *syntax.Index, sum, old, fallback syntax.Expr) bool {
	first := len(c.nodes)
	_, _, place := c.locate(target)
	// The script reads the key twice, and this reads it once.
	if place == nil || contains(c.nodes[first:], func(n *Node) bool { return n.Op.isVisible() || n.Op == OpRandom }) {
		return false
	}
	var initial capture.Value
	if fallback != nil {
		before := len(c.nodes)
		n, isInt := constantOf[capture.Int](c.expr(fallback).value)
		if initial = n; !isInt || contains(c.nodes[before:], func(n *Node) bool { return n.Op.isVisible() }) {
			return false
		}
	}
	if !c.state.canIncrease(*place, initial, c.tests.vouchedBy[spelling(target)]) {
		return false
	}
	amount, ok := c.amountIn(sum, old, *place, initial != nil && len(place.path) == 0)
	if !ok {
		return false
	}
	p := c.state.keyed(*place)
	c.shapes.useValue(p, types.Integer(), sum.Span())
	change := p.node(OpIncrease, types.Type{}, amount)
	if len(p.path) == 0 {
		change.Const = initial
	}
	c.state.update(p, change)
	return true
}

// canIncrease reports whether adding to a place's word is right for all that it
// may hold. Nil and false have the word 0.
func (sa *stateAccess) canIncrease(p statePlace, initial capture.Value, vouched bool) bool {
	t, _ := sa.shapes.typeAt(p)
	switch {
	case t.True || t.Kind != types.Int && t.Kind != types.None:
		return false
	case t.CanBeFalsy():
		return initial == capture.Int(0)
	case len(p.path) > 0:
		return !t.IsEmpty()
	}
	return initial != nil || vouched && !t.IsEmpty()
}

// amountIn evaluates a sum without its old value. That is then read last, which
// the script must have no way to tell.
func (c *checker) amountIn(sum, old syntax.Expr, p statePlace, cannotFault bool) (*Node, bool) {
	first, outer := len(c.nodes), c.standIns
	c.standIns = map[syntax.Expr]value{old: knownInt(0)}
	var amount *Node
	c.path(func() { amount = c.node(c.expr(sum)) })
	c.standIns = outer
	added := c.nodes[first:]
	visible := contains(added, func(n *Node) bool { return n.Op.isVisible() })
	_, solid := c.shapes.typeAt(p)
	return amount, amount != nil && !writes(added, p.state) && (!visible || cannotFault || p.key == nil && solid)
}
