package lower

import (
	"fmt"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// shortString is the length up to which a string is copied with loads and stores, and not with a
// helper.
const shortString = 64

func (f *function) stringOp(n *sema.Node) value {
	s := f.arg(n, 0)
	switch n.Op {
	case sema.OpLength:
		return f.wordValue(n.Type, s.word)
	case sema.OpConcat:
		return f.concat(n.Type, s, f.arg(n, 1))
	case sema.OpDecimal:
		return f.decimal(n.Type, s.word)
	case sema.OpFlagNames:
		return f.flagNames(n.Type, n.Names, s.word)
	case sema.OpSubstring:
		return f.substring(n.Type, s, f.word(n, 1), f.word(n, 2))
	case sema.OpBytes:
		return f.wordValue(n.Type, f.Extend(f.cursor(s, f.word(n, 1)).word(0), 8*n.Size, false))
	case sema.OpFind:
		return f.find(n.Type, s, f.arg(n, 1), f.word(n, 2))
	case sema.OpAddress4:
		return f.buffer(n.Type, f.Spill(f.Extend(s.word, 32, false)), f.Const(int64(n.Type.Cap)), f.Const(0))
	}
	return f.boolean(f.hasAffix(s, f.arg(n, 1), n.Op == sema.OpEndsWith))
}

// slice copies length bytes of s, starting at offset, to a new slot. They must lie within s.
func (p *Program) slice(t types.Type, s value, offset, length, cut *ssa.Value) value {
	if t.Cap > shortString {
		slot := p.Zeroed(t.Cap)
		p.Read(ssa.KernelSpace, slot, p.Bound(length, t.Cap), p.Index(p.bytes(s), offset, s.Cap))
		return p.buffer(t, slot, length, cut)
	}
	slot, from := p.NewSlot(t.Cap), p.cursor(s, offset)
	for i := range slot.Slot.Size / types.WordSize {
		mask := p.prefixMask(p.Immediate(ssa.OpSub, length, int64(i*types.WordSize)))
		p.Store(slot, i*types.WordSize, types.WordSize, p.Binary(ssa.OpAnd, from.word(i), mask))
	}
	return p.buffer(t, slot, length, cut)
}

func (p *Program) substring(t types.Type, s value, first, last *ssa.Value) value {
	start := p.offsetOf(s, first, s.Cap)
	end := p.Select(p.Immediate(ssa.OpLt, last, 0), p.Binary(ssa.OpAdd, p.Immediate(ssa.OpAdd, s.word, 1), last), last)
	length := p.notNegative(p.Binary(ssa.OpSub, p.Min(p.notNegative(end), s.word), start))
	// A part of a truncated string is itself whole if it is counted from the start, and lies within
	// what was kept.
	unsure := p.Binary(ssa.OpOr, p.Immediate(ssa.OpLt, first, 0), p.Binary(ssa.OpULt, s.word, last))
	return p.slice(t, s, start, length, p.Binary(ssa.OpAnd, s.cut, unsure))
}

func (p *Program) concat(t types.Type, a, b value) value {
	slot := p.NewSlot(types.RoundUp(t.Cap) + types.WordSize)
	p.copyBytes(memoryRef{slot, 0}, slot.Slot.Size, a)
	added, cut, end := b.word, p.Binary(ssa.OpOr, a.cut, b.cut), p.Index(slot, a.word, a.Cap)
	if fits := a.Cap+b.Cap <= t.Cap; fits && b.Cap <= shortString {
		for i := range b.room() / types.WordSize {
			p.Store(end, i*types.WordSize, types.WordSize, p.alignedWord(b, i))
		}
	} else {
		if !fits {
			added = p.Min(added, p.Binary(ssa.OpSub, p.Const(int64(t.Cap)), a.word))
			over := p.Binary(ssa.OpNe, added, b.word)
			p.If(over, func() {
				p.Count(p.loss(object.Strings, fmt.Sprintf("cut at %d bytes, the longest string in a probe", t.Cap), ""))
			})
			cut = p.Binary(ssa.OpOr, cut, over)
		}
		p.Read(ssa.KernelSpace, end, p.Bound(added, b.Cap), p.bytes(b))
	}
	return p.buffer(t, slot, p.Binary(ssa.OpAdd, a.word, added), cut)
}

// decimal converts an integer to a string. It writes all 19 digits at the end of a slot, and then
// takes the significant ones.
func (p *Program) decimal(t types.Type, x *ssa.Value) value {
	const digits, end = 19, 24
	all := p.buffer(types.Text(end), p.Zeroed(end), nil, nil)
	rest, length := p.magnitude(x), p.Const(1)
	for i := 1; i <= digits; i++ {
		higher := p.Immediate(ssa.OpUDiv, rest, 10)
		p.Store(all.data, end-i, 1, p.Immediate(ssa.OpAdd, p.Binary(ssa.OpSub, rest, p.Immediate(ssa.OpMul, higher, 10)), '0'))
		rest, length = higher, p.Binary(ssa.OpSub, length, p.sign(p.Negate(higher)))
	}
	p.Store(p.Index(all.data, p.Binary(ssa.OpSub, p.Const(end-1), length), end), 0, 1, p.Const('-'))
	length = p.Binary(ssa.OpSub, length, p.sign(x))
	return p.slice(t, all, p.Binary(ssa.OpSub, p.Const(end), length), length, p.Const(0))
}

// siteText implements site() and func(). The result is a constant if the program has one site, and
// else comes from a table indexed by the site's id.
func (f *function) siteText(n *sema.Node) value {
	if n.Op == sema.OpFuncName && f.Syscall.Kind == target.Unknown {
		return f.unknownSyscallName(n.Type)
	}
	textOf := func(id int) string {
		if n.Op == sema.OpFuncName {
			return f.Object.Sites[id].Func
		}
		return f.Object.Sites[id].Name
	}
	site := f.Site()
	if id, ok := site.Constant(); ok {
		v := f.wordValue(n.Type, f.Const(int64(len(textOf(int(id))))))
		v.text = textOf(int(id))
		return v
	}
	size := n.Type.Size()
	table := make([]byte, size*len(f.Object.Sites))
	for id := range f.Object.Sites {
		if text := textOf(id); len(text) <= n.Type.Cap { // a longer name belongs to another probe
			types.Datum{Type: &n.Type, Memory: table[id*size:]}.SetBuffer(text, false)
		}
	}
	entry := f.Index(f.Global(f.Constants("names", table, size), 0), f.Immediate(ssa.OpMul, site, int64(size)), len(table))
	return f.load(memoryRef{entry, 0}, n.Type)
}
