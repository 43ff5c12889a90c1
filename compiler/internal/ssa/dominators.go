package ssa

// findDominators computes the dominator tree of f, which holds until an edge changes. Every block
// must be reachable. Since there are no cycles, a block's immediate dominator is the nearest common
// dominator of its predecessors.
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
		b.first = b.parent.size // relative to its parent's, until the next loop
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
	// shortcut is the dominator that is levels steps up the tree. With these jump pointers, any
	// dominator can be reached in a logarithmic number of steps.
	shortcut *Block
	levels   int
	// It dominates the blocks whose first is in [first, first+size).
	first, size int
}

// findShortcut sets b's jump pointer. Two consecutive jumps of equal length merge into one, as
// digits do when counting in skew binary.
func (b *Block) findShortcut() {
	b.shortcut, b.levels = b.parent, 1
	if p := b.parent; p != nil && p.shortcut != nil && p.shortcut.shortcut != nil && p.levels == p.shortcut.levels {
		b.shortcut, b.levels = p.shortcut.shortcut, 2*p.levels+1
	}
}

// toward moves up the tree from b, as far as it can in one step without passing a block that may
// dominate earlier.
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
