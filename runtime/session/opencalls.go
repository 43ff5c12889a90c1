package session

import (
	"encoding/binary"
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/tracee"
)

// addOpenCalls adds the calls whose entries a batch has kept, and whose returns it will not see.
func (s *Session) addOpenCalls(losses []Loss, b *batch) []Loss {
	obj := b.loaded.Object
	for _, calls := range append(b.loaded.ByRole(object.Calls), b.loaded.ByRole(object.CallSlots)...) {
		counter := obj.Counters[calls.Spec.Unpaired]
		ended, living := openCalls(calls)
		losses = addLoss(losses, counter, ended)
		// No probe fires as an exception passes, so such a call looks like one that is under way.
		if s.phase == ending && s.isInUserCode(b, obj.CounterProbes[calls.Spec.Unpaired]) {
			counter.What = "still under way at the end, or left by an exception, a panic or longjmp"
			losses = addLoss(losses, counter, living)
		}
	}
	return losses
}

func (s *Session) isInUserCode(b *batch, probe int) bool {
	return slices.ContainsFunc(s.roster.members, func(m *Member) bool {
		return m.batch == b && m.index == probe && slices.ContainsFunc(m.Sites, func(site *target.Site) bool { return site.Hook.InUserCode() })
	})
}

// openCalls counts the calls in a map of Calls or CallSlots, by whether their threads have ended.
func openCalls(calls *loader.Map) (ended, living int64) {
	note := func(tid uint64) {
		if tid != 0 && !tracee.Exists(int(tid)) {
			ended++
		} else {
			living++
		}
	}
	if calls.Spec.Role == object.Calls {
		// A map that gtr made and holds can always be read.
		_ = calls.Each(func(_, call []byte) { note(binary.LittleEndian.Uint64(call)) })
		return ended, living
	}
	for at, words := 0, calls.Words(); at < calls.Spec.ValueSize; at += calls.Spec.Stride {
		// A slot that was just taken still has the thread that had it last, but not its site.
		if words.At(at).Load() != 0 && int64(words.At(at+object.CallKeySize-types.WordSize).Load()) != -1 {
			note(words.At(at + object.CallKeySize).Load())
		}
	}
	return ended, living
}
