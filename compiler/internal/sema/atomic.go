package sema

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/syntax"
)

// atomicUpdate tries to compile "place = place + n" as one atomic addition, and reports whether it
// did. That is possible if the place is in a map or a shared record, and the addition has the same
// effect as the assignment.
func (c *checker) atomicUpdate(s *syntax.Assign) bool {
	target, isIndex := s.Targets[0].(*syntax.Index)
	if !isIndex || len(s.Targets) != 1 || len(s.Values) != 1 {
		return false
	}
	old, fallback := oldValueIn(s.Values[0], normalisedText(target))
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

// oldValueIn finds the term of a sum that reads the assignment's target, either alone or as "target
// or fallback".
func oldValueIn(sum syntax.Expr, target string) (old, fallback syntax.Expr) {
	sum = unparen(sum)
	e, isBinary := sum.(*syntax.Binary)
	switch {
	case !isBinary && normalisedText(sum) == target:
		return sum, nil
	case isBinary && e.Op == syntax.Or && normalisedText(unparen(e.Left)) == target:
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
	// The script evaluates the key twice and the atomic update only once, so the key must have no
	// effect and must not be random.
	if place == nil || Contains(c.nodes[first:], func(n *Node) bool { return n.Op.isVisible() || n.Op == OpRandom }) {
		return false
	}
	var initial capture.Value
	if fallback != nil {
		before := len(c.nodes)
		n, isInt := constantOf[capture.Int](c.expr(fallback).value)
		if initial = n; !isInt || Contains(c.nodes[before:], func(n *Node) bool { return n.Op.isVisible() }) {
			return false
		}
	}
	if !c.state.canIncrease(*place, initial, c.tests.nilChecked[normalisedText(target)]) {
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

// canIncrease reports whether adding to the integer stored at a place is right for every value that
// the place may hold. Nil and false are stored with the integer 0.
func (sa *stateAccess) canIncrease(p statePlace, initial capture.Value, nilChecked bool) bool {
	t, _ := sa.shapes.typeAt(p)
	switch {
	case t.True || t.Kind != types.Int && t.Kind != types.None:
		return false
	case t.CanBeFalsy():
		return initial == capture.Int(0)
	case len(p.path) > 0:
		return !t.IsEmpty()
	}
	return initial != nil || nilChecked && !t.IsEmpty()
}

// amountIn evaluates a sum with 0 in place of the old value, which gives the amount to add. The
// atomic addition then reads the old value after all other terms, so amountIn fails if the script
// could observe that order.
func (c *checker) amountIn(sum, old syntax.Expr, p statePlace, cannotFault bool) (*Node, bool) {
	first, outer := len(c.nodes), c.substitutes
	c.substitutes = map[syntax.Expr]value{old: knownInt(0)}
	var amount *Node
	c.path(func() { amount = c.node(c.expr(sum)) })
	c.substitutes = outer
	added := c.nodes[first:]
	visible := Contains(added, func(n *Node) bool { return n.Op.isVisible() })
	_, alwaysRecords := c.shapes.typeAt(p)
	return amount, amount != nil && !writes(added, p.state) && (!visible || cannotFault || p.key == nil && alwaysRecords)
}
