package live

import (
	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/site"
)

// misses are the kernel's own counts of the firings at which it did not run a program.
type misses struct {
	// preempted counts those of programs in which a task can be preempted, and nested the others.
	preempted, nested int64
}

// misses leaves out the programs of spans, whose misses show as unpaired calls, and programs
// whose work another one repeats.
func (b *batch) misses(sites *site.Sites) (m misses) {
	for i, loaded := range b.loaded.Programs {
		program := b.loaded.Object.Programs[i]
		if loaded.Handle == nil || program.Paired || program.Redundant {
			continue
		}
		switch stats, err := loaded.Handle.Stats(); {
		case err != nil:
		case len(program.Points) > 0 && sites.MayBePreempted(program.Points[0].Site):
			m.preempted += int64(stats.RecursionMisses)
		default:
			m.nested += int64(stats.RecursionMisses)
		}
	}
	for _, l := range b.links {
		if l.program != nil && !l.program.Paired {
			m.nested += int64(l.Missed())
		}
	}
	return m
}

// addMisses adds the firings that the kernel has skipped since the batch's probes were switched on.
func (b *batch) addMisses(losses *loss.List, r *resources) {
	now, whose := b.misses(r.Sites), ""
	if r.Target.Scope != object.WholeSystem {
		whose = "; it does not tell how many of them were in scope"
	}
	losses.Add(object.Counter{
		Cause:  object.Skipped,
		What:   "the kernel ran no probe on a CPU while a task was preempted inside it" + whose,
		Remedy: "gtr info shows what the attachments that cannot be preempted need",
	}, now.preempted-b.missedAtStart.preempted)

	nested := object.Counter{
		Cause:  object.Skipped,
		What:   "the kernel ran no probe, since its CPU was inside another or in a call on a BPF map, or too many returns were awaited" + whose,
		Remedy: "probe fewer functions, and none that interrupts or other probes call",
	}
	count := now.nested - b.missedAtStart.nested
	if count > 0 && kernel.Preempts() && !kernel.MayRunInRealTime() {
		nested.Remedy = "give gtr CAP_SYS_NICE and a cgroup that allows real-time tasks, so that it is not preempted while it reads a map"
	}
	losses.Add(nested, count)
}
