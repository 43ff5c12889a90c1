package sema

import (
	"gtr/compiler/builtin"
	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/number"
	"gtr/dsl/syntax"
)

// expr evaluates e to one value.
func (c *checker) expr(e syntax.Expr) term {
	c.steps.step(e.Span())
	if v, ok := c.substitutes[e]; ok {
		return term{v, e.Span()}
	}
	v := c.evaluate(e)
	switch e.(type) {
	case *syntax.Index, *syntax.Call:
		if n, isNode := v.(*Node); isNode && c.tests.nilChecked[normalisedText(e)] {
			n.nilChecked = true
		}
	}
	return term{v, e.Span()}
}

func (c *checker) evaluate(e syntax.Expr) value {
	switch e := e.(type) {
	case *syntax.Bool:
		return knownBool(e.Value)
	case *syntax.Int:
		return knownInt(e.Value)
	case *syntax.Float:
		return knownNumber(e.Value)
	case *syntax.String:
		return knownString(e.Value)
	case *syntax.Vararg, *syntax.Call:
		return c.spread(e, true).get(0, e.Span()).value
	case *syntax.Name:
		return c.name(e)
	case *syntax.Index:
		return c.indexExpr(e)
	case *syntax.Function:
		return c.closure(e)
	case *syntax.Table:
		return c.table(e)
	case *syntax.Paren:
		return c.expr(e.Inner).value
	case *syntax.Unary:
		return c.unary(e)
	case *syntax.Binary:
		return c.binary(e)
	}
	return known{}
}

func knownNumber(f float64) known {
	if n, whole := number.FloatToInt(f); whole {
		return knownInt(n)
	}
	return known{Value: capture.Float(f)}
}

// spread evaluates e to all its values if it is the last expression of a list, and else to one
// value.
func (c *checker) spread(e syntax.Expr, last bool) list {
	if last {
		switch e := e.(type) {
		case *syntax.Call:
			return c.call(e)
		case *syntax.Vararg:
			return c.frame.varargs
		}
	}
	return list{terms: []term{c.expr(e)}}
}

func (c *checker) exprs(all []syntax.Expr) (values list) {
	for i, e := range all {
		values = c.prepend(c.spread(e, i == len(all)-1), values.terms...)
	}
	return values
}

func (c *checker) name(e *syntax.Name) value {
	switch {
	case e.Var != nil:
		return c.variable(e.Var)
	case e.Env != nil:
		return c.index(term{c.variable(e.Env), e.At}, term{knownString(e.Name), e.At}, e.At)
	}
	v, defined := c.frame.outer.Globals[e.Name]
	if !defined {
		fail(e.At, c.unknownNameHint(e.Name), "unknown name '%s'", e.Name)
	}
	return known{Value: v}
}

func (c *checker) variable(v *syntax.Variable) value {
	of := c.frame.scope.find(v)
	if of == nil {
		return known{Value: c.frame.outer.Captures[v]}
	}
	if held := c.env.held(of); held != nil {
		return held
	}
	return unusable{problem: "'" + v.Name + "' is not set on every path that leads here"}
}

func (c *checker) unknownNameHint(name string) string {
	if name == "args" || name == "ret" || name == "ns" {
		return "take it as a parameter: function(args, ret, ns)"
	}
	if hint := bpftraceHint(name); hint != "" {
		return hint
	}
	var names []string
	if c.probe.GlobalNames != nil {
		names = c.probe.GlobalNames()
	}
	for s := c.frame.scope; s != nil; s = s.parent {
		names = append(names, s.cell.variable.Name)
	}
	for v := range c.frame.outer.Captures {
		names = append(names, v.Name)
	}
	for _, b := range builtin.All() {
		names = append(names, b.Name)
	}
	if hint := diag.DidYouMean(name, names); hint != "" {
		return hint
	}
	return "a probe sees only what was defined before probe() was called"
}
