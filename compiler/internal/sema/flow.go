package sema

import (
	"math"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
)

// A label gathers the paths that lead to one place.
type label struct {
	*Label
	arrivals []arrival
	// Variables whose cells are newer than this are out of scope there.
	newestCell int
	// forgets says that nothing after the label looks at any variable.
	forgets bool
}

type arrival struct {
	jump   *Node
	env    *env
	values list
}

func (c *checker) newLabel() *label { return &label{Label: &Label{}, newestCell: c.cells} }

func newGotoLabel() *label { return &label{Label: &Label{}, newestCell: math.MaxInt} }

func (c *checker) arrive(to *label, jump *Node, e *env, values list) {
	jump.Label = to.Label
	to.arrivals = append(to.arrivals, arrival{c.add(jump), e, values})
	c.jumpLog = append(c.jumpLog, to)
}

// jump ends the current path, if there is one, at a label.
func (c *checker) jump(to *label, values list) { c.leave(to, &Node{Op: OpJump}, values) }

func (c *checker) leave(to *label, jump *Node, values list) {
	if c.env != nil {
		c.arrive(to, jump, c.env, values)
		c.env = nil
	}
}

// jumpIf leaves for a label if t's truth is when. The path ends if it always is.
func (c *checker) jumpIf(t term, when bool, to *label, values list) {
	c.leaveIf(t, when, to, "", values)
}

func (c *checker) leaveIf(t term, when bool, to *label, fault string, values list) {
	truthy, falsy := c.truths(t)
	if !when {
		truthy, falsy = falsy, truthy
	}
	if !truthy {
		return
	}
	if !falsy {
		c.leave(to, &Node{Op: OpJump, At: t.at, Fault: fault}, values)
		c.mustGoOn()
	}
	cond := c.node(t)
	jump := &Node{Op: OpJumpIf, At: t.at, Args: []*Node{cond}, Fault: fault}
	if when {
		jump.Int = 1
	}
	var taken *env
	if !to.forgets {
		taken = c.env.clone()
		taken.assume(cond, when)
	}
	c.arrive(to, jump, taken, values)
	c.env.assume(cond, !when)
}

// truths reports whether a test of t may succeed, and whether it may fail.
func (c *checker) truths(t term) (truthy, falsy bool) {
	c.usable(t)
	switch v := t.value.(type) {
	case *Node:
		return c.env.typeOf(v).CanBeTruthy(), c.env.typeOf(v).CanBeFalsy()
	case known:
		falsy = v.Value == nil || v.Value == capture.Bool(false)
	case bucket:
		c.node(t) // fails
	}
	return !falsy, falsy
}

// faultIf ends the firing, or the innermost try, if t's truth is when.
func (c *checker) faultIf(t term, when bool, fault string) {
	if c.catch != nil {
		c.jumpIf(t, when, c.catch, single(known{}, t.at))
	} else {
		c.leaveIf(t, when, c.abort, fault, list{})
	}
}

// faultOn is faultIf for a condition that the checker made.
func (c *checker) faultOn(cond *Node, fault string) { c.faultIf(term{cond, cond.At}, true, fault) }

// place goes on at a label, and returns the values that the paths bring. If no
// path leads there, c.env is nil.
func (c *checker) place(l *label, at diag.Span) list {
	c.jump(l, list{})
	if len(l.arrivals) == 0 {
		return list{}
	}
	c.add(&Node{Op: OpLabel, Label: l.Label})
	switch {
	case l.forgets:
		return list{}
	case len(l.arrivals) == 1:
		c.env = l.arrivals[0].env
		return l.arrivals[0].values
	}
	return c.merge(l, at)
}

// choose returns the value of the one alternative that jumps to done, or else
// what alternatives returns.
func (c *checker) choose(at diag.Span, alternatives func(done *label) value) value {
	done := c.newLabel()
	c.path(func() { c.jump(done, single(alternatives(done), at)) })
	result := c.place(done, at)
	c.mustGoOn()
	return result.terms[0].value
}
