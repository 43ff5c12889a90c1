package ssa

// expandComparisons replaces each comparison whose result is used as a value with bit arithmetic.
// BPF has comparisons only in branches, and each branch doubles the paths that the verifier must
// follow.
func expandComparisons(p *Program) {
	rebuild(p, func(b *Builder, v *Value) *Value {
		if !v.Op.isComparison() {
			return nil
		}
		op, x, y := v.Op, v.Args[0], v.Args[1]
		if op == OpEq || op == OpLe || op == OpULe {
			op, x, y = negate(op, x, y)
			return b.Immediate(OpXor, b.compareBits(op, x, y), 1)
		}
		return b.compareBits(op, x, y)
	})
}

// compareBits computes OpNe, OpLt or OpULt in a sign bit, and shifts that down to give 0 or 1.
func (b *Builder) compareBits(op Op, x, y *Value) *Value {
	differing, difference := b.Binary(OpXor, x, y), b.Binary(OpSub, x, y)
	var sign *Value
	switch {
	case op == OpNe && possibleBits(differing) == 1:
		return differing
	case op == OpNe:
		sign = b.Binary(OpOr, differing, b.Negate(differing))
	case int64(possibleBits(x)|possibleBits(y)) >= 0 || op == OpLt && difference == x:
		sign = difference // it cannot overflow
	case op == OpLt:
		// If the signs of x and y differ, the sign of x decides. Otherwise the sign of the
		// difference does.
		sign = b.Binary(OpXor, difference, b.Binary(OpAnd, differing, b.Binary(OpXor, difference, x)))
	default:
		// Likewise, but the top bit of y decides.
		sign = b.Binary(OpXor, difference, b.Binary(OpAnd, differing, b.Binary(OpXor, difference, y)))
	}
	return b.Immediate(OpShr, sign, 63)
}
