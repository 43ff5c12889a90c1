package sema

import (
	"strings"

	"gtr/dsl/syntax"
)

// branch leaves for a label if e's truth is when. The path may end here.
func (c *checker) branch(e syntax.Expr, when bool, to *label) { c.branchWith(e, when, to, false) }

// branchWith is branch, and takes e's value along if carry is set.
func (c *checker) branchWith(e syntax.Expr, when bool, to *label, carry bool) {
	c.path(func() {
		switch e := e.(type) {
		case *syntax.Paren:
			c.branchWith(e.Inner, when, to, carry)
			return
		case *syntax.Unary:
			if e.Op == syntax.Not && !carry {
				c.branch(e.Operand, !when, to)
				return
			}
		case *syntax.Binary:
			if e.Op == syntax.And || e.Op == syntax.Or {
				c.branchOnLogical(e, when, to, carry)
				return
			}
		}
		if !carry {
			c.tests.tested = e
		}
		t := c.expr(e)
		// "x or default" may well give an integer, and tests nothing by mistake.
		if !carry || !when {
			c.tests.noteTest(e, t)
		}
		var values list
		if carry {
			values.terms = []term{t}
		}
		c.jumpIf(t, when, to, values)
	})
}

func (c *checker) branchOnLogical(e *syntax.Binary, when bool, to *label, carry bool) {
	if when == (e.Op == syntax.Or) {
		c.branchWith(e.Left, when, to, carry)
		c.branchWith(e.Right, when, to, carry)
		return
	}
	decided := c.newLabel()
	c.branch(e.Left, !when, decided)
	c.branchWith(e.Right, when, to, carry)
	c.place(decided, e.At)
}

// logical is the value of "and" and "or".
func (c *checker) logical(e *syntax.Binary) value {
	v := c.choose(e.At, func(done *label) value {
		c.tests.tested = unparen(e.Left)
		c.branchWith(e.Left, e.Op == syntax.Or, done, true)
		c.mustGoOn()
		return c.expr(e.Right).value
	})
	if n, isNode := v.(*Node); isNode && (e.Op == syntax.And || n.Op != OpParam) {
		n.lenient = true
	}
	return v
}

// spelling is the same for two expressions that differ only in their spaces, unless they are long.
func spelling(e syntax.Expr) string {
	const longest = 512
	text := e.Span().Text()
	if len(text) > longest {
		return text
	}
	return strings.Join(strings.Fields(text), "")
}

func unparen(e syntax.Expr) syntax.Expr {
	for {
		paren, ok := e.(*syntax.Paren)
		if !ok {
			return e
		}
		e = paren.Inner
	}
}
