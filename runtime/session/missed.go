package session

import "gtr/compiler/object"

func (b *batch) addMissed(losses []Loss) []Loss {
	return addLoss(losses, object.Counter{
		Cause:  object.Skipped,
		What:   "the kernel ran no probe, since one was already running on that CPU or too many returns were awaited",
		Remedy: "probe fewer functions, and none that interrupts or other probes call",
	}, b.missed())
}

// missed returns the kernel's own count of the firings that it skipped, but for
// those that are counted as unpaired.
func (b *batch) missed() (count int64) {
	count = b.missedBefore
	for i, program := range b.loaded.Programs {
		if program.Handle == nil || b.loaded.Object.Programs[i].Paired {
			continue
		}
		if stats, err := program.Handle.Stats(); err == nil {
			count += int64(stats.RecursionMisses)
		}
	}
	for _, l := range b.links {
		if l.sites != nil && !l.paired {
			count += int64(l.sites.Missed())
		}
	}
	return count
}
