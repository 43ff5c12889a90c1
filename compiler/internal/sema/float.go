package sema

import (
	"math"
	"math/big"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// BPF has no floating point. A float that a probe reads is kept as the bits of a double, and is
// compared by integer operations on those.

const (
	fractionBits = 52
	infinityBits = 0x7ff << fractionBits
)

const floatHint = "a probe can compare a float, print it, store it and emit it; compute with it in a handler"

// floatValue reads a float or a double.
func (r *reader) floatValue(place cPlace, size int, at diag.Span) *Node {
	bits := r.bits(place, 0, 8*size, false, at)
	if size < types.WordSize {
		bits = r.toDouble(bits, at)
	}
	return r.apply(OpConvert, types.Type{Kind: types.Float}, at, bits)
}

// toDouble converts the bits of a float to those of the equal double.
func (b *builder) toDouble(bits *Node, at diag.Span) *Node {
	const narrowFraction, narrowInfinity, biasChange = 23, 0xff << 23, 1023 - 127
	with := func(op Op, x *Node, n int64) *Node { return b.word(op, at, x, intNode(n)) }
	below := func(x *Node, n int64) *Node { return b.test(OpLess, at, x, intNode(n)) }
	magnitude := with(OpAnd, bits, math.MaxInt32)
	// A subnormal float is a normal double. Its fraction is shifted up until its first 1 is the
	// lowest bit of the exponent, and the exponent is lowered by as much.
	shifted, exponent := magnitude, b.word(OpSelect, at, below(magnitude, narrowInfinity), intNode(biasChange), intNode(0x7ff-0xff))
	for step := int64(16); step > 0; step /= 2 {
		isSmall := below(shifted, 2<<narrowFraction>>step)
		shifted = b.word(OpSelect, at, isSmall, with(OpShiftLeft, shifted, step), shifted)
		exponent = b.word(OpSelect, at, isSmall, with(OpSub, exponent, step), exponent)
	}
	wide := b.word(OpAdd, at, with(OpShiftLeft, shifted, fractionBits-narrowFraction), with(OpShiftLeft, exponent, fractionBits))
	sign := with(OpShiftLeft, with(OpShiftRight, bits, 31), 63)
	return b.word(OpOr, at, sign, b.word(OpSelect, at, below(magnitude, 1), intNode(0), wide))
}

// comparesFloats reports whether one of two operands is a float that a probe has read, and the other
// is a number too.
func (b *builder) comparesFloats(left, right term) bool {
	isNumber := func(t term) bool {
		_, isConstant := numberOf(t.value)
		return isConstant || b.runTimeType(t).Kind == types.Int || b.runTimeType(t).Kind == types.Float
	}
	return b.runTimeType(left).Kind == types.Float && isNumber(right) || b.runTimeType(right).Kind == types.Float && isNumber(left)
}

// floatOperand returns an operand of such a comparison as a float.
func (b *builder) floatOperand(t term) *Node {
	f, isConstant := numberOf(t.value)
	switch n, isInt := constantOf[capture.Int](t.value); {
	case isInt && new(big.Float).SetInt64(int64(n)).Cmp(big.NewFloat(f)) != 0:
		fail(t.at, "", "no float equals %d exactly, so a probe cannot compare one with it", n)
	case isConstant:
		return b.apply(OpConvert, types.Type{Kind: types.Float}, t.at, intNode(int64(math.Float64bits(f))))
	case b.runTimeType(t).Kind == types.Int:
		fail(t.at, floatHint, "a float can be compared with a constant or another float, and %s is neither", quote(t.at))
	case b.runTimeType(t).True:
		b.requirePresent(t, "compared with a number")
	}
	return b.node(t)
}

// compareFloats applies OpLess, OpLessEqual or OpEqual to two floats, and gives 1 or 0.
func (b *builder) compareFloats(op Op, x, y *Node, at diag.Span) *Node {
	holds, ranks := intNode(1), make([]*Node, 2)
	for i, operand := range []*Node{x, y} {
		// Floats of one sign are in the order of their bits. Both zeros get the rank 0.
		bits := b.word(OpConvert, at, operand)
		magnitude := b.word(OpAnd, at, bits, intNode(math.MaxInt64))
		ranks[i] = b.word(OpSelect, at, b.test(OpLess, at, bits, intNode(0)), b.word(OpSub, at, intNode(0), magnitude), magnitude)
		isNaN := b.test(OpLess, at, intNode(infinityBits), magnitude)
		holds = b.word(OpSelect, at, isNaN, intNode(0), holds)
	}
	return b.word(OpSelect, at, b.test(op, at, ranks...), holds, intNode(0))
}

func (b *builder) orderFloats(left, right term, op Op, at diag.Span) value {
	b.requirePresent(left, "put in order")
	b.requirePresent(right, "put in order")
	return b.test(OpEqual, at, b.compareFloats(op, b.floatOperand(left), b.floatOperand(right), at), intNode(1))
}

func (b *builder) equalFloats(left, right term, at diag.Span) value {
	x, y := b.floatOperand(left), b.floatOperand(right)
	// If one of them is nil or false, they are compared as any other values are.
	plainly := b.word(OpSelect, at, b.test(OpEqual, at, x, y), intNode(1), intNode(0))
	equal := b.word(OpSelect, at, x, b.word(OpSelect, at, y, b.compareFloats(OpEqual, x, y, at), plainly), plainly)
	return b.test(OpEqual, at, equal, intNode(1))
}
