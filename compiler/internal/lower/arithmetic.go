package lower

import (
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

func (f *function) arithmetic(n *sema.Node) value {
	x := f.word(n, 0)
	switch n.Op {
	case sema.OpSignExtend:
		return f.wordValue(n.Type, f.Extend(x, n.Size, true))
	case sema.OpSwap:
		return f.wordValue(n.Type, f.Swap(x, n.Size))
	case sema.OpSelect:
		return f.wordValue(n.Type, f.Select(f.truthy(f.arg(n, 0)), f.word(n, 1), f.word(n, 2)))
	}
	result := f.binary(n.Op, x, f.word(n, 1))
	if n.Type.Kind == types.None {
		return f.boolean(result)
	}
	return f.wordValue(n.Type, result)
}

func (p *Program) binary(op sema.Op, x, y *ssa.Value) *ssa.Value {
	switch op {
	case sema.OpFloorDiv:
		return p.floorDiv(x, y)
	case sema.OpMod:
		return p.mod(x, y)
	case sema.OpShiftLeft:
		return p.shift(ssa.OpShl, ssa.OpShr, x, y)
	case sema.OpShiftRight:
		return p.shift(ssa.OpShr, ssa.OpShl, x, y)
	case sema.OpMin:
		return p.Min(x, y)
	case sema.OpMax:
		return p.Max(x, y)
	}
	return p.Binary([...]ssa.Op{
		sema.OpAdd: ssa.OpAdd, sema.OpSub: ssa.OpSub, sema.OpMul: ssa.OpMul, sema.OpUnsignedDiv: ssa.OpUDiv,
		sema.OpAnd: ssa.OpAnd, sema.OpOr: ssa.OpOr, sema.OpXor: ssa.OpXor,
		sema.OpLess: ssa.OpLt, sema.OpLessEqual: ssa.OpLe, sema.OpUnsignedLess: ssa.OpULt,
	}[op], x, y)
}

// sign returns -1 for a negative x, else 0.
func (p *Program) sign(x *ssa.Value) *ssa.Value { return p.Immediate(ssa.OpSar, x, 63) }

func (p *Program) magnitude(x *ssa.Value) *ssa.Value {
	return p.Binary(ssa.OpSub, p.Binary(ssa.OpXor, x, p.sign(x)), p.sign(x))
}

// floorDiv implements Lua's // with unsigned division, since Linux 6.1 has no signed division.
func (p *Program) floorDiv(x, y *ssa.Value) *ssa.Value {
	if divisor, ok := y.Constant(); ok && divisor > 0 {
		// For a negative x, the floor of x/y is ~(~x / y).
		sign := p.sign(x)
		return p.Binary(ssa.OpXor, p.Binary(ssa.OpUDiv, p.Binary(ssa.OpXor, x, sign), y), sign)
	}
	// Where the signs differ, round the magnitude up, and then negate it.
	differ, divisor := p.sign(p.Binary(ssa.OpXor, x, y)), p.magnitude(y)
	dividend := p.Binary(ssa.OpAdd, p.magnitude(x), p.Binary(ssa.OpAnd, differ, p.Immediate(ssa.OpSub, divisor, 1)))
	return p.Binary(ssa.OpSub, p.Binary(ssa.OpXor, p.Binary(ssa.OpUDiv, dividend, divisor), differ), differ)
}

func (p *Program) mod(x, y *ssa.Value) *ssa.Value {
	if divisor, ok := y.Constant(); ok && divisor > 0 && divisor&(divisor-1) == 0 {
		return p.Immediate(ssa.OpAnd, x, divisor-1)
	}
	return p.Binary(ssa.OpSub, x, p.Binary(ssa.OpMul, p.floorDiv(x, y), y))
}

// shift implements Lua's shifts: a negative count shifts the other way, and a count of 64 or more
// gives 0.
func (p *Program) shift(op, opposite ssa.Op, x, count *ssa.Value) *ssa.Value {
	by := func(op ssa.Op, count *ssa.Value) *ssa.Value {
		return p.Keep(p.Immediate(ssa.OpULt, count, 64), p.Binary(op, x, count))
	}
	if n, ok := count.Constant(); ok && n >= 0 {
		return by(op, count)
	}
	return p.Binary(ssa.OpOr, by(op, count), by(opposite, p.Negate(count)))
}

func (p *Program) equal(a, b value) *ssa.Value {
	if tag, fixed := a.FixedTag(); fixed && a.Kind == types.None {
		return p.hasTag(b, tag)
	}
	if tag, fixed := b.FixedTag(); fixed && b.Kind == types.None {
		return p.hasTag(a, tag)
	}
	differences := p.Binary(ssa.OpXor, a.tag, b.tag)
	switch {
	case a.Kind.IsWord() && b.Kind.IsWord():
		if differences.Op == ssa.OpConst {
			return p.Binary(ssa.OpEq, a.word, b.word)
		}
		differences = p.Binary(ssa.OpOr, differences, p.Binary(ssa.OpXor, a.word, b.word))
	case a.Kind == b.Kind && a.Kind.IsBuffer():
		differences = p.Binary(ssa.OpOr, differences, p.bufferDifferences(a, b))
	default:
		differences = p.Binary(ssa.OpOr, differences, p.hasTag(a, types.TagPayload))
	}
	return p.Not(differences)
}
