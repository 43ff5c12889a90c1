package sema

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

func (c *checker) unary(e *syntax.Unary) value {
	t := c.expr(e.Operand)
	switch e.Op {
	case syntax.Not:
		c.tests.noteTest(e.Operand, t)
		return c.not(t)
	case syntax.Len:
		return c.length(t, e.At)
	case syntax.BitNot:
		return c.arithmeticAs(e.Op, syntax.BitXor, t, term{knownInt(-1), e.At}, e.At)
	}
	return c.arithmeticAs(e.Op, syntax.Sub, term{knownInt(0), e.At}, t, e.At)
}

func (b *builder) not(t term) value {
	if truthy, falsy := b.truths(t); truthy != falsy {
		return knownBool(falsy)
	}
	return b.test(OpNot, t.at, b.node(t))
}

func (c *checker) binary(e *syntax.Binary) value {
	if e.Op == syntax.And || e.Op == syntax.Or {
		return c.logical(e)
	}
	if _, isNil := e.Right.(*syntax.Nil); isNil {
		c.tests.tested = unparen(e.Left)
	}
	left := c.expr(e.Left)
	right := c.expr(e.Right)
	switch e.Op {
	case syntax.Eq, syntax.Ne:
		c.tests.noteNilCheck(e.Left)
		c.tests.noteNilCheck(e.Right)
		c.checkComparedName(e.Left, left, right)
		c.checkComparedName(e.Right, right, left)
		equal := c.equal(left, right, e.At)
		if e.Op == syntax.Ne {
			return c.not(term{equal, e.At})
		}
		return equal
	case syntax.Lt, syntax.Le:
		return c.order(left, right, e.Op == syntax.Le, e.At)
	case syntax.Gt, syntax.Ge:
		return c.order(right, left, e.Op == syntax.Ge, e.At)
	case syntax.Concat:
		return c.concat(left, right, e.At)
	}
	return c.arithmetic(e.Op, left, right, e.OpAt)
}

func (b *builder) arithmetic(op syntax.Op, left, right term, at diag.Span) value {
	return b.arithmeticAs(op, op, left, right, at)
}

// arithmeticAs applies op, but names the operator written in error messages. They differ for unary
// operators, which are computed as binary ones.
func (b *builder) arithmeticAs(written, op syntax.Op, left, right term, at diag.Span) value {
	if folded, ok := foldArithmetic(op, left.value, right.value); ok {
		return folded
	}
	role := "an operand of '" + written.String() + "'"
	if pointer := b.runTimeType(left); pointsToBytes(pointer) && (op == syntax.Add || op == syntax.Sub) {
		b.requirePresent(left, "added to")
		moved := b.word(integerOp(op), at, b.node(left), b.integer(right, role))
		return b.apply(OpConvert, pointer.OrNil(), at, moved)
	}
	if _, isNumber := numberOf(left.value); op == syntax.Div || op == syntax.Pow {
		if !isNumber {
			b.integer(left, role)
		}
		hint := map[syntax.Op]string{syntax.Div: "use // to divide integers", syntax.Pow: "multiply, or use 1 << n for a power of two"}
		fail(at, hint[op], "in a probe, '%s' works on constants only, since it gives a fraction", op)
	}
	x, y := b.integer(left, role), b.integer(right, role)
	if op == syntax.FloorDiv || op == syntax.Mod {
		b.faultIf(term{b.equal(term{right.value, at}, term{knownInt(0), at}, at), at}, true, "division by zero")
	}
	return b.word(integerOp(op), at, x, y)
}

// pointsToBytes reports whether t points to void or to bytes. Only then does adding n move the
// pointer by n bytes in C too.
func pointsToBytes(t types.Type) bool {
	if t.Kind != types.Pointer {
		return false
	}
	_, isVoid := btf.UnderlyingType(t.Target).(*btf.Void)
	return isVoid || types.ByteClassOf(t.Target) != types.NotBytes
}

func integerOp(op syntax.Op) Op {
	return [...]Op{
		syntax.Add: OpAdd, syntax.Sub: OpSub, syntax.Mul: OpMul, syntax.FloorDiv: OpFloorDiv, syntax.Mod: OpMod,
		syntax.BitAnd: OpAnd, syntax.BitOr: OpOr, syntax.BitXor: OpXor, syntax.Shl: OpShiftLeft, syntax.Shr: OpShiftRight,
	}[op]
}

func numberOf(v value) (float64, bool) {
	if n, ok := constantOf[capture.Int](v); ok {
		return float64(n), true
	}
	f, ok := constantOf[capture.Float](v)
	return float64(f), ok
}

func foldArithmetic(op syntax.Op, left, right value) (known, bool) {
	x, leftIsInt := constantOf[capture.Int](left)
	y, rightIsInt := constantOf[capture.Int](right)
	if leftIsInt && rightIsInt && op.KeepsInts() {
		if y == 0 && op.Divides() {
			return known{}, false
		}
		return knownInt(op.OnInts(int64(x), int64(y))), true
	}
	a, leftIsNumber := numberOf(left)
	b, rightIsNumber := numberOf(right)
	if !leftIsNumber || !rightIsNumber || op.IsBitwise() {
		return known{}, false
	}
	return knownNumber(op.OnFloats(a, b)), true
}

func (c *checker) length(t term, at diag.Span) value {
	typ := c.runTimeType(t)
	table, isTable := constantOf[*capture.Table](t.value)
	_, isRecord := t.value.(*record)
	switch v := t.value.(type) {
	case goSlice:
		return v.length
	case inRegisters:
		typ = types.Type{Kind: types.Pointer, Target: v.typ}
	}
	switch {
	case isTable && metamethod(table, "__len") != nil:
		return c.invoke(term{known{Value: metamethod(table, "__len")}, at}, list{terms: []term{t}}, at, nil).get(0, at).value
	case isTable:
		return knownInt(table.Length)
	case t.value == arguments{}:
		return knownInt(int64(len(c.site.numberedArgs())))
	case isRecord || typ.Kind == types.Record:
		c.requirePresent(t, "measured")
		return c.recordLength(t)
	case typ.Kind == types.Pointer:
		if array, ok := btf.UnderlyingType(typ.Target).(*btf.Array); ok && array.Nelems > 0 {
			return knownInt(int64(array.Nelems))
		}
	}
	if state, isState := constantOf[*capture.State](t.value); isState && state.Kind == capture.Map {
		return c.countEntries(state, at)
	} else if isState {
		fail(at, "take it in host code, or keep a count in shared{}", "a probe cannot take the length of %s", c.describe(t))
	}
	return c.stringLength(t, "the operand of '#'", at)
}
