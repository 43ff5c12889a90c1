package live

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"gtr/compiler"
	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/ring"
	"gtr/runtime/linux/tracee"
)

// compileToHold compiles a batch so that its records can be held by the spans of this batch and of
// earlier ones. Probes look for a holder only if they were compiled to, so it refuses a span that
// comes too late for some.
func (p *Probes) compileToHold(setting object.Setting, input compiler.Batch) (*object.Object, error) {
	for _, b := range p.batches {
		obj := b.loaded.Object
		for _, probe := range b.probes {
			setting.Holding = max(setting.Holding, object.HoldingFor(probe.Probe))
		}
		comesTooLate := func(span *capture.Probe) bool { return object.HoldingFor(span) > obj.Holding }
		if i := slices.IndexFunc(input.Probes, comesTooLate); i >= 0 && len(obj.Records) > 0 && slices.ContainsFunc(b.probes, (*Probe).IsOn) {
			return nil, diag.Errorf(input.Probes[i].At, "this span cannot hold the events of probes that are attached already").
				WithHint("declare it together with them, or before them")
		}
	}
	// In the REPL, any later entry may declare such a span. But the code for that must not be what
	// puts a batch past the limits.
	if p.installer.Interactive {
		ready := setting
		ready.Holding = object.HoldsByGoroutine
		if obj, err := compiler.Compile(ready, input); err == nil {
			return obj, nil
		}
	}
	return compiler.Compile(setting, input)
}

// holders is the host's side of the maps for spans that hold. It removes the holders whose calls
// will never end. The maps are gtr's own, so they can always be read and changed.
type holders struct {
	entries, buffers *loader.Map
	collector        *ring.Collector
	stop             chan struct{}
}

// A holder is a copy of an entry.
type holder struct{ key, value []byte }

func (h holder) word(offset int) int64 { return int64(binary.LittleEndian.Uint64(h.value[offset:])) }

// sweepInterval is how often gtr looks for the holders whose threads have ended inside a call.
const sweepInterval = 2 * time.Second

// watchHolders starts to sweep, once there are maps for that.
func (q *queue) watchHolders() {
	if buffers := q.pool.ByRole(object.HoldBuffers); q.holders == nil && buffers != nil {
		q.holders = &holders{q.pool.ByRole(object.Holders), buffers, q.collector.Load(), make(chan struct{})}
		go q.holders.sweep()
	}
}

func (h *holders) sweep() {
	for ticker := time.NewTicker(sweepInterval); ; {
		select {
		case <-h.stop:
			return
		case <-ticker.C:
			h.free(h.remove(func(one holder) bool {
				thread := int(one.word(object.HolderThread))
				return thread != 0 && !tracee.Exists(thread)
			}))
		}
	}
}

// close returns when the sweep no longer uses the maps.
func (h *holders) close() { h.stop <- struct{}{} }

// remove deletes some entries, and returns them.
func (h *holders) remove(unwanted func(holder) bool) (removed []holder) {
	_ = h.entries.Each(func(key, value []byte) {
		if !unwanted(holder{key, value}) {
			return
		}
		// The entry may have changed or gone since its batch was read.
		if value, _ = h.entries.Get(key); value != nil {
			_ = h.entries.Delete(key)
			removed = append(removed, holder{slices.Clone(key), value})
		}
	})
	return removed
}

// free releases the buffers of removed holders, and what they have sent. No program may still use them.
func (h *holders) free(removed []holder) {
	for _, one := range removed {
		key := binary.LittleEndian.Uint64(one.key)
		if buffer := int(one.word(object.HolderBuffer)); buffer != 0 {
			h.buffers.Words().At((buffer-1)*h.buffers.Spec.ValueSize).CompareAndSwap(key, 0)
		}
		h.collector.Forget(key)
	}
}

// endHolds drops the open calls of a span that has been turned off. Their threads would otherwise
// hold the events of all other probes from now on.
func (p *Probes) endHolds(span *Probe) {
	in, id := p.installer, object.SpanID(slices.Index(p.batches, span.batch), span.index)
	if h := in.queue.holders; h != nil {
		// If a wait fails, the worst is that a call which was just beginning stays open.
		_ = in.pool.WaitForPrograms()
		if removed := h.remove(func(one holder) bool { return one.word(object.HolderSpan) == id }); removed != nil {
			_ = in.pool.WaitForPrograms()
			h.free(removed)
		}
	}
}

func (q *queue) addHoldLosses(losses *loss.List) {
	if c := q.collector.Load(); c != nil {
		losses.Add(object.Counter{
			Cause:  object.Events,
			What:   fmt.Sprintf("a call held more than %d MiB, or all calls together more than the backlog may take", ring.MaxHeld>>20),
			Remedy: "emit less during the call, or hold a shorter one",
		}, c.Overflowed())
	}
}
