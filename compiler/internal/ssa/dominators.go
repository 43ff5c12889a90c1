package ssa

// findDominators notes in f's blocks which lie on every path to which others,
// until an edge changes. It needs every block to be reachable. With no cycles, a
// block's immediate dominator is the nearest that its predecessors have in common.
func findDominators(f *Func) {
	for i, b := range f.Blocks {
		b.dominance = dominance{order: i, size: 1}
	}
	for _, b := range f.Blocks {
		b.findShortcut()
		for _, edge := range b.Exit.Edges {
			common := b
			for other := edge.To.parent; other != nil && other != common; {
				if other.order > common.order {
					other = other.toward(common)
				} else {
					common = common.toward(other)
				}
			}
			edge.To.parent = common
		}
	}
	for i := len(f.Blocks) - 1; i > 0; i-- {
		b := f.Blocks[i]
		b.first = b.parent.size // from its parent's, for now
		b.parent.size += b.size
	}
	for _, b := range f.Blocks[1:] {
		b.first += b.parent.first
	}
}

// dominance is a block's place in the tree of dominators.
type dominance struct {
	order  int // in its function
	parent *Block
	// shortcut is a dominator, so many levels up, by which any other is a few steps away.
	shortcut *Block
	levels   int
	// It dominates the blocks whose first is in [first, first+size).
	first, size int
}

// findShortcut joins two shortcuts of one length into one, as in counting in skew binary.
func (b *Block) findShortcut() {
	b.shortcut, b.levels = b.parent, 1
	if p := b.parent; p != nil && p.shortcut != nil && p.shortcut.shortcut != nil && p.levels == p.shortcut.levels {
		b.shortcut, b.levels = p.shortcut.shortcut, 2*p.levels+1
	}
}

// toward climbs the tree, but past no block that may dominate an earlier one.
func (b *Block) toward(earlier *Block) *Block {
	if b.shortcut.order >= earlier.order {
		return b.shortcut
	}
	return b.parent
}

func (b *Block) dominates(other *Block) bool {
	return b.Func == other.Func && b.first <= other.first && other.first < b.first+b.size
}

func findAllDominators(p *Program) {
	for _, f := range p.Funcs() {
		findDominators(f)
	}
}
