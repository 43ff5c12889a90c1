package ssa

import "slices"

// joinBlocks redirects edges past the blocks that contain only a jump. A branch whose two edges are
// then the same becomes a jump. It runs fold to remove the blocks that became unreachable.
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
