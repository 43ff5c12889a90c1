package sema

import (
	"math"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
)

// A label collects the paths that lead to one place.
type label struct {
	*Label
	arrivals []arrival
	// newestCell is the last cell that was made before the label. Variables with later cells are
	// out of scope at it.
	newestCell int
	// dropsVariables says that no code after the label reads a variable, so the paths need not be merged.
	dropsVariables bool
}

// An arrival is one jump to a label, with what was known on its path.
type arrival struct {
	jump   *Node
	env    *env
	values list
}

func (b *builder) newLabel() *label { return &label{Label: &Label{}, newestCell: b.cells} }

func newGotoLabel() *label { return &label{Label: &Label{}, newestCell: math.MaxInt} }

func (b *builder) arrive(to *label, jump *Node, e *env, values list) {
	jump.Label = to.Label
	to.arrivals = append(to.arrivals, arrival{b.add(jump), e, values})
	b.jumpLog = append(b.jumpLog, to)
}

// jump ends the current path, if there is one, at a label.
func (b *builder) jump(to *label, values list) { b.leave(to, &Node{Op: OpJump}, values) }

func (b *builder) leave(to *label, jump *Node, values list) {
	if b.env != nil {
		b.arrive(to, jump, b.env, values)
		b.env = nil
	}
}

// jumpIf jumps to a label if the truth of t equals when. The path ends here if it always does.
func (b *builder) jumpIf(t term, when bool, to *label, values list) {
	b.leaveIf(t, when, to, "", values)
}

func (b *builder) leaveIf(t term, when bool, to *label, fault string, values list) {
	truthy, falsy := b.truths(t)
	if !when {
		truthy, falsy = falsy, truthy
	}
	if !truthy {
		return
	}
	if !falsy {
		b.leave(to, &Node{Op: OpJump, At: t.at, Fault: fault, GoesOn: to != b.abort}, values)
		b.stopIfUnreachable()
	}
	cond := b.node(t)
	jump := &Node{Op: OpJumpIf, At: t.at, Args: []*Node{cond}, Fault: fault, GoesOn: to != b.abort}
	if when {
		jump.Int = 1
	}
	var taken *env
	if !to.dropsVariables {
		taken = b.env.clone()
		taken.assume(cond, when)
	}
	b.arrive(to, jump, taken, values)
	b.env.assume(cond, !when)
}

// truths reports whether a test of t may succeed, and whether it may fail.
func (b *builder) truths(t term) (truthy, falsy bool) {
	b.requireUsable(t)
	switch v := t.value.(type) {
	case *Node:
		return b.env.typeOf(v).CanBeTruthy(), b.env.typeOf(v).CanBeFalsy()
	case known:
		falsy = v.Value == nil || v.Value == capture.Bool(false)
	case keyedAggregation:
		b.node(t) // fails
	}
	return !falsy, falsy
}

// faultIf causes a fault if the truth of t equals when. That ends the innermost try, or else the
// firing.
func (b *builder) faultIf(t term, when bool, fault string) {
	switch {
	case b.catch == nil:
		b.leaveIf(t, when, b.abort, fault, list{})
	case b.catch.fallback == nil:
		b.jumpIf(t, when, b.catch.label, single(known{}, t.at))
	default:
		b.leaveIf(t, when, b.catch.label, fault, single(b.catch.fallback, t.at))
	}
}

// A catcher is where the faults inside a try lead. If it has a fallback, they are still counted.
type catcher struct {
	*label
	fallback value
}

// expectsFaults reports whether the script has said that the current expression may have no value.
func (b *builder) expectsFaults() bool { return b.catch != nil && b.catch.fallback == nil }

// faultOn causes a fault if cond, which the checker has made, is true.
func (b *builder) faultOn(cond *Node, fault string) { b.faultIf(term{cond, cond.At}, true, fault) }

// place continues at a label, and returns the values that the paths pass to it. If no path leads
// there, b.env is nil afterwards.
func (b *builder) place(l *label, at diag.Span) list {
	b.jump(l, list{})
	if len(l.arrivals) == 0 {
		return list{}
	}
	b.add(&Node{Op: OpLabel, Label: l.Label})
	switch {
	case l.dropsVariables:
		return list{}
	case len(l.arrivals) == 1:
		b.env = l.arrivals[0].env
		return l.arrivals[0].values
	}
	return b.merge(l, at)
}

// choose evaluates a choice between several values. The function alternatives may jump to done with
// a value, and returns the value for the case that it does not.
func (b *builder) choose(at diag.Span, alternatives func(done *label) value) value {
	done := b.newLabel()
	b.path(func() { b.jump(done, single(alternatives(done), at)) })
	result := b.place(done, at)
	b.stopIfUnreachable()
	return result.terms[0].value
}
