package live

import (
	"encoding/binary"
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/tracee"
)

// addOpenCalls adds the calls whose entries the batch has saved, and whose returns it will not see.
func (b *batch) addOpenCalls(losses *loss.List, atEnd bool) {
	obj := b.loaded.Object
	for _, calls := range append(b.loaded.ByRole(object.Calls), b.loaded.ByRole(object.CallSlots)...) {
		index := obj.CounterProbes[calls.Spec.Unpaired]
		if slices.ContainsFunc(b.probes, func(p *Probe) bool { return p.index == index && p.MayNotReturn }) {
			continue
		}
		counter := obj.Counters[calls.Spec.Unpaired]
		ended, living := openCalls(calls)
		losses.Add(counter, ended)
		// No probe fires when an exception unwinds a user function, so such a call cannot be
		// told from one that is still running.
		if atEnd && b.isInUserCode(index) {
			counter.What = "still under way at the end, or left by an exception, a panic or longjmp"
			losses.Add(counter, living)
		}
	}
}

func (b *batch) isInUserCode(index int) bool {
	return slices.ContainsFunc(b.probes, func(p *Probe) bool {
		return p.index == index && slices.ContainsFunc(p.Sites, func(site *target.Site) bool { return site.Hook.InUserCode() })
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
		// A slot that a probe has only just claimed still shows its previous thread. Its site is -1 then.
		if words.At(at).Load() != 0 && int64(words.At(at+object.CallKeySize-types.WordSize).Load()) != -1 {
			note(words.At(at + object.CallKeySize).Load())
		}
	}
	return ended, living
}
