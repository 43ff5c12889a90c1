package ssatest

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

const noExist = 1 // BPF_NOEXIST

func (g *generator) keepArea(a area) {
	if len(g.areas) < 8 {
		g.areas = append(g.areas, a)
	} else {
		g.areas[1+g.IntN(len(g.areas)-1)] = a
	}
}

func (g *generator) table(offset int) *ssa.Value { return g.Address(g.Global(g.maps.Table, offset)) }

func (g *generator) newArea() {
	a := area{size: 8 + 8*g.IntN(4), free: g.rich}
	if g.rich && g.IntN(3) == 0 {
		a.size = 8 + 8*g.IntN(TableSize/8)
	}
	// Unused room around the area pushes later slots beyond the offsets that fit in an instruction.
	room := 0
	if g.rich && g.IntN(8) == 0 {
		room = 8 * g.IntN(2000)
	}
	a.pointer = g.Offset(g.NewSlot(a.size+2*room), room)
	if a.size > 32 || g.IntN(3) == 0 {
		g.Read(ssa.KernelSpace, a.pointer, g.Const(int64(a.size)), g.table(g.IntN(TableSize-a.size+1)))
	} else {
		for offset := 0; offset < a.size; offset += 8 {
			g.Store(a.pointer, offset, 8, g.scalar())
		}
	}
	g.keepArea(a)
}

// within returns a pointer and an offset that address size bytes of an area. In a map's value, the
// index's mask alone must keep the access in bounds.
func (g *generator) within(a area, size int) (*ssa.Value, int) {
	switch room := a.size - size; {
	case !a.free || g.IntN(2) == 0:
		offset := size * g.IntN(a.size/size)
		if g.IntN(2) == 0 {
			return g.Offset(a.pointer, offset), 0
		}
		return a.pointer, offset
	case a.pointer.Type == ssa.MapValue:
		return g.Index(a.pointer, g.below(16), 15), g.IntN(room - 15)
	default:
		back := g.IntN(room + 1)
		index := g.Immediate(ssa.OpAdd, g.below(room+1), int64(back))
		return g.Index(a.pointer, index, room+back), -back
	}
}

func (g *generator) access() {
	size := 1 << g.IntN(4)
	pointer, offset := g.within(pick(g, g.areas), size)
	if g.IntN(4) == 0 {
		g.call()
	}
	if g.IntN(2) == 0 {
		g.Store(pointer, offset, size, g.scalar())
	} else {
		g.keep(g.Load(pointer, offset, size))
	}
}

func (g *generator) atomic() {
	a := pick(g, g.areas)
	offset := 8 * g.IntN(a.size/8)
	if g.IntN(2) == 0 {
		g.Atomic(g.op(ssa.OpAtomicAdd, ssa.OpAtomicAnd), a.pointer, offset, g.scalar())
		return
	}
	expected := pick(g, []*ssa.Value{g.scalar(), g.Load(a.pointer, offset, 8)})
	g.keep(g.CompareExchange(a.pointer, offset, expected, g.scalar()))
}

// traced returns an address, of which some of the next 128 bytes may be readable.
func (g *generator) traced() (ssa.Space, *ssa.Value) {
	space := ssa.Space(g.IntN(3))
	switch {
	case g.IntN(8) == 0:
		return space, g.below(100)
	case space == ssa.KernelSpace || space == ssa.EitherSpace && g.IntN(2) == 0:
		return space, g.Binary(ssa.OpAdd, g.table(0), g.below(TableSize/2))
	}
	return space, g.Binary(ssa.OpAdd, g.Load(g.Context(), 8*(ContextWords-1), 8), g.below(UserSize))
}

func (g *generator) peeks() {
	space, address := g.traced()
	for range 1 + g.IntN(3) {
		size := 1 << g.IntN(4)
		offset := int64(pick(g, []int{size, size, size, 1}) * g.IntN(8))
		peek := g.Peek(space, g.Immediate(ssa.OpAdd, address, 8*g.Int64N(2)), offset, size)
		g.keep(peek)
		if g.IntN(2) == 0 {
			g.keep(g.Peeked(peek))
		}
	}
}

func (g *generator) read() {
	a := pick(g, g.areas)
	limit := min(a.size, 32) - 1
	to, size := a.pointer, g.Const(int64(1+g.IntN(limit)))
	if a.free && g.rich {
		size = g.Bound(g.below(limit+1), limit)
		if a.pointer.Type == ssa.Local {
			to = g.Index(to, g.below(a.size-limit+1), a.size-limit)
		}
	}
	space, address := g.traced()
	// Kernels differ in the error's number, and in whether a read of zero bytes can fail.
	if status := g.Read(space, to, size, address); size.Op == ssa.OpConst && size.Int > 0 {
		g.keep(g.Immediate(ssa.OpSar, status, 63))
	}
}

func (g *generator) insert() {
	value := g.Global(g.maps.Table, 8*g.IntN(8))
	if a := pick(g, g.areas); a.size >= EntrySize {
		value = a.pointer
	}
	status := g.Call(asm.FnMapUpdateElem, g.Map(g.maps.Hash), g.Spill(g.below(4)), value, g.Const(noExist))
	g.keep(g.Extend(status, 32, true))
}

func (g *generator) lookup() {
	done := g.NewScalarBlock(g.IntN(3))
	if g.IntN(4) == 0 {
		// A key that is only partly written, and an answer that does not matter.
		key := g.NewSlot(8)
		g.Store(key, 0, 1<<g.IntN(3), g.scalar())
		g.Call(asm.FnGetCurrentUidGid)
		absent := g.NewBlock()
		g.Lookup(g.Map(g.maps.Hash), key, absent)
		g.Start(absent)
	}
	g.nested(func() {
		g.keepArea(area{g.Lookup(g.Map(g.maps.Hash), g.Spill(g.below(4)), done, g.arguments(done)...), EntrySize, true})
		g.exits = append(g.exits, done)
		g.statements()
		g.Start(done, g.arguments(done)...)
	})
	for _, v := range done.Params {
		g.keep(v)
	}
}
