package ssa

import "slices"

// fold propagates constants in one forward walk. It turns branches on constants into jumps, removes
// the blocks that become unreachable, and replaces each parameter to which every edge passes the
// same value.
func fold(p *Program) {
	f := folder{p, substitution{}}
	f.function(p.Main)
}

type folder struct {
	*Program
	replaced substitution
}

func (f *folder) function(fn *Func) {
	arrivals := map[*Block][]*Edge{}
	kept := fn.Blocks[:0]
	for i, b := range fn.Blocks {
		if i > 0 && len(arrivals[b]) == 0 {
			f.discard(b)
			continue
		}
		if i > 0 {
			f.params(b, arrivals[b])
		}
		f.values(b)
		f.exit(&b.Exit)
		for j, edge := range b.Exit.Edges {
			arrivals[edge.To] = append(arrivals[edge.To], &b.Exit.Edges[j])
		}
		kept = append(kept, b)
	}
	fn.Blocks = kept
}

// discard replaces the values of an unreachable block with 0. Code after a loop may still refer to
// them, on an exit from the loop that is now never taken.
func (f *folder) discard(b *Block) {
	for _, v := range slices.Concat(b.Params, b.Values) {
		f.replaced[v.ID] = f.Const(0)
		if v.Op == OpLoop {
			for _, inner := range v.Body.Blocks {
				f.discard(inner)
			}
		}
	}
}

func (f *folder) params(b *Block, arrivals []*Edge) {
	removeParams(b, arrivals, func(i int) bool {
		first := arrivals[0].Args[i]
		if slices.ContainsFunc(arrivals, func(e *Edge) bool { return e.Args[i] != first }) {
			return false
		}
		f.replaced[b.Params[i].ID] = first
		return true
	})
}

// removeParams drops the parameters for which unwanted holds, and their arguments.
func removeParams(b *Block, arrivals []*Edge, unwanted func(i int) bool) {
	for i := len(b.Params) - 1; i >= 0; i-- {
		if unwanted(i) {
			b.Params = slices.Delete(b.Params, i, i+1)
			for _, edge := range arrivals {
				edge.Args = slices.Delete(edge.Args, i, i+1)
			}
		}
	}
}

func (f *folder) values(b *Block) {
	b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool {
		mapValues(v.Args, f.replaced.apply)
		if v.Op == OpLoop {
			f.function(v.Body)
		}
		simpler := f.simplify(v)
		if simpler != nil {
			f.replaced[v.ID] = simpler
		}
		return simpler != nil
	})
}

func (f *folder) exit(e *Exit) {
	e.mapUses(f.replaced.apply)
	if e.Kind != Branch {
		return
	}
	test := &Value{Op: e.Cond, Args: e.Args}
	if simpler := f.simplify(test); simpler != nil {
		test = simpler
	}
	switch {
	case test.Op == OpConst && test.Int != 0:
		*e = Exit{Kind: Jump, Edges: e.Edges[:1], At: e.At}
	case test.Op == OpConst:
		*e = Exit{Kind: Jump, Edges: e.Edges[1:], At: e.At}
	case test.Op.isComparison():
		e.Cond, e.Args = test.Op, slices.Clone(test.Args)
	default:
		e.Cond, e.Args = OpNe, []*Value{test, f.Const(0)}
	}
}
