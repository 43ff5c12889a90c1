package live

import (
	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
)

// Losses returns all that has been lost so far. It may be called from any goroutine.
func (s *Source) Losses() (losses loss.List) {
	if final := s.finalLosses.Load(); final != nil {
		losses.Merge(*final)
	} else {
		losses = s.kernelLosses(false)
	}
	s.queue.addHoldLosses(&losses)
	s.queue.addRecorderLosses(&losses)
	losses.Merge(s.Names.Losses())
	return losses
}

func (s *Source) kernelLosses(atEnd bool) (losses loss.List) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, b := range s.batches() {
		obj := b.loaded.Object
		for i, counter := range obj.Counters {
			losses.Add(counter, int64(b.status.At(obj.CounterOffset(i)).Load()))
		}
		b.addOpenCalls(&losses, atEnd)
		b.addMisses(&losses, s.resources)
		for _, l := range b.links {
			l.AddLosses(&losses)
		}
	}
	s.Sites.AddLosses(&losses)
	s.containers.AddLosses(&losses)
	for _, counter := range s.Counters.all {
		counter.AddLosses(&losses)
	}
	s.queue.addLosses(&losses)
	return losses
}

// ReportLosses tells of the counted losses, and of changes during the run that have kept
// probes from firing.
func (s *Source) ReportLosses() {
	if unseen := s.Sites.UnprobedModules(); unseen != "" {
		s.Log.Printf("gtr: %s", unseen)
	}
	for _, name := range s.Probes.modules.unloaded() {
		s.Log.Printf("gtr: the module %s was unloaded during the run, and its probes have seen nothing since", name)
	}
	for _, path := range s.Sites.Replaced() {
		s.Log.Printf("gtr: %s was replaced during the run, and processes that use the new file have had no probes", path)
	}
	s.Log.Lines(s.Sites.ReportUnprobedFiles())
	s.queue.reportRecorders()
	losses := s.Losses()
	for i := range losses {
		// The remedies for strings are changes to the script, which a tool's user cannot make.
		if s.BuiltIn && losses[i].Cause == object.Strings {
			losses[i].Remedy = ""
		} else if losses[i].What == object.BrokenWalk {
			losses[i].Remedy = s.space.BrokenWalkHint()
		}
	}
	s.Log.Lines(losses.Report())
}
