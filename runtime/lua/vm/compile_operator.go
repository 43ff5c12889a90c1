package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

func (c *compiler) unary(e *syntax.Unary) expression {
	if e.Op == syntax.Not {
		return asExpression(c.condition(e))
	}
	op, operand, at := e.Op, c.term(e.Operand), c.site(e, events[e.Op])
	if op == syntax.Len {
		return func(f *frame) register {
			value := operand.in(f)
			if table, ok := value.ref.(*lua.LTable); ok && Metatable(table) == nil {
				return intRegister(Length(table))
			}
			f.at = at
			return f.thread.length(value.box())
		}
	}
	return func(f *frame) register {
		value := operand.in(f)
		return f.operate(at, op, value, value)
	}
}

func asExpression(holds condition) expression {
	return func(f *frame) register { return boolRegister(holds(f)) }
}

func (f *frame) operate(at *site, op syntax.Op, a, b register) register {
	if result, ok := onNumbers(op, a, b); ok {
		return result
	}
	f.at = at
	return f.thread.operate(op, a, b)
}

func (c *compiler) binary(e *syntax.Binary) expression {
	switch e.Op {
	case syntax.And, syntax.Or:
		left, right, goesOnIf := c.term(e.Left), c.term(e.Right), e.Op == syntax.And
		return func(f *frame) register {
			if value := left.in(f); value.isTrue() != goesOnIf {
				return value
			}
			return right.in(f)
		}
	case syntax.Concat:
		return c.concat(e)
	case syntax.Eq, syntax.Ne, syntax.Lt, syntax.Le, syntax.Gt, syntax.Ge:
		return asExpression(c.condition(e))
	}
	return c.arithmetic(e)
}

// arithmetic compiles an arithmetic or bitwise operator. Its closures test for the usual kinds of
// operand, and leave the others to operate.
func (c *compiler) arithmetic(e *syntax.Binary) expression {
	op, left, at := e.Op, c.term(e.Left), c.site(e, events[e.Op])
	keepsInts, divides, takesFloats := op.KeepsInts(), op.Divides(), op.IsArithmetic()
	if b, ok := c.constant(e.Right); ok && b.isInt() && keepsInts && b.bits != 0 {
		return func(f *frame) register {
			a := left.in(f)
			if a.isInt() {
				return intRegister(op.OnInts(a.bits, b.bits))
			}
			return f.operate(at, op, a, b)
		}
	}
	if b, ok := c.constant(e.Right); ok && b.isFloat() && takesFloats {
		return func(f *frame) register {
			a := left.in(f)
			if x, ok := a.toFloat(); ok {
				return floatRegister(op.OnFloats(x, b.float()))
			}
			return f.operate(at, op, a, b)
		}
	}
	right := c.term(e.Right)
	return func(f *frame) register {
		a, b := left.in(f), right.in(f)
		if a.isFloat() && b.isFloat() && takesFloats {
			return floatRegister(op.OnFloats(a.float(), b.float()))
		}
		if a.isInt() && b.isInt() && keepsInts && (!divides || b.bits != 0) {
			return intRegister(op.OnInts(a.bits, b.bits))
		}
		if takesFloats && (a.isFloat() || b.isFloat() || !keepsInts) {
			if x, ok := a.toFloat(); ok {
				if y, ok := b.toFloat(); ok {
					return floatRegister(op.OnFloats(x, y))
				}
			}
		}
		return f.operate(at, op, a, b)
	}
}

// concatOperands returns the operands of a .. b .. c, which are joined in one step.
func concatOperands(e *syntax.Binary) (operands []syntax.Expr) {
	for {
		right, ok := e.Right.(*syntax.Binary)
		if operands = append(operands, e.Left); !ok || right.Op != syntax.Concat {
			return append(operands, e.Right)
		}
		e = right
	}
}

func (c *compiler) concat(e *syntax.Binary) expression {
	operands := concatOperands(e)
	first, terms, at := c.reserve(len(operands)), make([]term, len(operands)), c.site(e, "__concat")
	for i, operand := range operands {
		terms[i] = c.term(operand)
	}
	return func(f *frame) register {
		values := f.slots[first : first+len(terms)]
		for i, t := range terms {
			values[i] = t.in(f)
		}
		f.at = at
		return f.thread.concatenate(values)
	}
}

// condition compiles an expression of which only the truth matters.
func (c *compiler) condition(e syntax.Expr) condition {
	defer c.nest()()
	switch e := e.(type) {
	case *syntax.Paren:
		return c.condition(e.Inner)
	case *syntax.Unary:
		if e.Op == syntax.Not {
			holds := c.condition(e.Operand)
			return func(f *frame) bool { return !holds(f) }
		}
	case *syntax.Binary:
		switch e.Op {
		case syntax.And:
			left, right := c.condition(e.Left), c.condition(e.Right)
			return func(f *frame) bool { return left(f) && right(f) }
		case syntax.Or:
			left, right := c.condition(e.Left), c.condition(e.Right)
			return func(f *frame) bool { return left(f) || right(f) }
		case syntax.Eq, syntax.Ne:
			return c.equality(e)
		case syntax.Lt, syntax.Le, syntax.Gt, syntax.Ge:
			return c.order(e)
		}
	}
	value := c.term(e)
	return func(f *frame) bool { return value.in(f).isTrue() }
}

func (c *compiler) equality(e *syntax.Binary) condition {
	left, wanted := c.term(e.Left), e.Op == syntax.Eq
	if b, ok := c.constant(e.Right); ok {
		return func(f *frame) bool {
			a := left.in(f)
			if a.isInt() && b.isInt() {
				return (a.bits == b.bits) == wanted
			}
			return rawEqual(b, a) == wanted
		}
	}
	right, at := c.term(e.Right), c.site(e, "__eq")
	return func(f *frame) bool {
		a, b := left.in(f), right.in(f)
		equal := rawEqual(a, b)
		if !equal && !a.isInt() && mayCallEq(a, b) {
			f.at = at
			result, found := f.thread.metamethod(syntax.Eq, a, b)
			equal = found && result.isTrue()
		}
		return equal == wanted
	}
}

func (c *compiler) order(e *syntax.Binary) condition {
	left, at := c.term(e.Left), c.site(e, events[e.Op])
	orEqual, reversed := e.Op == syntax.Le || e.Op == syntax.Ge, e.Op == syntax.Gt || e.Op == syntax.Ge
	right := c.term(e.Right)
	constant, isConstant := c.constant(e.Right)
	return func(f *frame) bool {
		a, b := left.in(f), constant
		if !isConstant {
			b = right.in(f)
		}
		if reversed {
			a, b = b, a
		}
		if a.isInt() && b.isInt() {
			return precedes(a.bits, b.bits, orEqual)
		} else if a.isFloat() && b.isFloat() {
			return precedes(a.float(), b.float(), orEqual)
		}
		f.at = at
		return f.thread.order(a, b, orEqual)
	}
}
