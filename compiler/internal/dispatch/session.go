package dispatch

import (
	"slices"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// joinSessions makes the chain at the return of each kprobe session part of the chain at its entry,
// since one program serves both.
func joinSessions(chains []*chain) []*chain {
	entries := map[*target.Site]*chain{}
	for _, c := range chains {
		entries[c.sites[0]] = c
	}
	for i, c := range chains {
		if site := c.sites[0]; site.Session && site.Entry != nil {
			chains[i] = nil
			if entries[site.Entry] == nil {
				chains[i] = &chain{sites: []*target.Site{site.Entry}}
				entries[site.Entry] = chains[i]
			}
			entries[site.Entry].returns = c
		}
	}
	return slices.DeleteFunc(chains, func(c *chain) bool { return c == nil })
}

// session builds the one program that runs at the entries and the returns of a chain's functions.
// Not every kernel saves the stack pointer at a return, so the entry keeps its own in the session's
// cookie.
func (b *builder) session(c *chain) Program {
	const skipReturn = 1
	p := b.newProgram(c.sites[0].Hook)
	atReturn := p.NewBlock()
	p.Identify()
	p.JumpIf(p.Extend(p.Kfunc(b.Kernel.Kfunc(target.SessionIsReturn), ssa.Scalar), 8, false), atReturn)

	if p.scopeChecked = c.returns.isPaired() && p.allScoped(c, c.returns); p.scopeChecked {
		outside, inside := p.NewBlock(), p.NewBlock()
		p.JumpIfOutsideScope(outside)
		p.Jump(inside)
		p.Start(outside)
		p.Return(skipReturn)
		p.Start(inside)
	}
	cookie := func() *ssa.Value { return p.Kfunc(b.Kernel.Kfunc(target.SessionCookie), ssa.MapValue) }
	p.frame = p.ContextWord(b.Kernel.Arch.StackPointer)
	p.Store(cookie(), 0, types.WordSize, p.frame)
	p.runChain(c, func() *ssa.Value { return p.attachedSite(c) })

	p.Start(atReturn)
	p.leaveOutsideScope(c.returns)
	p.frame = p.Load(cookie(), 0, types.WordSize)
	p.runChain(c.returns, func() *ssa.Value { return p.Immediate(ssa.OpAdd, p.attachedSite(c), 1) })

	var points []object.Point
	for _, site := range c.sites {
		points = append(points, object.Point{Site: site.Return, Cookie: uint64(b.SiteID(site))})
	}
	return p.finish(points)
}
