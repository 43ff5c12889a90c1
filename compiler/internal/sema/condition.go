package sema

import (
	"strings"

	"gtr/compiler/types"
	"gtr/dsl/diag"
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
			c.tested = e
		}
		t := c.expr(e)
		// "x or default" may well give an integer, and tests nothing by mistake.
		if !carry || !when {
			c.noteTest(e, t)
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
		c.tested = unparen(e.Left)
		c.branchWith(e.Left, e.Op == syntax.Or, done, true)
		c.mustGoOn()
		return c.expr(e.Right).value
	})
	if n, isNode := v.(*Node); isNode && (e.Op == syntax.And || n.Op != OpParam) {
		n.lenient = true
	}
	return v
}

// A suspect is a test of an integer. It is a mistake unless its variable holds
// nil or false at some other time.
type suspect struct {
	at       diag.Span
	variable *syntax.Variable
}

func (c *checker) noteTest(e syntax.Expr, t term) {
	c.vouchFor(e)
	n, isNode := t.value.(*Node)
	if !isNode || n.lenient || !n.Type.Is(types.Int) {
		return
	}
	s := suspect{at: t.at}
	if name, ok := unparen(e).(*syntax.Name); ok {
		s.variable = name.Var
	}
	c.suspects = append(c.suspects, s)
}

func (c *checker) failOnSuspects() {
	for _, s := range c.suspects {
		if !c.mayFail[s.variable] {
			c.fail(s.at, "0 is true in Lua; compare it: ~= 0", "%s is an integer that cannot be nil, so this test always succeeds", quote(s.at))
		}
	}
}

// vouchFor notes that the script has looked at e, or set it. Arithmetic on e is
// then no mistake, though another CPU may still make it nil: that is a fault.
func (c *checker) vouchFor(e syntax.Expr) {
	switch e := unparen(e).(type) {
	case *syntax.Index, *syntax.Call:
		if text := spelling(e); !c.vouchedBy[text] {
			c.vouchedBy[text], c.vouchLog = true, append(c.vouchLog, text)
		}
	}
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
