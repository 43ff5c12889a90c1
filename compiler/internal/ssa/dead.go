package ssa

import "slices"

// eliminateDead removes the values and parameters on which no effect depends.
// A store to a slot is an effect only if something else uses that slot.
func eliminateDead(p *Program) {
	m := marker{live: make([]bool, p.values), arrivals: map[*Block][]*Edge{}, stores: map[*Slot][]*Value{}}
	var roots []*Value
	p.Main.Walk(func(v *Value) {
		switch {
		case v.Op == OpStore && v.Args[0].Op == OpSlot:
			m.stores[v.Args[0].Slot] = append(m.stores[v.Args[0].Slot], v)
		case v.Op.info().flags&removable == 0:
			roots = append(roots, v)
		}
	}, func(b *Block) {
		roots = append(roots, b.Exit.Args...)
		for i, edge := range b.Exit.Edges {
			m.arrivals[edge.To] = append(m.arrivals[edge.To], &b.Exit.Edges[i])
		}
	})
	m.mark(roots)
	for _, f := range p.Funcs() {
		for i, b := range f.Blocks {
			b.Values = slices.DeleteFunc(b.Values, func(v *Value) bool { return !m.live[v.ID] })
			if i > 0 {
				removeParams(b, m.arrivals[b], func(j int) bool { return !m.live[b.Params[j].ID] })
			}
		}
	}
}

type marker struct {
	live     []bool
	arrivals map[*Block][]*Edge
	stores   map[*Slot][]*Value // those not yet marked
}

func (m *marker) mark(work []*Value) {
	for len(work) > 0 {
		v := work[len(work)-1]
		work = work[:len(work)-1]
		if m.live[v.ID] {
			continue
		}
		m.live[v.ID] = true
		work = append(work, v.Args...)
		switch v.Op {
		case OpSlot:
			work = append(work, m.stores[v.Slot]...)
			delete(m.stores, v.Slot)
		case OpParam:
			i := slices.Index(v.Block.Params, v)
			for _, edge := range m.arrivals[v.Block] {
				work = append(work, edge.Args[i])
			}
		}
	}
}
