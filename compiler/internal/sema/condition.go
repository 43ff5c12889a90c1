package sema

import (
	"strings"

	"gtr/dsl/syntax"
)

// branch jumps to a label if the truth of e equals when. The path ends here if it always does.
func (c *checker) branch(e syntax.Expr, when bool, to *label) { c.branchWith(e, when, to, false) }

// branchWith is branch, and also passes the value of e to the label if carry is set.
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
		// In "x or default", x may well be an integer, and that is not a mistaken test.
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

// logical evaluates "and" and "or" for their value.
func (c *checker) logical(e *syntax.Binary) value {
	v := c.choose(e.At, func(done *label) value {
		c.tests.tested = unparen(e.Left)
		c.branchWith(e.Left, e.Op == syntax.Or, done, true)
		c.stopIfUnreachable()
		return c.expr(e.Right).value
	})
	if n, isNode := v.(*Node); isNode && (e.Op == syntax.And || n.Op != OpParam) {
		n.testable = true
	}
	return v
}

// normalisedText returns an expression's text without spaces, by which two uses of it can be matched. A
// very long expression keeps its spaces, to bound the cost.
func normalisedText(e syntax.Expr) string {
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
