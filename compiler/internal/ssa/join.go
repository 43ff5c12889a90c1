package ssa

import "slices"

// joinBlocks leads edges past the blocks that only jump on, and makes a jump of
// a branch whose edges then agree. It leaves unreachable blocks to fold.
func joinBlocks(p *Program) {
	for _, f := range p.Funcs() {
		for _, b := range slices.Backward(f.Blocks) {
			edges := b.Exit.Edges
			for i, edge := range edges {
				if to := edge.To; len(to.Params)+len(to.Values) == 0 && to.Exit.Kind == Jump {
					edges[i] = Edge{to.Exit.Edges[0].To, slices.Clone(to.Exit.Edges[0].Args)}
				}
			}
			if b.Exit.Kind == Branch && edges[0].To == edges[1].To && slices.Equal(edges[0].Args, edges[1].Args) {
				b.Exit = Exit{Kind: Jump, Edges: edges[:1], At: b.Exit.At}
			}
		}
	}
	fold(p)
}
