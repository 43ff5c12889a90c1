package ssa

import "math/bits"

// simplify returns an existing value that equals v. If there is none it returns nil, and may have
// rewritten v to a cheaper form.
func (p *Program) simplify(v *Value) *Value {
	switch {
	case v.Op.IsArithmetic() || v.Op.isComparison():
		return p.simplifyBinary(v)
	case v.Op == OpSwap:
		if x, ok := v.Args[0].Constant(); ok {
			return p.Const(int64(bits.ReverseBytes64(uint64(x)) >> (64 - 8*v.Size)))
		}
	case v.Op == OpBound:
		if x, ok := v.Args[0].Constant(); ok {
			return p.Const(x & v.Int)
		}
	case v.Op == OpIndex:
		if x, ok := v.Args[1].Constant(); ok && 0 <= x && x <= v.Int && v.Args[0].Type == MapValue {
			v.Op, v.Int, v.Args = OpOffset, x, v.Args[:1]
			return p.simplify(v)
		}
	case v.Op == OpOffset:
		return p.simplifyOffset(v)
	case v.Op == OpPeek:
		// Move a constant from the address into the offset, so that all reads of one struct have
		// the same base and can be merged.
		if sum := v.Args[0]; sum.Op == OpAdd && sum.Args[1].Op == OpConst {
			v.Args[0], v.Int = sum.Args[0], v.Int+sum.Args[1].Int
		}
	case OpLoad <= v.Op && v.Op <= OpCompareExchange:
		if pointer := v.Args[0]; pointer.Op == OpOffset {
			v.Args[0], v.Int = pointer.Args[0], v.Int+pointer.Int
		}
	}
	return nil
}

func (p *Program) simplifyOffset(v *Value) *Value {
	base := v.Args[0]
	switch {
	case v.Int == 0:
		return base
	case base.Op == OpSlot || base.Op == OpGlobal:
		return p.float(floatingKey{base.Op, base.Int + v.Int, base.Slot, base.Map}, base.Type)
	case base.Op == OpOffset:
		v.Args[0], v.Int = base.Args[0], v.Int+base.Int
	}
	return nil
}

func (p *Program) simplifyBinary(v *Value) *Value {
	if v.Op.Commutes() && v.Args[0].Op == OpConst {
		v.Args[0], v.Args[1] = v.Args[1], v.Args[0]
	}
	x, y := v.Args[0], v.Args[1]
	switch {
	case x.Op == OpConst && y.Op == OpConst:
		return p.Const(Evaluate(v.Op, x.Int, y.Int))
	case y.Op == OpConst:
		return p.simplifyImmediate(v, x, y.Int)
	case x == y && (v.Op == OpAnd || v.Op == OpOr):
		return x
	case x == y && (v.Op == OpSub || v.Op == OpXor || v.Op.isComparison()):
		return p.Const(Evaluate(v.Op, 0, 0))
	}
	return nil
}

func (p *Program) simplifyImmediate(v, x *Value, n int64) *Value {
	rewrite := func(op Op, x, y *Value) *Value {
		v.Op, v.Args[0], v.Args[1] = op, x, y
		return p.simplifyBinary(v)
	}
	powerOfTwo := bits.OnesCount64(uint64(n)) == 1
	log := int64(bits.TrailingZeros64(uint64(n)))
	switch op := v.Op; {
	case op == OpSub:
		return rewrite(OpAdd, x, p.Const(-n))
	case op == OpMul && powerOfTwo:
		return rewrite(OpShl, x, p.Const(log))
	case op == OpUDiv && powerOfTwo:
		return rewrite(OpShr, x, p.Const(log))
	case op == OpUMod && powerOfTwo:
		return rewrite(OpAnd, x, p.Const(n-1))
	case OpShl <= op && op <= OpSar && n != n&63:
		return rewrite(op, x, p.Const(n&63))
	case n == 0 && (op == OpMul || op == OpUDiv):
		return p.Const(0)
	case n == 0 && op != OpAnd && op.IsArithmetic():
		return x
	case op.Commutes() && op.IsArithmetic() && x.Op == op && x.Args[1].Op == OpConst:
		return rewrite(op, x.Args[0], p.Const(Evaluate(op, x.Args[1].Int, n)))
	case op == OpAnd && x.Op == OpOr && x.Args[1].Op == OpConst && x.Args[1].Int&n == 0:
		return rewrite(OpAnd, x.Args[0], p.Const(n))
	case op == OpAnd && possibleBits(x)&uint64(n) == 0:
		return p.Const(0)
	case op == OpAnd && possibleBits(x)&^uint64(n) == 0:
		return x
	case op == OpShr && x.Op == OpShl && x.Args[1] == v.Args[1] && (n >= 32 || possibleBits(x.Args[0])>>(64-n) == 0):
		return rewrite(OpAnd, x.Args[0], p.Const(int64(^uint64(0)>>n)))
	case op == OpSar && int64(possibleBits(x)) >= 0:
		return rewrite(OpShr, x, p.Const(n))
	case op == OpShr && possibleBits(x)>>n == 0:
		return p.Const(0)
	case op == OpEq && n == 0 && x.Op.isComparison():
		return rewrite(negate(x.Op, x.Args[0], x.Args[1]))
	case (op == OpNe && n == 0 || op == OpEq && n == 1) && possibleBits(x) == 1:
		return x
	}
	return nil
}

// possibleBits returns a mask of the bits that may be set in v.
func possibleBits(v *Value) uint64 {
	const depth = 4 // keeps the cost constant
	return possibleBitsWithin(v, depth)
}

func possibleBitsWithin(v *Value, depth int) uint64 {
	arg := func(i int) uint64 { return possibleBitsWithin(v.Args[i], depth-1) }
	switch {
	case v.Op == OpConst:
		return uint64(v.Int)
	case v.Op.isComparison() || v.Op == OpPeeked:
		return 1
	case v.Op == OpLoad || v.Op == OpPeek || v.Op == OpSwap:
		return ^uint64(0) >> (64 - 8*v.Size)
	case depth == 0:
	case v.Op == OpAnd:
		return arg(0) & arg(1)
	case v.Op == OpOr || v.Op == OpXor:
		return arg(0) | arg(1)
	case v.Op == OpShr && v.Args[1].Op == OpConst:
		return arg(0) >> (v.Args[1].Int & 63)
	}
	return ^uint64(0)
}

// Evaluate applies an arithmetic operation or a comparison to constants.
func Evaluate(op Op, x, y int64) int64 {
	ux, uy := uint64(x), uint64(y)
	switch op {
	case OpAdd:
		return x + y
	case OpSub:
		return x - y
	case OpMul:
		return x * y
	case OpUDiv:
		if y == 0 {
			return 0
		}
		return int64(ux / uy)
	case OpUMod:
		if y == 0 {
			return x
		}
		return int64(ux % uy)
	case OpAnd:
		return x & y
	case OpOr:
		return x | y
	case OpXor:
		return x ^ y
	case OpShl:
		return x << (uy & 63)
	case OpShr:
		return int64(ux >> (uy & 63))
	case OpSar:
		return x >> (uy & 63)
	}
	if [...]bool{x == y, x != y, x < y, x <= y, ux < uy, ux <= uy}[op-OpEq] {
		return 1
	}
	return 0
}
