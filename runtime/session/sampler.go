package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/kernel"
	"gtr/runtime/perf"
	"gtr/runtime/provider"
)

// A sampler is the perf events that run one site's program.
type sampler struct {
	site    *target.Site
	at      diag.Span
	event   provider.PerfEvent
	program *ebpf.Program
	// set is nil while a watchpoint waits for the command's exec to give it an address.
	set *perf.Set
}

// perfScope returns the run's scope as perf events have it.
func (s *Session) perfScope() perf.Scope {
	scope := perf.Scope{OneProcess: s.Scope == object.OneProcess}
	switch {
	case s.Scope == object.WholeSystem:
	case s.Scope == object.Cgroup:
		scope.Cgroup = s.Cgroup.FD()
	case s.isHolding():
		scope.FromExec, scope.Threads = true, func() []int { return slices.DeleteFunc([]int{s.Command.Thread()}, isZero) }
	default:
		scope.Threads = func() []int { return s.targetThreads(!scope.OneProcess) }
	}
	return scope
}

// To the kernel, the thread 0 is the caller.
func isZero(tid int) bool { return tid == 0 }

func (s *Session) newSampler(site *target.Site, program *ebpf.Program) (*sampler, error) {
	event, err := s.Sites.PerfEvent(site)
	if err != nil {
		return nil, err
	}
	made := &sampler{site: site, event: event, program: program}
	for _, probe := range s.pending {
		if slices.Contains(probe.Sites, site) {
			made.at, made.event.OnEachCPU = probe.At, made.event.OnEachCPU || probe.System
		}
	}
	if event.File != "" {
		return made, s.watchSymbol(made)
	}
	return made, s.openSampler(made, s.perfScope())
}

// openSampler opens the events for the scope, which spares other tasks and keeps
// their events out of the periods. Failing that, those of all tasks will do, since
// the program checks the scope too.
func (s *Session) openSampler(made *sampler, scope perf.Scope) (err error) {
	options := perf.Options{Program: made.program, Log: s.Log.perfLog()}
	if !made.event.OnEachCPU {
		made.set, err = perf.Open(made.event.Spec, scope, options)
		switch {
		case err == nil && !made.set.Partial:
			return nil
		case err == nil:
			made.set.Close()
		case !errors.Is(err, unix.EMFILE) && scope.Cgroup == 0:
			return provider.PerfRefusal(made.site.Name, err)
		}
		s.Log.Detail("%s cannot follow the scope's threads, and is opened for each CPU", made.site.Name)
	}
	if made.set, err = perf.Open(made.event.Spec, perf.Scope{}, options); err != nil {
		return provider.PerfRefusal(made.site.Name, err)
	}
	return nil
}

func (m *sampler) addLosses(losses []Loss) []Loss {
	if m.set == nil {
		return losses
	}
	return addLoss(losses, object.Counter{
		Cause: object.Skipped, At: m.at,
		What:   fmt.Sprintf("the kernel throttled %s that many times, each time dropping its samples until the next tick", m.site.Name),
		Remedy: "sample less often, or raise kernel.perf_event_max_sample_rate",
	}, m.set.Throttled())
}

// openOutputs gives each CPU a perf ring. Together they are no larger than the event
// rings can be, unless that would leave each too little. Samples are large, and the
// first ones hold up the rest while their code is named, so few CPUs get larger rings.
func (s *Session) openOutputs(put func(cpu, fd int) error) (*perf.Set, error) {
	size, least := s.setting.RingSize, cmp.Or(s.Buffer, 8*MinBuffer)
	if s.Buffer == 0 {
		size *= 4
	}
	for size/2 >= least && size*s.setting.Kernel.CPUs > s.setting.RingSize*maxRings {
		size /= 2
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
