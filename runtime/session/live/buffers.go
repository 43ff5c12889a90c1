package live

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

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

// queueLimit returns the most memory for events that have left the rings and wait to be handled.
// It follows the size of a ring, so that --buffer sets both.
func queueLimit(ringSize, usable int) int {
	const timesRing, shareOfMemory = 128, 4
	return min(timesRing*ringSize, usable/shareOfMemory)
}

// usableMemory returns how much gtr can take before it is killed, or makes others swap.
func usableMemory() int {
	if available, known := kernel.AvailableMemory(); known {
		return min(available, kernel.MemoryLimit())
	}
	return kernel.MemoryLimit()
}

// perfRingSize gives samples larger rings than events have, as long as there are few CPUs, because
// samples stay in their ring while an older one may still turn up. It exceeds the budget for all
// CPUs if keeping to it would leave each too little.
func perfRingSize(cpus int) int {
	size := 4 * DefaultBuffer
	for size > 8*MinBuffer && size*cpus > maxRings*DefaultBuffer {
		size /= 2
	}
	return size
}

// openPerfRings opens a perf ring for each CPU, calls put to store it in the programs' map,
// and adds it to the collector.
func (q *queue) openPerfRings(c *ring.Collector, source ring.Source, put func(cpu, fd int) error) (*perf.Set, error) {
	size := q.setting.RingSize
	if q.Buffer == 0 {
		size = perfRingSize(q.setting.Kernel.CPUs)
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
	// A ring cannot be taken away from the collector again, so it gets none until all have been made.
	err = outputs.Start(func(e *perf.Event) error {
		if err := putEvent(e, put); err != nil || e.Ring.Data == nil {
			return err
		}
		return c.AddOutput(source, e)
	})
	return outputs, err
}

func putEvent(e *perf.Event, put func(cpu, fd int) error) error {
	if err := put(e.Opened.CPU, e.FD()); err != nil {
		return fmt.Errorf("giving a perf event to the probes: %w", err)
	}
	return nil
}
