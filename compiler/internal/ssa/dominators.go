package ssa

// dominators knows which blocks of a function lie on every path to which others.
type dominators struct {
	// A block dominates those whose number is in [first, first+size).
	first, size map[*Block]int
}

// findDominators needs every block to be reachable. With no cycles, a block's
// immediate dominator is the nearest that its predecessors have in common.
func findDominators(f *Func) dominators {
	order := make(map[*Block]int, len(f.Blocks))
	parent := make(map[*Block]*Block, len(f.Blocks))
	for i, b := range f.Blocks {
		order[b] = i
		for _, edge := range b.Exit.Edges {
			common := b
			for other := parent[edge.To]; other != nil && other != common; {
				if order[other] > order[common] {
					other = parent[other]
				} else {
					common = parent[common]
				}
			}
			parent[edge.To] = common
		}
	}
	d := dominators{make(map[*Block]int, len(f.Blocks)), make(map[*Block]int, len(f.Blocks))}
	for i := len(f.Blocks) - 1; i >= 0; i-- {
		b := f.Blocks[i]
		d.size[b]++
		d.size[parent[b]] += d.size[b]
	}
	next := make(map[*Block]int, len(f.Blocks))
	for _, b := range f.Blocks {
		d.first[b] = next[parent[b]]
		next[parent[b]] += d.size[b]
		next[b] = d.first[b] + 1
	}
	return d
}

func (d dominators) dominates(a, b *Block) bool {
	return a.Func == b.Func && d.first[a] <= d.first[b] && d.first[b] < d.first[a]+d.size[a]
}

func dominatorsByFunc(p *Program) map[*Func]dominators {
	all := map[*Func]dominators{}
	for _, f := range p.Funcs() {
		all[f] = findDominators(f)
	}
	return all
}
