package live

import (
	"cmp"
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
// It follows --buffer, which may be 0, so that one flag makes room for any burst.
func queueLimit(buffer, usable int) int {
	const timesBuffer, shareOfMemory = 128, 4
	return min(timesBuffer*cmp.Or(buffer, DefaultBuffer), usable/shareOfMemory)
}

// usableMemory returns how much gtr can take before it is killed, or makes others swap.
func usableMemory() int {
	if available, known := kernel.AvailableMemory(); known {
		return min(available, kernel.MemoryLimit())
	}
	return kernel.MemoryLimit()
}

// A ring must hold what arrives while the collector waits for a CPU, which on an overloaded machine
// can take a tenth of a second. So if there are few rings, they share the memory that many would take.
const (
	ringBudget  = maxRings * DefaultBuffer
	largestRing = 4 * DefaultBuffer
)

// shareOf returns the size of each of several rings. It exceeds the budget if keeping to it would
// leave each less than least.
func shareOf(budget, rings, least int) int {
	size := largestRing
	for size > least && size*rings > budget {
		size /= 2
	}
	return size
}

// eventRingSize makes rings larger than DefaultBuffer only if there is memory to spare.
func eventRingSize(rings, usable int) int {
	return shareOf(min(ringBudget, usable/64), rings, DefaultBuffer)
}

// perfRingSize is for the ring that each CPU has for samples.
func perfRingSize(cpus int) int { return shareOf(ringBudget, cpus, 8*MinBuffer) }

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
