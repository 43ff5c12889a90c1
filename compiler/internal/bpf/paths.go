package bpf

import "gtr/compiler/internal/ssa"

// manyOperations is how many operations the verifier may have to look at, over
// all paths, before values are hidden from it. It gives up at a million
// instructions, and an operation is a few.
const manyOperations = 50_000

// hasManyPaths reports whether the verifier might be slow or give up, if it
// found no two paths equal.
func hasManyPaths(p *ssa.Program) bool {
	_, operations := walkPaths(p.Main)
	return operations > manyOperations
}

// walkPaths counts the paths through f, and the operations on them. Floats cannot wrap.
func walkPaths(f *ssa.Func) (returning, operations float64) {
	arriving := map[*ssa.Block]float64{f.Blocks[0]: 1}
	retried := map[*ssa.Value]bool{}
	for _, b := range f.Blocks {
		paths := arriving[b]
		for _, v := range b.Values {
			operations += paths
			switch v.Op {
			case ssa.OpRetry:
				// The retries of one read go the same way, or leave no trace.
				if status := v.Args[0]; !retried[status] {
					paths, retried[status] = 2*paths, true
				}
				retried[v] = true
			case ssa.OpLoop:
				turns, inside := walkPaths(v.Body)
				operations += 2 * paths * inside
				paths *= turns + 2
			}
		}
		operations += paths
		for _, edge := range b.Exit.Edges {
			arriving[edge.To] += paths
		}
		if b.Exit.Kind == ssa.Return {
			returning += paths
		}
	}
	return returning, operations
}
