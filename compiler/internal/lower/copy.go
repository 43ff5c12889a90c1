package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// copyData implements deref. It gives nil if the first pointer cannot be followed. A later one that
// cannot is no loss, since the copy then shows its address, and in a union it may be no pointer at all.
func (p *Program) copyData(t types.Type, space ssa.Space, address, length *ssa.Value) value {
	v, root := p.buffer(t, p.Zeroed(t.Cap), p.Const(int64(t.Cap)), p.Const(0)), t.Form.Root()
	p.Store(v.data, 0, types.WordSize, address)
	p.Store(v.data, types.WordSize, types.WordSize, length)
	root.Walk(func(part types.Part) {
		if size, isFollowed := part.Reach(); isFollowed {
			p.follow(v, part, size, space)
		}
	})
	// An empty slice may have no address.
	ok := p.Binary(ssa.OpOr, p.Load(v.data, root.Area, types.WordSize), p.Not(address))
	return p.presentIf(ok, v)
}

// follow fills the area of one pointer in a copy.
func (p *Program) follow(whole value, pointer types.Part, most int, space ssa.Space) {
	own := p.cursor(whole, p.Const(int64(pointer.Bit/8)))
	address, to := own.word(0), p.Offset(whole.data, pointer.Target())
	p.If(address, func() {
		size := p.Const(int64(most))
		read := func() *ssa.Value { return p.Read(space, to, size, address) }
		if unit := pointer.Unit(); unit > 0 {
			size = p.Immediate(ssa.OpMul, p.clamp(own.word(1), pointer.Count), int64(unit))
			read = func() *ssa.Value { return p.Read(space, to, p.Bound(size, most), address) }
		} else if pointer.Kind == types.FormText {
			read = func() *ssa.Value { return p.ReadString(space, to, size, address) }
		}
		status := p.readWithPageFaults(space, address, size, read)
		p.Store(whole.data, pointer.Area, types.WordSize, p.Immediate(ssa.OpXor, p.Immediate(ssa.OpShr, status, 63), 1))
	})
}

// pageIn waits for the first pages of some user memory, if the program may sleep.
func (p *Program) pageIn(address *ssa.Value, size int64) {
	const smallestPage, most = 4096, 16 * 4096
	if !p.MaySleep {
		return
	}
	last := min(max(size, 1), most) - 1
	for offset := int64(0); offset < last+smallestPage; offset += smallestPage {
		p.Call(asm.FnCopyFromUser, p.Spill(p.Const(0)), p.Const(1), p.Immediate(ssa.OpAdd, address, min(offset, last)))
	}
}
