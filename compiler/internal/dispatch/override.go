package dispatch

import (
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// calledSite returns the id of the site for the current system call, in a program that runs before seccomp
// filters. It ends the program if the chain has none. It also ends it if the call has only been restarted:
// a signal may interrupt the wait for the supervisor, which has then not taken the earlier verdict.
func (p *program) calledSite(c *chain) *ssa.Value {
	p.Syscall.Via.Hook = p.Hook
	var routes []numberedRoute
	for _, site := range c.sites {
		routes = append(routes, numberedRoute{int64(site.Call.Number), 0, int64(p.SiteID(site) + 1)})
	}
	found := p.NewScalarBlock(1)
	p.routeByTable(p.SyscallRegister(p.Kernel.Arch.SyscallNumber, 4), routes, 0, found)
	p.Jump(p.end)
	p.Start(found)
	site, isNew := p.Immediate(ssa.OpSub, found.Params[0], 1), p.NewBlock()
	verdict := p.Lookup(p.Map(p.Verdicts()), p.Spill(p.TID()), isNew)
	p.JumpIf(p.Binary(ssa.OpEq, p.Load(verdict, types.WordSize, types.WordSize), p.UniqueID(site)), p.end)
	p.Start(isNew)
	return site
}

// endWithOverride releases the scratch memory, and ends the program with what override() has been given.
func (p *program) endWithOverride(site *target.Site) {
	result := p.Load(p.Override, 0, types.WordSize)
	if site.Overrides == target.ByResult {
		p.Release()
		p.ReturnValue(result)
		return
	}
	// A call that may run leaves another program's verdict as it is.
	verdicts, thread, verdict := p.Map(p.Verdicts()), p.Spill(p.TID()), p.Spill(result, p.UniqueID(p.Site()))
	done := p.NewBlock()
	p.JumpIf(p.Binary(ssa.OpOr, p.Not(p.Update(verdicts, thread, verdict, lower.UpdateNew)), p.Not(result)), done)
	p.If(p.Update(verdicts, thread, verdict, lower.UpdateAny), func() {
		p.Count(object.Counter{Cause: object.Skipped, What: "a system call could not be overridden, because too many were waiting"})
	})
	p.Start(done)
	p.Release()
	p.Jump(p.end)
}
