package ssa

// shareLoopValues passes through a slot each scalar that is used outside the
// function that defines it: stored where it is made, loaded at each such use.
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

	for _, f := range p.Funcs() {
		for _, block := range f.Blocks {
			values, exit := block.Values, block.Exit
			block.Values, block.Exit = nil, Exit{}
			b := &Builder{Program: p, block: block}
			load := func(v *Value) *Value {
				if slots[v] == nil || v.Block.Func == f {
					return v
				}
				return b.Load(slots[v], 0, 8)
			}
			store := func(v *Value) {
				if slots[v] != nil {
					b.Store(slots[v], 0, 8, v)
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
			}
			b.At = exit.At
			exit.mapUses(load)
			block.Exit = exit
		}
	}
}
