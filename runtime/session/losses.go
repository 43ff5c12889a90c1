package session

import (
	"fmt"
	"slices"

	"gtr/compiler/object"
)

// A Loss is how often one thing went wrong at one place.
type Loss struct {
	object.Counter
	Count int64
}

// Losses returns all that was lost so far.
func (s *Session) Losses() []Loss {
	losses := slices.Clone(s.final)
	if s.phase != ending {
		losses = s.kernelLosses()
	}
	return addLoss(s.addNameLosses(losses), object.Counter{
		Cause: object.Events,
		What:  "the run ended before they were handled",
	}, s.undelivered)
}

func addLoss(losses []Loss, counter object.Counter, count int64) []Loss {
	if count == 0 {
		return losses
	}
	if i := slices.IndexFunc(losses, func(l Loss) bool { return l.Counter == counter }); i >= 0 {
		losses[i].Count += count
		return losses
	}
	return append(losses, Loss{counter, count})
}

func (s *Session) kernelLosses() (losses []Loss) {
	for _, b := range s.installed() {
		obj := b.loaded.Object
		for i, counter := range obj.Counters {
			losses = addLoss(losses, counter, int64(b.status.At(obj.CounterOffset(i)).Load()))
		}
		losses = s.addOpenCalls(losses, b)
		losses = s.addMissed(losses, b)
		for _, l := range b.links {
			if l.sampler != nil {
				losses = l.sampler.addLosses(losses)
			}
		}
	}
	return s.addFeedLosses(s.addCPULosses(s.addUntraced(losses)))
}

func (s *Session) reportLosses() {
	s.modules.report(s.Log, s.Sites)
	for _, path := range s.Sites.Replaced() {
		s.Log.Printf("gtr: %s was replaced during the run, and processes that use the new file have had no probes", path)
	}
	var remedies []string
	for _, loss := range s.Losses() {
		place := ""
		if loss.At.File != nil {
			place = loss.At.String() + ": "
		}
		s.Log.Printf("gtr: %s%s: %s", place, loss.Summary(), loss.What)
		if loss.Remedy != "" && !slices.Contains(remedies, loss.Remedy) {
			remedies = append(remedies, loss.Remedy)
			s.Log.Printf("hint: %s", loss.Remedy)
		}
	}
}

// Summary says how many of what were lost.
func (l Loss) Summary() string {
	plural := "s"
	if l.Count == 1 {
		plural = ""
	} else if l.Cause == object.Untraced {
		plural = "es"
	}
	return fmt.Sprintf([object.NumCauses]string{
		object.Events:     "%d event%s lost",
		object.MapUpdates: "%d update%s lost",
		object.Faults:     "%d fault%s",
		object.Skipped:    "%d firing%s skipped",
		object.Unpaired:   "%d call%s unpaired",
		object.Strings:    "%d string%s lost",
		object.Stacks:     "%d stack%s lost",
		object.Untraced:   "%d process%s untraced",
	}[l.Cause], l.Count, plural)
}
