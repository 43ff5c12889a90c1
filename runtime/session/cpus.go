package session

import (
	"fmt"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// cpuChanges keeps the run's perf events open on CPUs that come and go, and knows
// the events whose gaps nothing else reports.
type cpuChanges struct {
	hotplug perf.Hotplug
	counted []countedSet
	timers  []siteTimer
}

// A countedSet is the events by which probes read a counter.
type countedSet struct {
	name string
	*perf.Set
}

type siteTimer struct {
	site string
	*perf.Event
}

func (s *Session) perfOptions() perf.Options {
	return perf.Options{Hotplug: &s.cpus.hotplug, Log: s.Log.perfLog()}
}

// keepTimersRunning is for a batch whose timers have been started.
func (s *Session) keepTimersRunning(b *batch) error {
	for _, l := range b.links {
		if l.sites == nil {
			continue
		}
		for _, timer := range l.sites.Timers() {
			s.cpus.timers = append(s.cpus.timers, siteTimer{l.program.Points[0].Site.Name, timer})
			if err := timer.KeepRunning(&s.cpus.hotplug); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Session) addCPULosses(losses []Loss) []Loss {
	for _, c := range s.counters {
		if c.scope != nil {
			losses = addCPUGaps(losses, diag.Span{}, "the total of "+c.Decl.Name, c.scope.Gaps())
		}
	}
	for _, c := range s.cpus.counted {
		losses = addCPUGaps(losses, diag.Span{}, "the probes' count of "+c.name, c.Gaps())
	}
	for _, t := range s.cpus.timers {
		losses = addGaps(losses, diag.Span{}, "the CPU of "+t.site+" went offline that many times, and its period began anew on another", t.Gaps())
	}
	return losses
}

func addCPUGaps(losses []Loss, at diag.Span, subject string, gaps perf.Gaps) []Loss {
	return addGaps(losses, at, "a CPU came online that many times, and "+subject+" missed its first moments", gaps)
}

func addGaps(losses []Loss, at diag.Span, what string, gaps perf.Gaps) []Loss {
	if gaps.Failure != nil {
		what = fmt.Sprintf("%s; it could not always be opened there, and then missed all the rest: %v", what, gaps.Failure)
	}
	return addLoss(losses, object.Counter{Cause: object.Skipped, At: at, What: what}, gaps.Count)
}
