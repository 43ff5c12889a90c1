package ssa

import "github.com/cilium/ebpf/asm"

// maxMergedRead is the most bytes that one read of neighbouring fields covers.
const maxMergedRead = 128

// A readGroup is a set of OpPeeks at nearby offsets from one address. The first dominates the
// others.
type readGroup struct {
	peeks      []*Value
	start, end int64

	slot, status *Value
}

// expandReads turns each OpPeek into a helper call and a load. Neighbouring fields share one call.
// If that call fails, each field is read on its own, so that a struct at the edge of a page faults
// only where the script's own read would.
func expandReads(p *Program) {
	groups := groupReads(p)
	statuses := map[*Value]*Value{}
	rebuild(p, func(b *Builder, v *Value) *Value {
		switch v.Op {
		case OpPeek:
			loaded, status := groups[v].read(b, v)
			statuses[loaded] = status
			return loaded
		case OpPeeked:
			return b.Binary(OpLe, b.Const(0), statuses[v.Args[0]])
		}
		return nil
	})
}

func groupReads(p *Program) map[*Value]*readGroup {
	findAllDominators(p)
	byBase := map[*Value][]*readGroup{}
	groups := map[*Value]*readGroup{}
	p.Main.Walk(func(v *Value) {
		if v.Op != OpPeek {
			return
		}
		end := v.Int + int64(v.Size)
		// A slot can only be loaded from at a natural alignment.
		aligned := v.Int%int64(v.Size) == 0
		for _, g := range byBase[v.Args[0]] {
			first := g.peeks[0]
			low, high := min(g.start, v.Int)&^7, max(g.end, end)
			if aligned && first.Space == v.Space && high-low <= maxMergedRead && first.Block.dominates(v.Block) {
				g.peeks, g.start, g.end = append(g.peeks, v), low, high
				groups[v] = g
				return
			}
		}
		groups[v] = &readGroup{peeks: []*Value{v}, start: v.Int, end: end}
		if aligned {
			byBase[v.Args[0]] = append(byBase[v.Args[0]], groups[v])
		}
	}, nil)
	return groups
}

func (g *readGroup) read(b *Builder, peek *Value) (loaded, status *Value) {
	address := peek.Args[0]
	if g.slot == nil {
		g.slot = b.NewSlot(int(g.end - g.start))
		g.status = b.Read(peek.Space, g.slot, b.Const(g.end-g.start), b.Immediate(OpAdd, address, g.start))
	}
	offset := int(peek.Int - g.start)
	status = g.status
	if len(g.peeks) > 1 {
		args := []*Value{b.Offset(g.slot, offset), b.Const(int64(peek.Size)), b.Immediate(OpAdd, address, peek.Int)}
		if peek.Space != UserSpace {
			status = b.retry(status, asm.FnProbeReadKernel, args...)
		}
		if peek.Space != KernelSpace {
			status = b.retry(status, asm.FnProbeReadUser, args...)
		}
	}
	return b.Load(g.slot, offset, peek.Size), status
}
