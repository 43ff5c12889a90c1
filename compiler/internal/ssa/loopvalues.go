package ssa

// shareLoopValues passes each scalar that is used outside its own function through a slot. The
// scalar is stored where it is defined, and loaded at each use in a later loop. A value that comes
// out of a loop is loaded right after the loop, while scratch memory is still held.
func shareLoopValues(p *Program) {
	slots := map[*Value]*Value{}
	note := func(user *Block, uses []*Value) {
		for _, v := range uses {
			if v.Block != nil && v.Block.Func != user.Func && slots[v] == nil {
				slots[v] = p.NewSlot(8)
			}
		}
	}
	p.Main.Walk(func(v *Value) { note(v.Block, v.Args) }, func(b *Block) { note(b, b.Exit.Uses()) })
	shareWithin(p, p.Main, slots)
}

// shareWithin rewrites f and its loops, and returns the values that they store.
func shareWithin(p *Program, f *Func, slots map[*Value]*Value) (stored []*Value) {
	afterLoop := map[*Value]*Value{}
	for _, block := range f.Blocks {
		values, exit := block.Values, block.Exit
		block.Values, block.Exit = nil, Exit{}
		b := &Builder{Program: p, block: block}
		load := func(v *Value) *Value {
			switch {
			case slots[v] == nil || v.Block.Func == f:
				return v
			case afterLoop[v] != nil:
				return afterLoop[v]
			}
			return b.Load(slots[v], 0, 8)
		}
		store := func(v *Value) {
			if slots[v] != nil {
				b.Store(slots[v], 0, 8, v)
				stored = append(stored, v)
			}
		}
		for _, v := range block.Params {
			store(v)
		}
		for _, v := range values {
			b.At = v.At
			mapValues(v.Args, load)
			block.Values = append(block.Values, v)
			store(v)
			if v.Op == OpLoop {
				for _, inner := range shareWithin(p, v.Body, slots) {
					afterLoop[inner], stored = load(inner), append(stored, inner)
				}
			}
		}
		b.At = exit.At
		exit.mapUses(load)
		block.Exit = exit
	}
	return stored
}
