package session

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

// openOutputs gives each CPU a perf ring, which put gives to the programs, and has the reader read them.
func (s *Session) openOutputs(source ring.Source, put func(cpu, fd int) error) (*perf.Set, error) {
	size := s.setting.RingSize
	if s.Buffer == 0 {
		available, _ := kernel.AvailableMemory()
		size = allowanceOf(s.savesFlood(), available).ringSize(s.setting.Kernel.CPUs)
	}
	options := s.perfOptions()
	options.Disabled = true
	outputs, err := perf.Open(perf.Outputs(size), perf.Scope{}, options)
	// Without CAP_IPC_LOCK, the rings count against the limit on locked memory.
	for ; errors.Is(err, unix.EPERM) && s.Buffer == 0 && size > MinBuffer; outputs, err = perf.Open(perf.Outputs(size), perf.Scope{}, options) {
		size /= 2
	}
	if short := kernel.Shortage("make the buffers for samples", err, "ask for less with --buffer"); short != nil {
		return nil, short
	} else if errors.Is(err, unix.EACCES) {
		return nil, fmt.Errorf("cannot make the buffers for samples: %w", err)
	} else if err != nil {
		return nil, &diag.MachineError{Problem: "cannot make the buffers for samples: " + err.Error(), Remedy: "give a smaller --buffer, or raise ulimit -l"}
	}
	// The reader cannot give a ring back, so it gets none until all have been made.
	err = outputs.Start(func(e *perf.Event) error {
		if err := putEvent(e, put); err != nil || e.Ring.Data == nil {
			return err
		}
		return s.reader.AddOutput(source, e)
	})
	return outputs, err
}

func putEvent(e *perf.Event, put func(cpu, fd int) error) error {
	if err := put(e.Opened.CPU, e.FD()); err != nil {
		return fmt.Errorf("giving a perf event to the probes: %w", err)
	}
	return nil
}
