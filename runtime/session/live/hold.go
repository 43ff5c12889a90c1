package live

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/ring"
	"gtr/runtime/linux/tracee"
)

// holdingFor returns the Holding with which to compile the next batch. Probes look for a holder
// only if they were compiled to, so it cannot grow while probes that emit are attached.
func (p *Probes) holdingFor(probes []*capture.Probe) (object.Holding, error) {
	before, needed := p.installer.setting.Holding, object.HoldingFor(probes)
	emits := func(b *batch) bool {
		return len(b.loaded.Object.Records) > 0 && slices.ContainsFunc(b.probes, (*Probe).IsOn)
	}
	if needed > before && slices.ContainsFunc(p.batches, emits) {
		span := probes[slices.IndexFunc(probes, func(probe *capture.Probe) bool { return probe.Hold })]
		return before, diag.Errorf(span.At, "this span cannot hold the events of probes that are attached already").
			WithHint("declare it together with them, or before them")
	}
	return max(before, needed), nil
}

// sweepInterval is how often gtr looks for the holders whose threads have ended inside a call.
const sweepInterval = 2 * time.Second

// startSweeping frees what such holders have, from now until the returned function is called.
func startSweeping(holders, buffers *loader.Map, collector *ring.Collector) (stop func()) {
	stopping, ticker := make(chan struct{}), time.NewTicker(sweepInterval)
	go func() {
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
				sweep(holders, buffers, collector)
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}

func sweep(holders, buffers *loader.Map, collector *ring.Collector) {
	// A map that gtr made and holds can always be read and changed.
	_ = holders.Each(func(key, holder []byte) {
		if thread := binary.LittleEndian.Uint64(holder[object.HolderThread:]); thread == 0 || tracee.Exists(int(thread)) {
			return
		}
		// The thread may have ended its call, and then itself, since the map was read.
		if holder, _ = holders.Get(key); holder == nil {
			return
		}
		if buffer := int(binary.LittleEndian.Uint64(holder[object.HolderBuffer:])); buffer != 0 {
			buffers.Words().At((buffer-1)*buffers.Spec.ValueSize).CompareAndSwap(binary.LittleEndian.Uint64(key), 0)
		}
		_ = holders.Delete(key)
		collector.Forget(binary.LittleEndian.Uint64(key))
	})
}

// watchHolders starts the sweep once there are maps for it.
func (q *queue) watchHolders() {
	if holders, buffers := q.pool.ByRole(object.Holders), q.pool.ByRole(object.HoldBuffers); q.stopSweeping == nil && buffers != nil {
		q.stopSweeping = startSweeping(holders, buffers, q.collector.Load())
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
