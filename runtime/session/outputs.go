package session

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/kernel"
	"gtr/runtime/perf"
)

// An allowance is the most memory for one CPU's perf ring, and for those of all CPUs.
type allowance struct{ each, all int }

// Samples are large, and the first ones hold up the rest while their code is named, so
// few CPUs get larger rings than events do. A loop can make samples about as fast as
// gtr saves them, and then each hitch needs room for what comes meanwhile.
func allowanceOf(savesFlood bool, available int) allowance {
	if large := (allowance{64 << 20, 128 << 20}); savesFlood && large.all <= available/32 {
		return large
	}
	return allowance{4 * DefaultBuffer, maxRings * DefaultBuffer}
}

// ringSize goes over the allowance where that would leave each CPU too little.
func (a allowance) ringSize(cpus int) int {
	size := a.each
	for size > 8*MinBuffer && size*cpus > a.all {
		size /= 2
	}
	return size
}

// savesFlood reports whether a pending probe saves a sample at each call of something.
func (s *Session) savesFlood() bool {
	atEachCall := func(site *target.Site) bool { return site.Hook != target.PerfEvent }
	return s.saving && slices.ContainsFunc(s.pending, func(p Probe) bool { return p.Sample != nil && slices.ContainsFunc(p.Sites, atEachCall) })
}

// openOutputs gives each CPU a perf ring.
func (s *Session) openOutputs(put func(cpu, fd int) error) (*perf.Set, error) {
	size := s.setting.RingSize
	if s.Buffer == 0 {
		available, _ := kernel.AvailableMemory()
		size = allowanceOf(s.savesFlood(), available).ringSize(s.setting.Kernel.CPUs)
	}
	outputs, err := perf.OpenOutputs(size, s.Log.perfLog())
	// Without CAP_IPC_LOCK, the rings count against the limit on locked memory.
	for ; errors.Is(err, unix.EPERM) && s.Buffer == 0 && size > MinBuffer; outputs, err = perf.OpenOutputs(size, s.Log.perfLog()) {
		size /= 2
	}
	if short := kernel.Shortage("make the buffers for samples", err, "ask for less with --buffer"); short != nil {
		return nil, short
	} else if errors.Is(err, unix.EACCES) {
		return nil, fmt.Errorf("cannot make the buffers for samples: %w", err)
	} else if err != nil {
		return nil, &diag.MachineError{Problem: "cannot make the buffers for samples: " + err.Error(), Remedy: "give a smaller --buffer, or raise ulimit -l"}
	}
	if err := putEvents(outputs, put); err != nil {
		outputs.Close()
		return nil, err
	}
	return outputs, nil
}

func putEvents(set *perf.Set, put func(cpu, fd int) error) error {
	for _, event := range set.Events() {
		if err := put(event.Opened.CPU, event.FD()); err != nil {
			return fmt.Errorf("giving a perf event to the probes: %w", err)
		}
	}
	return nil
}
