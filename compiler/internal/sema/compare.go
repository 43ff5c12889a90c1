package sema

import (
	"fmt"
	"math"
	"net/netip"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

func (b *builder) equal(left, right term, at diag.Span) value {
	b.requireUsable(left)
	b.requireUsable(right)
	if b.isTable(left) && b.isTable(right) {
		return b.sameTable(left, right, at)
	}
	if b.comparesFloats(left, right) {
		return b.equalFloats(left, right, at)
	}
	left, right = b.comparable(left, right), b.comparable(right, left)
	x, leftIsConstant := b.env.constant(left.value)
	y, rightIsConstant := b.env.constant(right.value)
	if leftIsConstant && rightIsConstant {
		return knownBool(x == y)
	}
	leftType, rightType := b.runTimeType(left), b.runTimeType(right)
	if leftType.IsEmpty() || rightType.IsEmpty() {
		return knownBool(left.value == right.value)
	}
	samePayload := leftType.Kind != types.None && (leftType.Kind == rightType.Kind || leftType.Kind.IsWord() && rightType.Kind.IsWord())
	if b.guessing && !samePayload && leftType.Kind != types.None && rightType.Kind != types.None {
		// One of the two kinds may be only a guess, which this comparison shows to be wrong.
		fail(at, "", "values of different kinds are never equal")
	}
	if !samePayload && (!leftType.Nil || !rightType.Nil) && (!leftType.False || !rightType.False) && (!leftType.True || !rightType.True) {
		return knownBool(false)
	}
	return b.test(OpEqual, at, b.node(left), b.node(right))
}

func (b *builder) isTable(t term) bool {
	_, isTable := constantOf[*capture.Table](t.value)
	_, isRecord := t.value.(*record)
	return isTable || isRecord || b.runTimeType(t).Kind == types.Record
}

func (b *builder) sameTable(left, right term, at diag.Span) value {
	x, leftIsCaptured := constantOf[*capture.Table](left.value)
	y, rightIsCaptured := constantOf[*capture.Table](right.value)
	if !leftIsCaptured || !rightIsCaptured || x != y && (metamethod(x, "__eq") != nil || metamethod(y, "__eq") != nil) {
		fail(at, "compare their fields", "a probe cannot compare two records")
	}
	return knownBool(x == y)
}

// comparable converts t for a comparison with other, and refuses the comparisons that are always a
// mistake.
func (b *builder) comparable(t, other term) term {
	if _, isKeyed := t.value.(keyedAggregation); isKeyed {
		b.node(t) // fails
	}
	kind, otherKind := b.runTimeType(t).Kind, b.runTimeType(other).Kind
	n, isInt := constantOf[capture.Int](t.value)
	switch {
	case isBuiltin(other.value) && (kind == types.Int || kind == types.String):
		fail(other.at, "to call it, add ()", "%s is a function, and never equals %s", quote(other.at), b.describe(t))
	case otherKind == types.Pointer && isInt && n == 0:
		fail(t.at, fmt.Sprintf("a NULL pointer is nil: write %s == nil", shortText(other.at)), "a pointer is never 0")
	case otherKind == types.Pointer && kind == types.String:
		fail(other.at, fmt.Sprintf("read the string that it points to with str(%s)", shortText(other.at)), "a pointer never equals a string")
	case kind == types.String && isNamed(other.value):
		fail(other.at, fmt.Sprintf("compare its name: nameof(%s)", shortText(other.at)), "%s is a number, and never equals a string", quote(other.at))
	case kind == types.String && otherKind == types.Float:
		fail(t.at, "write the number without quotes", "a float never equals a string")
	case otherKind == types.Symbol && kind == types.String:
		fail(other.at, `compare addresses, as in addr == kaddr("name"), or compare the name in host code`,
			"a symbol never equals a string: its name is known only on the host")
	case (otherKind == types.Container || otherKind == types.Cgroup) && kind == types.String:
		fail(other.at, "choose what to trace with --container, --unit or --cgroup, or compare the name in host code",
			"a %s never equals a string: its name is known only on the host", otherKind)
	case otherKind == types.Address && kind == types.String:
		address, err := netip.ParseAddr(b.constantString(t, "a string that is compared with an IP address"))
		if err != nil {
			fail(t.at, "", "%s is not an IP address", quote(t.at))
		}
		return term{known{Value: capture.Packed{Kind: types.Address, Data: string(address.AsSlice())}}, t.at}
	case isInt && n < 0:
		requireSign(other)
	}
	return t
}

// isNamed reports whether v is an integer for which nameof has names.
func isNamed(v value) bool {
	n, isNode := v.(*Node)
	if !isNode || n.Type.Kind != types.Int || n.display == nil {
		return false
	}
	display := n.display()
	return display != nil && display.Names != nil
}

// requireSign refuses t if it is a register of unknown type, whose sign cannot be known.
func requireSign(t term) {
	if n, isNode := t.value.(*Node); isNode && n.untyped {
		fail(t.at, fmt.Sprintf(`say what it is, as in cast("int", %s) or cast("long", %[1]s)`, shortText(t.at)),
			"%s is a register of unknown type, so its sign is not known", quote(t.at))
	}
}

// refusePointerSign refuses t if it is a pointer whose sign is being tested. That is meant as a
// test for an error, and a cast alone would not make it one.
func (b *builder) refusePointerSign(t term) {
	if b.runTimeType(t).Kind == types.Pointer {
		fail(t.at, fmt.Sprintf(`every kernel address is negative; to find errors, write local n = cast("long", %s), and test n < 0 and n >= -4095`, shortText(t.at)),
			"an operand of a comparison must be an integer, not %s", b.describe(t))
	}
}

// order evaluates left < right, or left <= right.
func (b *builder) order(left, right term, orEqual bool, at diag.Span) value {
	if folded, ok := foldOrder(left.value, right.value, orEqual); ok {
		return folded
	}
	op := OpLess
	if orEqual {
		op = OpLessEqual
	}
	leftType, rightType := b.runTimeType(left), b.runTimeType(right)
	switch {
	case b.comparesFloats(left, right):
		return b.orderFloats(left, right, op, at)
	case leftType.Kind == types.String && rightType.Kind == types.String:
		fail(at, "use ==, :startswith or :byte", "a probe cannot put strings in order")
	case leftType.Kind == types.Pointer && rightType.Kind == types.Pointer:
		b.requirePresent(left, "put in order")
		b.requirePresent(right, "put in order")
		if orEqual {
			return b.test(OpNot, at, b.test(OpUnsignedLess, at, b.node(right), b.node(left)))
		}
		return b.test(OpUnsignedLess, at, b.node(left), b.node(right))
	}
	if f, isNumber := numberOf(left.value); isNumber && f <= 0 {
		b.refusePointerSign(right)
		requireSign(right)
	}
	if f, isNumber := numberOf(right.value); isNumber && f <= 0 {
		b.refusePointerSign(left)
		requireSign(left)
	}
	const role = "an operand of a comparison"
	if f, isFloat := constantOf[capture.Float](right.value); isFloat {
		return b.belowFraction(b.integer(left, role), float64(f), true, at)
	}
	if f, isFloat := constantOf[capture.Float](left.value); isFloat {
		return b.belowFraction(b.integer(right, role), float64(f), false, at)
	}
	return b.test(op, at, b.integer(left, role), b.integer(right, role))
}

// belowFraction evaluates x < f if below is set, and else x > f. No integer equals f, so it serves
// for <= and >= too.
func (b *builder) belowFraction(x *Node, f float64, below bool, at diag.Span) value {
	if math.IsNaN(f) || math.Abs(f) >= math.MaxInt64 {
		return knownBool(below && f > 0 || !below && f < 0)
	}
	floor := intNode(int64(math.Floor(f)))
	if below {
		return b.test(OpLessEqual, at, x, floor)
	}
	return b.test(OpLess, at, floor, x)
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
	// As floats, the largest integers round up to 2^63. The float constant 2^63 is greater than all
	// of them, so a tie between an integer and a float means that the integer is less.
	_, leftIsInt := constantOf[capture.Int](left)
	_, rightIsInt := constantOf[capture.Int](right)
	return knownBool(x < y || x == y && (leftIsInt || orEqual && !rightIsInt)), leftIsNumber && rightIsNumber
}
