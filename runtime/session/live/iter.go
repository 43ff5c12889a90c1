package live

import (
	"slices"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
)

// An iterator waits while its ring is half full, for maxWaits times waitTime at most. By then the
// queue must be full too, and nothing empties that while host code waits for the iterator.
const (
	waitTime = time.Millisecond
	maxWaits = 2000
)

// Iterates reports whether any of the probe's sites is an iterator.
func (p *Probe) Iterates() bool { return slices.ContainsFunc(p.Sites, iterates) }

func iterates(site *target.Site) bool { return site.Hook.Iterates() }

// iterate fires a probe for each object of its iterators, if it has any.
func (p *Probes) iterate(probe *Probe) error {
	if !probe.Iterates() {
		return nil
	}
	in, waits := p.installer, 0
	p.iterations++
	in.controlWord(object.ControlIteration).Store(p.iterations)
	wait := func() {
		if waits++; waits == maxWaits {
			in.controlWord(object.ControlNoWait).Store(1)
		}
		in.queue.catchUp()
		time.Sleep(waitTime)
	}
	for _, l := range probe.batch.links {
		if l.iterates() && l.program.Probe == probe.index {
			if err := l.Iterate(wait); err != nil {
				return err
			}
		}
	}
	if in.queue.catchUp(); waits >= maxWaits {
		in.controlWord(object.ControlNoWait).Store(0)
	}
	return nil
}

// Iterate fires an attached probe once more for each object of its iterators. That works after
// Quiesce too, and the Backlog then has the new events.
func (s *Source) Iterate(probe *Probe) error {
	err := s.Probes.iterate(probe)
	if s.Probes.ending {
		s.finalLosses.Store(new(s.kernelLosses(true)))
	}
	return err
}

// awaitsFirings reports whether anything has been started that fires or counts by itself.
func (s *Source) awaitsFirings() bool {
	awaits := func(p *Probe) bool { return p.batch != nil && slices.ContainsFunc(p.Sites, firesByItself) }
	return s.Counters.started > 0 || s.Objects.attached > 0 || slices.ContainsFunc(s.Probes.all, awaits)
}
