package dispatch

import (
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// The kernel drops a timer's firing, and keeps no count, if it finds its CPU inside a kprobe's or a classic
// tracepoint's program or in a call on a BPF map. A raw tracepoint is not affected, so a second
// program looks at each timer that has expired. If that is the site's, and the site's own program has
// not run, it runs the probes in its place or counts the loss.

// timed builds the programs for a chain at a timer.
func (b *builder) timed(c *chain) []Program {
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
	p.runChain(c.madeUp(), func() *ssa.Value { return p.attachedSite(c) })
	watcher := p.finish(nil)
	watcher.RawTracepoint, watcher.Redundant = "hrtimer_expire_exit", true
	return []Program{watcher, own}
}

// madeUp returns the chain for a firing that the kernel has dropped. A sample of where the CPU was would
// show only a tracer's own work, and the interrupted registers are out of reach.
func (c *chain) madeUp() *chain {
	needsRegisters := func(n *sema.Node) bool {
		return n.Op == sema.OpSiteWord || n.Op == sema.OpKernelStack || usesPerfEvents(n)
	}
	late := &chain{sites: c.sites}
	for _, s := range c.steps {
		if c.sites[0].Hook.IsAboutTask() || (&chain{steps: []step{s}}).has(needsRegisters) {
			s.role = missing
		}
		late.steps = append(late.steps, s)
	}
	return late
}
