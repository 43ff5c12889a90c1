package ssa

import "github.com/cilium/ebpf/asm"

// eliminateCommon replaces a pure value with an equal one that dominates it.
func eliminateCommon(p *Program) {
	type expression struct {
		op     Op
		args   [2]*Value
		number int64
		size   int
		space  Space
		helper asm.BuiltinFunc
	}
	findAllDominators(p)
	seen := map[expression][]*Value{}
	rebuild(p, func(_ *Builder, v *Value) *Value {
		if !v.isPure() || len(v.Args) > len(expression{}.args) {
			return nil
		}
		e := expression{op: v.Op, number: v.Int, size: v.Size, space: v.Space, helper: v.Helper}
		copy(e.args[:], v.Args)
		if v.Op.Commutes() && e.args[0].ID > e.args[1].ID {
			e.args[0], e.args[1] = e.args[1], e.args[0]
		}
		for _, earlier := range seen[e] {
			if earlier.Block.dominates(v.Block) {
				return earlier
			}
		}
		seen[e] = append(seen[e], v)
		return nil
	})
}
