package lower

import (
	"encoding/binary"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// flagNames joins the names of the flags in a word, as types.Names.Of does. Each piece of text is
// kept with the separator before it, which the first piece then leaves out.
func (p *Program) flagNames(t types.Type, names *types.Names, word *ssa.Value) value {
	const hexDigits = 16
	separator, longest := len(names.Separator), len("0x")+hexDigits
	for _, item := range names.Items {
		longest = max(longest, len(item.Text))
	}
	longest += separator
	slot, rest, length := p.Zeroed(t.Cap), p.newCell(word), p.newCell(p.Const(0))
	add := func(text, size *ssa.Value) {
		skipped := p.Keep(p.Not(length.get()), p.Const(int64(separator)))
		size = p.Min(p.Binary(ssa.OpSub, size, skipped), p.Binary(ssa.OpSub, p.Const(int64(t.Cap)), length.get()))
		p.Read(ssa.KernelSpace, p.Index(slot, length.get(), t.Cap), p.Bound(size, longest), p.Index(text, skipped, separator))
		length.set(p.Binary(ssa.OpAdd, length.get(), size))
	}

	// An entry of the table has a flag's bits, the length of its text, and the text.
	const textOffset = 2 * types.WordSize
	entrySize := textOffset + types.RoundUp(longest)
	table := make([]byte, entrySize*len(names.Items))
	for i, item := range names.Items {
		entry := table[i*entrySize:]
		binary.LittleEndian.PutUint64(entry, uint64(item.Value))
		binary.LittleEndian.PutUint64(entry[types.WordSize:], uint64(copy(entry[textOffset:], names.Separator+item.Text)))
	}
	p.Loop(p.Const(int64(len(names.Items))), func(i *ssa.Value) {
		entry := p.Index(p.Global(p.Constants("flags", table, entrySize), 0), p.Immediate(ssa.OpMul, i, int64(entrySize)), len(table))
		bits := p.Load(entry, 0, types.WordSize)
		isSet := p.Binary(ssa.OpEq, p.Binary(ssa.OpAnd, rest.get(), bits), bits)
		p.If(p.Keep(isSet, bits), func() {
			add(p.Offset(entry, textOffset), p.Load(entry, types.WordSize, types.WordSize))
			rest.set(p.Binary(ssa.OpXor, rest.get(), bits))
			p.leaveLoopIf(p.Not(rest.get()))
		})
	})
	p.If(rest.get(), func() {
		digits := p.hexadecimal(names.Separator+"0x", rest.get())
		add(digits.data, digits.word)
	})
	return p.buffer(t, slot, length.get(), p.Const(0))
}

// hexadecimal writes a prefix, and then the digits of a word that is not 0. Its slot has other bytes
// after those.
func (p *Program) hexadecimal(prefix string, x *ssa.Value) value {
	const most = 16
	t, count := types.Text(len(prefix)+most), p.Const(0)
	for i := range int64(most) {
		count = p.Binary(ssa.OpAdd, count, p.Immediate(ssa.OpNe, p.Immediate(ssa.OpShr, x, 4*i), 0))
	}
	slot := p.NewSlot(t.Cap)
	p.copyBytes(memoryRef{slot, 0}, types.RoundUp(t.Cap), value{Type: t, text: prefix})
	x = p.Binary(ssa.OpShl, x, p.Immediate(ssa.OpShl, p.Binary(ssa.OpSub, p.Const(most), count), 2))
	for i := range most {
		digit := p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, x, int64(60-4*i)), 0xf)
		isLetter := p.Immediate(ssa.OpShr, p.Immediate(ssa.OpAdd, digit, 6), 4)
		p.Store(slot, len(prefix)+i, 1, p.Binary(ssa.OpAdd, p.Immediate(ssa.OpAdd, digit, '0'), p.Immediate(ssa.OpMul, isLetter, 'a'-'0'-10)))
	}
	return p.buffer(t, slot, p.Immediate(ssa.OpAdd, count, int64(len(prefix))), p.Const(0))
}
