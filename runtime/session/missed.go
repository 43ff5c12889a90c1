package session

import (
	"gtr/compiler/object"
	"gtr/runtime/linux/kernel"
)

// misses are the kernel's own counts of the firings that it skipped.
type misses struct {
	// preempted are those of programs in which a task can be preempted, and nested the others.
	preempted, nested int64
}

// misses leaves out what is counted as unpaired, and what another program makes up for.
func (s *Session) misses(b *batch) (m misses) {
	m.nested = b.missedBefore
	for i, loaded := range b.loaded.Programs {
		program := b.loaded.Object.Programs[i]
		if loaded.Handle == nil || program.Paired || program.Redundant {
			continue
		}
		switch stats, err := loaded.Handle.Stats(); {
		case err != nil:
		case len(program.Points) > 0 && s.Sites.MayBePreempted(program.Points[0].Site):
			m.preempted += int64(stats.RecursionMisses)
		default:
			m.nested += int64(stats.RecursionMisses)
		}
	}
	for _, l := range b.links {
		if l.sites != nil && !l.paired {
			m.nested += int64(l.sites.Missed())
		}
	}
	return m
}

// addMissed adds the firings that the kernel has skipped since a batch's probes went on.
func (s *Session) addMissed(losses []Loss, b *batch) []Loss {
	now, whose := s.misses(b), ""
	if s.Scope != object.WholeSystem {
		whose = "; it does not tell how many of them were in scope"
	}
	losses = addLoss(losses, object.Counter{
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
	return addLoss(losses, nested, count)
}

// tellOfUncounted names the first of the pending probes' sites whose losses the kernel keeps to itself.
func (s *Session) tellOfUncounted() {
	for _, probe := range s.pending {
		if notice := s.Sites.Uncounted(probe.Sites, s.Scope == object.WholeSystem && !probe.System); notice != "" {
			s.Log.Notice("%s", notice)
			return
		}
	}
}
