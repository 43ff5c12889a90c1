package live

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
)

// The sizes of an event ring, in bytes.
const (
	DefaultBuffer = 4 << 20
	MinBuffer     = 64 << 10
	MaxBuffer     = 1 << 30
)

// maxRings keeps the rings' memory from growing with the number of CPUs. With more CPUs
// than this, several share a ring.
const maxRings = 16

// A budget is the most memory for one CPU's perf ring, and for those of all CPUs together.
type budget struct{ each, all int }

// budgetFor gives samples larger rings than events have, as long as there are few CPUs.
// Samples are large, and the first ones hold up the rest while their code is being named.
// If a sample is saved at each call of something, a tight loop makes them about as fast as gtr
// can write them. The rings must then hold all that arrives during any pause of the writer.
func budgetFor(savesEachCall bool, available int) budget {
	if large := (budget{64 << 20, 128 << 20}); savesEachCall && large.all <= available/32 {
		return large
	}
	return budget{4 * DefaultBuffer, maxRings * DefaultBuffer}
}

// ringSize exceeds the budget if keeping to it would leave each CPU too little.
func (b budget) ringSize(cpus int) int {
	size := b.each
	for size > 8*MinBuffer && size*cpus > b.all {
		size /= 2
	}
	return size
}

// samplesEachCall reports whether a probe takes a sample at every firing of a site that has
// no sampling period.
func samplesEachCall(probes []*Probe) bool {
	hasNoPeriod := func(site *target.Site) bool { return !site.Hook.Samples() }
	return slices.ContainsFunc(probes, func(p *Probe) bool { return p.Sample != nil && slices.ContainsFunc(p.Sites, hasNoPeriod) })
}

// openPerfRings opens a perf ring for each CPU, calls put to store it in the programs' map,
// and adds it to the reader.
func (q *queue) openPerfRings(source ring.Source, put func(cpu, fd int) error, savesEachCall bool) (*perf.Set, error) {
	size := q.setting.RingSize
	if q.Buffer == 0 {
		available, _ := kernel.AvailableMemory()
		size = budgetFor(savesEachCall, available).ringSize(q.setting.Kernel.CPUs)
	}
	options := q.run.PerfOptions()
	options.Disabled = true
	outputs, err := perf.Open(perf.Outputs(size), perf.Scope{}, options)
	// Without CAP_IPC_LOCK, the rings count against the limit on locked memory.
	for ; errors.Is(err, unix.EPERM) && q.Buffer == 0 && size > MinBuffer; outputs, err = perf.Open(perf.Outputs(size), perf.Scope{}, options) {
		size /= 2
	}
	if short := kernel.Shortage("make the buffers for samples", err, "ask for less with --buffer"); short != nil {
		return nil, short
	} else if errors.Is(err, unix.EACCES) {
		return nil, fmt.Errorf("cannot make the buffers for samples: %w", err)
	} else if err != nil {
		return nil, &diag.MachineError{Problem: "cannot make the buffers for samples: " + err.Error(), Remedy: "give a smaller --buffer, or raise ulimit -l"}
	}
	// A ring cannot be taken away from the reader again, so it gets none until all have been made.
	err = outputs.Start(func(e *perf.Event) error {
		if err := putEvent(e, put); err != nil || e.Ring.Data == nil {
			return err
		}
		return q.reader.AddOutput(source, e)
	})
	return outputs, err
}

func putEvent(e *perf.Event, put func(cpu, fd int) error) error {
	if err := put(e.Opened.CPU, e.FD()); err != nil {
		return fmt.Errorf("giving a perf event to the probes: %w", err)
	}
	return nil
}
