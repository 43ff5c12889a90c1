package sema

import (
	"fmt"
	"math"
	"net/netip"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func (c *checker) equal(left, right term, at diag.Span) value {
	c.usable(left)
	c.usable(right)
	if c.isTable(left) && c.isTable(right) {
		return c.sameTable(left, right, at)
	}
	left, right = c.comparable(left, right), c.comparable(right, left)
	x, leftIsConstant := c.env.constant(left.value)
	y, rightIsConstant := c.env.constant(right.value)
	if leftIsConstant && rightIsConstant {
		return knownBool(x == y)
	}
	a, b := c.runTimeType(left), c.runTimeType(right)
	if a.IsEmpty() || b.IsEmpty() {
		return knownBool(left.value == right.value)
	}
	samePayload := a.Kind != types.None && (a.Kind == b.Kind || a.Kind.IsWord() && b.Kind.IsWord())
	if !samePayload && a.Kind != types.None && b.Kind != types.None {
		c.refuteGuess(at)
	}
	if !samePayload && (!a.Nil || !b.Nil) && (!a.False || !b.False) && (!a.True || !b.True) {
		return knownBool(false)
	}
	return c.test(OpEqual, at, c.node(left), c.node(right))
}

func (c *checker) isTable(t term) bool {
	_, isTable := constantOf[*capture.Table](t.value)
	_, isRecord := t.value.(*record)
	return isTable || isRecord || c.runTimeType(t).Kind == types.Record
}

func (c *checker) sameTable(left, right term, at diag.Span) value {
	x, leftIsCaptured := constantOf[*capture.Table](left.value)
	y, rightIsCaptured := constantOf[*capture.Table](right.value)
	if !leftIsCaptured || !rightIsCaptured || x != y && (metamethod(x, "__eq") != nil || metamethod(y, "__eq") != nil) {
		c.fail(at, "compare their fields", "a probe cannot compare two records")
	}
	return knownBool(x == y)
}

// comparable returns t as it is compared with other, and refuses the comparisons
// that are always a mistake.
func (c *checker) comparable(t, other term) term {
	if _, isBucket := t.value.(bucket); isBucket {
		c.node(t) // fails
	}
	kind, otherKind := c.runTimeType(t).Kind, c.runTimeType(other).Kind
	n, isInt := constantOf[capture.Int](t.value)
	switch {
	case isBuiltin(other.value) && (kind == types.Int || kind == types.String):
		c.fail(other.at, "to call it, add ()", "%s is a function, and never equals %s", quote(other.at), c.describe(t))
	case otherKind == types.Pointer && isInt && n == 0:
		c.fail(t.at, fmt.Sprintf("a NULL pointer is nil: write %s == nil", shortText(other.at)), "a pointer is never 0")
	case otherKind == types.Pointer && kind == types.String:
		c.fail(other.at, fmt.Sprintf("read the string that it points to with str(%s)", shortText(other.at)), "a pointer never equals a string")
	case otherKind == types.Symbol && kind == types.String:
		c.fail(other.at, `compare addresses, as in addr == kaddr("name"), or compare the name in host code`,
			"a symbol never equals a string: its name is known only on the host")
	case otherKind == types.Address && kind == types.String:
		address, err := netip.ParseAddr(c.constantString(t, "a string that is compared with an IP address"))
		if err != nil {
			c.fail(t.at, "", "%s is not an IP address", quote(t.at))
		}
		return term{known{Value: capture.Packed{Kind: types.Address, Data: string(address.AsSlice())}}, t.at}
	case isInt && n < 0:
		c.needSign(other)
	}
	return t
}

// needSign refuses a register of unknown type.
func (c *checker) needSign(t term) {
	if n, isNode := t.value.(*Node); isNode && n.untyped {
		c.fail(t.at, fmt.Sprintf(`say what it is, as in cast("int", %s) or cast("long", %[1]s)`, shortText(t.at)),
			"%s is a register of unknown type, so its sign is not known", quote(t.at))
	}
}

// order is left < right, or left <= right.
func (c *checker) order(left, right term, orEqual bool, at diag.Span) value {
	if folded, ok := foldOrder(left.value, right.value, orEqual); ok {
		return folded
	}
	a, b := c.runTimeType(left), c.runTimeType(right)
	switch {
	case a.Kind == types.String && b.Kind == types.String:
		c.fail(at, "use ==, :startswith or :byte", "a probe cannot put strings in order")
	case a.Kind == types.Pointer && b.Kind == types.Pointer:
		c.present(left, "put in order")
		c.present(right, "put in order")
		if orEqual {
			return c.test(OpNot, at, c.test(OpUnsignedLess, at, c.node(right), c.node(left)))
		}
		return c.test(OpUnsignedLess, at, c.node(left), c.node(right))
	}
	if f, isNumber := numberOf(left.value); isNumber && f <= 0 {
		c.needSign(right)
	}
	if f, isNumber := numberOf(right.value); isNumber && f <= 0 {
		c.needSign(left)
	}
	const role = "an operand of a comparison"
	if f, isFloat := constantOf[capture.Float](right.value); isFloat {
		return c.belowFraction(c.integer(left, role), float64(f), true, at)
	}
	if f, isFloat := constantOf[capture.Float](left.value); isFloat {
		return c.belowFraction(c.integer(right, role), float64(f), false, at)
	}
	op := OpLess
	if orEqual {
		op = OpLessEqual
	}
	return c.test(op, at, c.integer(left, role), c.integer(right, role))
}

// belowFraction is x < f if below is set, else x > f. No integer equals f.
func (c *checker) belowFraction(x *Node, f float64, below bool, at diag.Span) value {
	if math.IsNaN(f) || math.Abs(f) >= math.MaxInt64 {
		return knownBool(below && f > 0 || !below && f < 0)
	}
	floor := intNode(int64(math.Floor(f)))
	if below {
		return c.test(OpLessEqual, at, x, floor)
	}
	return c.test(OpLess, at, floor, x)
}

func foldOrder(left, right value, orEqual bool) (known, bool) {
	if x, ok := constantOf[capture.Int](left); ok {
		if y, ok := constantOf[capture.Int](right); ok {
			return knownBool(x < y || orEqual && x == y), true
		}
	}
	if x, ok := constantOf[capture.String](left); ok {
		y, ok := constantOf[capture.String](right)
		return knownBool(x < y || orEqual && x == y), ok
	}
	x, leftIsNumber := numberOf(left)
	y, rightIsNumber := numberOf(right)
	// The largest integers round up to 2^63, which as a constant is above them all.
	_, leftIsInt := constantOf[capture.Int](left)
	_, rightIsInt := constantOf[capture.Int](right)
	return knownBool(x < y || x == y && (leftIsInt || orEqual && !rightIsInt)), leftIsNumber && rightIsNumber
}
