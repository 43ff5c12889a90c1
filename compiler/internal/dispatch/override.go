package dispatch

import (
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// leaveUnlessOwnCall ends a program that runs before seccomp filters, unless the system call is the
// site's. It also ends it if the call has only been restarted: a signal may interrupt the wait for the
// supervisor, which has then not taken the earlier verdict.
func (p *program) leaveUnlessOwnCall(site *target.Site) {
	if site.Overrides != target.BySeccomp {
		return
	}
	p.Syscall.Via.Hook = site.Hook
	isOther := p.Immediate(ssa.OpNe, p.SyscallRegister(p.Kernel.Arch.SyscallNumber, 4), int64(site.Call.Number))
	p.JumpIf(p.Binary(ssa.OpOr, isOther, p.InCompatCall()), p.end)
	isNew := p.NewBlock()
	verdict := p.Lookup(p.Map(p.Verdicts()), p.Spill(p.TID()), isNew)
	p.JumpIf(p.Immediate(ssa.OpEq, p.Load(verdict, types.WordSize, types.WordSize), p.UniqueID(site)), p.end)
	p.Start(isNew)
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
	verdicts, thread, verdict := p.Map(p.Verdicts()), p.Spill(p.TID()), p.Spill(result, p.Const(p.UniqueID(site)))
	done := p.NewBlock()
	p.JumpIf(p.Binary(ssa.OpOr, p.Not(p.Update(verdicts, thread, verdict, lower.UpdateNew)), p.Not(result)), done)
	p.If(p.Update(verdicts, thread, verdict, lower.UpdateAny), func() {
		p.Count(object.Counter{Cause: object.Skipped, What: "a system call could not be overridden, because too many were waiting"})
	})
	p.Start(done)
	p.Release()
	p.Jump(p.end)
}
