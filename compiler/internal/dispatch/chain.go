package dispatch

import (
	"slices"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

// A program is a program that is being built.
type program struct {
	*lower.Program
	batch *builder
	// end is the block that returns. Only code that holds no scratch memory may jump to it.
	end *ssa.Block
	// scopeChecked says that the current task is known to be in scope.
	scopeChecked bool
	// frame is the stack pointer at the call's entry. It is set only in a kprobe session's program.
	frame *ssa.Value
}

func (b *builder) newProgram(hook target.Hook) *program {
	p := &program{Program: b.NewProgram(hook), batch: b}
	p.end = p.NewBlock()
	return p
}

func (p *program) finish(points []object.Point) Program {
	done := Program{Program: p.Builder.Program, Points: points}
	if p.Hook.Context() == target.RecordContext || p.Syscall.Via.Hook.Context() == target.RecordContext {
		// A tracepoint's programs filter it for everyone: a result of 0 would hide the event from
		// perf's other users.
		done.Result = 1
	}
	p.Start(p.end)
	p.Return(done.Result)
	return done
}

// attached builds the program for a chain that is attached directly to its sites. If first is not
// nil, it builds the code that the program starts with.
func (b *builder) attached(c *chain, first func(*program)) Program {
	p := b.newProgram(c.sites[0].Hook)
	p.MaySleep = p.Hook.InUserCode() && c.has(waitsForPages) && !c.has(usesPerfEvents)
	if first != nil {
		first(p)
	}
	p.Identify()
	p.updateScope(c.sites[0])
	p.leaveOutsideScope(c)
	p.leaveIfTargetHasOwn()
	site := func() *ssa.Value { return p.attachedSite(c) }
	if c.sites[0].Overrides == target.BySeccomp {
		called := p.calledSite(c)
		site = func() *ssa.Value { return called }
	}
	p.leaveIfIteration(c.sites[0], site)
	p.runChain(c, site)
	if c.sites[0].Code.EmulateReturn {
		p.Start(p.end)
		p.emulateReturn()
		p.end = p.NewBlock()
	}
	done := p.finish(b.points(c))
	done.Paired = c.isPaired()
	return done
}

// attachedSite returns the id of the chain's site at which the program is running.
func (p *program) attachedSite(c *chain) *ssa.Value {
	if len(c.sites) == 1 {
		return p.Const(int64(p.SiteID(c.sites[0])))
	}
	return p.siteOfCookie()
}

// has reports whether wanted holds for any node of the chain's code.
func (c *chain) has(wanted func(*sema.Node) bool) bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return sema.Contains(s.nodes(), wanted) })
}

func waitsForPages(n *sema.Node) bool { return n.Op.WaitsForPages() }

// usesPerfEvents reports whether a node uses a perf event. Older kernels refuse that in a program
// that may sleep.
func usesPerfEvents(n *sema.Node) bool {
	return n.Op == sema.OpCounter || n.Record != nil && n.Record.Kind == object.SampleRecord
}

func (p *program) isScoped(s step) bool {
	return !s.everywhere && p.Hook.IsAboutTask()
}

func (p *program) allScoped(chains ...*chain) bool {
	return !slices.ContainsFunc(chains, func(c *chain) bool {
		if c.savesSyscall {
			return p.batch.anyFiresOutsideScope()
		}
		return slices.ContainsFunc(c.steps, func(s step) bool { return !p.isScoped(s) })
	})
}

// leaveOutsideScope ends the program early, if no step fires outside the scope.
func (p *program) leaveOutsideScope(chains ...*chain) {
	if p.scopeChecked = p.allScoped(chains...); p.scopeChecked {
		p.JumpIfOutsideScope(p.end)
	}
}

func (p *program) runChain(c *chain, site func() *ssa.Value) {
	leaveIfStopped := func(to *ssa.Block) {
		if c.sites[0].Moment != target.AtEnd {
			p.JumpIf(p.Load(p.Global(p.Control(), object.ControlStopped), 0, 8), to)
		}
	}
	leaveIfStopped(p.end)
	p.Code = c.sites[0].Code
	if c.savesSyscall {
		p.saveSyscall(site())
	}
	p.claimScratch()
	overriding := c.sites[0].Overrides != target.CannotOverride
	if overriding {
		p.Override = p.Spill(p.Const(0))
	}
	for i, s := range c.steps {
		next := p.NewBlock()
		off := p.Not(p.Load(p.Global(p.Status(), object.SwitchOffset(s.probe)), 0, 8))
		p.JumpIf(off, next)
		if i > 0 { // the step before may have called exit()
			leaveIfStopped(next)
		}
		if p.isScoped(s) && !p.scopeChecked {
			p.JumpIfOutsideScope(next)
		}
		p.Site = site
		p.runProbe(s, c.sites[0], next)
	}
	if p.Probe = lower.NoProbe; overriding {
		p.endWithOverride(c.sites[0])
		return
	}
	p.Release()
	p.Jump(p.end)
}

func (p *program) claimScratch() {
	p.Claim(p.CounterAddress(object.Counter{
		Cause:  object.Skipped,
		What:   "too many firings were under way at once on one CPU",
		Remedy: "probe fewer of the functions that interrupts run",
	}))
}

// runProbe builds a step, with the count of its cost if that is wanted, and then starts the block next.
func (p *program) runProbe(s step, site *target.Site, next *ssa.Block) {
	if p.Probe = s.probe; p.Costs {
		p.runTimed(s, site, next)
	} else {
		p.runStep(s, site)
	}
	p.Start(next)
}

func (p *program) runStep(s step, site *target.Site) {
	switch s.role {
	case firing:
		p.Run(s.Func, lower.Call{Verdict: p.newVerdict()})
	case entering:
		p.enter(s, site)
	case returning:
		p.leave(s, site)
	case missing:
		p.Count(object.Counter{
			Cause: object.Skipped, At: p.batch.probes[s.probe].At,
			What: "the timer fired while its CPU was inside another probe, or in a call on a BPF map",
		})
	case skipping:
		p.Count(object.Counter{
			Cause: object.Skipped, At: p.batch.probes[s.probe].At,
			What:   "a 32-bit program's system call, or an unknown one, has other arguments than this probe reads",
			Remedy: "read them by position and cast them, as in cast(\"long\", args[1])",
		})
	}
}

func (p *program) runTimed(s step, site *target.Site, next *ssa.Block) {
	b := p.batch
	if b.costs == nil {
		b.costs = b.AddMap(&object.Map{
			Name: "costs", Role: object.Costs, Type: object.PerCPUArray, KeySize: 4, ValueSize: object.CostSize, MaxEntries: len(b.probes),
		})
	}
	start := p.Now()
	p.runStep(s, site)
	spent := p.Binary(ssa.OpSub, p.Now(), start)
	cost := p.Lookup(p.Map(b.costs), p.Spill(p.Const(int64(s.probe))), next)
	p.Atomic(ssa.OpAtomicAdd, cost, object.CostTime, spent)
	if s.role != entering {
		p.Atomic(ssa.OpAtomicAdd, cost, object.CostHits, p.Const(1))
	}
}
