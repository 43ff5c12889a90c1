package bpf

import "gtr/compiler/internal/ssa"

// manyOperations is how many operations the verifier may have to visit, over all paths, before
// values are hidden from it. The verifier gives up at a million instructions, and an operation is a
// few instructions.
const manyOperations = 50_000

// hasManyPaths reports whether the verifier might be slow or give up, assuming that it can never
// prune a path.
func hasManyPaths(p *ssa.Program) bool {
	_, operations := walkPaths(p.Main)
	return operations > manyOperations
}

// walkPaths counts the paths through f, and the operations on all of them. The counts grow
// exponentially, so they are floats, which cannot wrap.
func walkPaths(f *ssa.Func) (returning, operations float64) {
	arriving := map[*ssa.Block]float64{f.Blocks[0]: 1}
	retried := map[*ssa.Value]bool{}
	for _, b := range f.Blocks {
		paths := arriving[b]
		for _, v := range b.Values {
			operations += paths
			switch v.Op {
			case ssa.OpRetry:
				// The retries of one read either all go the same way or make no difference, so they
				// double the paths only once.
				if status := v.Args[0]; !retried[status] {
					paths, retried[status] = 2*paths, true
				}
				retried[v] = true
			case ssa.OpLoop:
				returns, inside := walkPaths(v.Body)
				for range v.HelperCalls() {
					operations += 2 * paths * inside
					paths *= returns + 2
				}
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
