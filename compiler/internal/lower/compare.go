package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// Up to these numbers of words, strings are compared a word at a time, without a branch. Longer
// ones are compared in a loop.
const (
	inlineEqualWords = 32
	inlineMatchWords = 8
)

// notNegative returns x, or 0 if x is below that.
func (p *Program) notNegative(x *ssa.Value) *ssa.Value {
	return p.Binary(ssa.OpAnd, x, p.Immediate(ssa.OpXor, p.sign(x), -1))
}

func (p *Program) clamp(x *ssa.Value, high int) *ssa.Value {
	return p.Min(p.notNegative(x), p.Const(int64(high)))
}

// prefixMask returns a word whose first count bytes are all ones. Count may be negative or more
// than 8, as long as it is small.
func (p *Program) prefixMask(count *ssa.Value) *ssa.Value {
	part := p.Immediate(ssa.OpXor, p.Binary(ssa.OpShl, p.Const(-1), p.Immediate(ssa.OpShl, count, 3)), -1)
	whole := p.sign(p.Binary(ssa.OpSub, p.Const(types.WordSize-1), count))
	return p.Binary(ssa.OpAnd, p.Binary(ssa.OpOr, part, whole), p.Immediate(ssa.OpXor, p.sign(count), -1))
}

// A cursor reads words from a buffer, starting at an offset of at most the buffer's Cap. Bytes
// beyond the buffer's room are undefined.
type cursor struct {
	*Program
	of      value
	offset  int
	pointer *ssa.Value // nil if the offset is a constant
}

func (p *Program) cursor(of value, offset *ssa.Value) cursor {
	if n, ok := offset.Constant(); ok && n >= 0 && n <= int64(of.Cap) {
		return cursor{Program: p, of: of, offset: int(n)}
	}
	return cursor{Program: p, of: of, pointer: p.Index(p.bytes(of), offset, of.Cap)}
}

func (c cursor) word(i int) *ssa.Value {
	if c.pointer != nil {
		return c.Load(c.pointer, i*types.WordSize, types.WordSize)
	}
	first, skipped := c.offset/types.WordSize+i, int64(8*(c.offset%types.WordSize))
	low := c.Immediate(ssa.OpShr, c.alignedWord(c.of, first), skipped)
	if skipped == 0 {
		return low
	}
	return c.Binary(ssa.OpOr, low, c.Immediate(ssa.OpShl, c.alignedWord(c.of, first+1), 64-skipped))
}

func commonWords(a, b value) int { return min(a.room(), b.room()) / types.WordSize }

// bufferDifferences returns 0 if two buffers are equal.
func (p *Program) bufferDifferences(a, b value) *ssa.Value {
	differences := p.Binary(ssa.OpOr, p.Binary(ssa.OpXor, a.word, b.word), p.Binary(ssa.OpXor, a.cut, b.cut))
	if commonWords(a, b) > inlineEqualWords {
		return p.Binary(ssa.OpOr, differences, p.differencesAt(a, p.Const(0), b))
	}
	for i := range commonWords(a, b) {
		differences = p.Binary(ssa.OpOr, differences, p.Binary(ssa.OpXor, p.alignedWord(a, i), p.alignedWord(b, i)))
	}
	return differences
}

// differencesAt returns 0 if s has text at an offset. The result is meaningless unless text fits in
// s there.
func (p *Program) differencesAt(s value, offset *ssa.Value, text value) *ssa.Value {
	differ := func(word, wanted, before *ssa.Value) *ssa.Value {
		return p.Binary(ssa.OpXor, p.Binary(ssa.OpAnd, word, p.prefixMask(p.Binary(ssa.OpSub, text.word, before))), wanted)
	}
	if words := commonWords(s, text); words <= inlineMatchWords || text.data == nil && words <= inlineEqualWords {
		differences, at := p.Const(0), p.cursor(s, offset)
		for i := range words {
			differences = p.Binary(ssa.OpOr, differences, differ(at.word(i), p.alignedWord(text, i), p.Const(int64(i*types.WordSize))))
		}
		return differences
	}
	found := p.Spill(p.Const(0))
	p.Loop(p.Immediate(ssa.OpShr, p.Immediate(ssa.OpAdd, text.word, types.WordSize-1), 3), func(iteration *ssa.Value) {
		before := p.Immediate(ssa.OpShl, iteration, 3)
		differences := differ(p.cursor(s, p.Binary(ssa.OpAdd, offset, before)).word(0), p.cursor(text, before).word(0), before)
		p.If(differences, func() {
			p.Store(found, 0, types.WordSize, p.Const(1))
			p.Return(1)
		})
	})
	return p.Load(found, 0, types.WordSize)
}

// hasAffix tests whether s starts or ends with text. The end of a truncated string is not known, so
// it never matches.
func (p *Program) hasAffix(s, text value, atEnd bool) *ssa.Value {
	spare, offset, unknown := p.Binary(ssa.OpSub, s.word, text.word), p.Const(0), text.cut
	if atEnd {
		offset, unknown = p.notNegative(spare), p.Binary(ssa.OpOr, unknown, s.cut)
	}
	return p.Not(p.Binary(ssa.OpOr, p.differencesAt(s, offset, text), p.Binary(ssa.OpOr, p.sign(spare), unknown)))
}

// offsetOf turns one of Lua's start positions into an offset of at most limit.
func (p *Program) offsetOf(s value, position *ssa.Value, limit int) *ssa.Value {
	fromEnd := p.Immediate(ssa.OpLt, position, 0)
	return p.clamp(p.Select(fromEnd, p.Binary(ssa.OpAdd, s.word, position), p.Immediate(ssa.OpSub, position, 1)), limit)
}

func (p *Program) find(t types.Type, s, text value, init *ssa.Value) value {
	start, found := p.offsetOf(s, init, s.Cap+1), p.Spill(p.Const(0))
	places := p.Binary(ssa.OpSub, p.Immediate(ssa.OpAdd, s.word, 1), p.Binary(ssa.OpAdd, text.word, start))
	p.Loop(p.Keep(p.Not(text.cut), p.notNegative(places)), func(iteration *ssa.Value) {
		offset := p.Binary(ssa.OpAdd, start, iteration)
		p.If(p.Not(p.differencesAt(s, offset, text)), func() {
			p.Store(found, 0, types.WordSize, p.Immediate(ssa.OpAdd, offset, 1))
			p.Return(1)
		})
	})
	return p.convert(t, p.wordValue(t, p.Load(found, 0, types.WordSize)))
}
