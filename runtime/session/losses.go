package session

import (
	"encoding/binary"
	"fmt"
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/loader"
	"gtr/runtime/tracee"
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
		for _, calls := range append(b.loaded.ByRole(object.Calls), b.loaded.ByRole(object.CallSlots)...) {
			losses = addLoss(losses, obj.Counters[calls.Spec.Unpaired], orphans(calls))
		}
		losses = s.addMissed(losses, b)
		for _, l := range b.links {
			if l.sampler != nil {
				losses = l.sampler.addLosses(losses)
			}
		}
	}
	return s.addFeedLosses(s.addCPULosses(losses))
}

// orphans counts the calls in a map of Calls or CallSlots whose threads have ended.
func orphans(calls *loader.Map) (count int64) {
	note := func(tid uint64) {
		if tid != 0 && !tracee.Exists(int(tid)) {
			count++
		}
	}
	if calls.Spec.Role == object.Calls {
		// A map that gtr made and holds can always be read.
		_ = calls.Each(func(_, call []byte) { note(binary.LittleEndian.Uint64(call)) })
		return count
	}
	for at, words := 0, calls.Words(); at < calls.Spec.ValueSize; at += calls.Spec.Stride {
		// A slot that was just taken still has the thread that had it last, but not its site.
		if words.At(at).Load() != 0 && int64(words.At(at+object.CallKeySize-types.WordSize).Load()) != -1 {
			note(words.At(at + object.CallKeySize).Load())
		}
	}
	return count
}

func (s *Session) reportLosses() {
	s.modules.report(s.Log, s.Sites)
	s.reportUnfollowed()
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
	}
	return fmt.Sprintf([object.NumCauses]string{
		object.Events:     "%d event%s lost",
		object.MapUpdates: "%d update%s lost",
		object.Faults:     "%d fault%s",
		object.Skipped:    "%d firing%s skipped",
		object.Unpaired:   "%d call%s unpaired",
		object.Strings:    "%d string%s lost",
		object.Stacks:     "%d stack%s lost",
	}[l.Cause], l.Count, plural)
}
