package dispatch

import (
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// The kernel drops a timer's firing, and keeps no count of that, if the CPU is inside the program
// of a kprobe or a classic tracepoint, or in a system call on a BPF map. Raw tracepoints are not
// affected. So a second program, on a raw tracepoint, looks at each timer that has expired. If that
// is the site's timer and the site's own program has not run, the second program runs the probes
// instead, or counts the loss.

// timed builds the programs for a chain at a timer.
func (b *builder) timed(c *chain, runLate bool) []Program {
	if canTell, _ := b.Kernel.HasField("struct perf_event", "bpf_cookie"); !canTell {
		return []Program{b.attached(c, nil)}
	}
	flags := b.AddMap(&object.Map{Name: "ran", Role: object.Private, Type: object.PerCPUArray, KeySize: 4, ValueSize: types.WordSize, MaxEntries: 1})
	ran := func(p *program) *ssa.Value { return p.Lookup(p.Map(flags), p.Spill(p.Const(0)), p.end) }
	own := b.attached(c, func(p *program) { p.Store(ran(p), 0, types.WordSize, p.Const(1)) })
	own.Points[0].Cookie = b.UniqueCookie(c.sites[0])

	p := b.newProgram(c.sites[0].Hook)
	event := p.Container(p.ContextWord(0), "perf_event", "hw", "hrtimer")
	p.JumpIf(p.Immediate(ssa.OpNe, p.Field(event, "perf_event", "bpf_cookie"), int64(own.Points[0].Cookie)), p.end)
	flag := ran(p)
	hasRun := p.Load(flag, 0, types.WordSize)
	p.Store(flag, 0, types.WordSize, p.Const(0))
	p.JumpIf(hasRun, p.end)
	p.Identify()
	p.runChain(c.forDroppedFiring(runLate), func() *ssa.Value { return p.attachedSite(c) })
	watcher := p.finish(nil)
	watcher.RawTracepoint, watcher.Redundant = "hrtimer_expire_exit", true
	return []Program{watcher, own}
}

// forDroppedFiring returns the chain to run for a firing that the kernel has dropped. Steps that need the
// interrupted registers only count the loss, since those are out of reach. So do all the steps of a
// profile: its sample would show only a tracer's own work. Without runLate, every step only counts.
func (c *chain) forDroppedFiring(runLate bool) *chain {
	needsRegisters := func(n *sema.Node) bool {
		return n.Op == sema.OpSiteWord || n.Op == sema.OpKernelStack || usesPerfEvents(n)
	}
	late := &chain{sites: c.sites}
	for _, s := range c.steps {
		if !runLate || c.sites[0].Hook.IsAboutTask() || sema.Contains(s.nodes(), needsRegisters) {
			s.role = missing
		}
		late.steps = append(late.steps, s)
	}
	return late
}
