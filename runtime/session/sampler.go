package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
	"gtr/runtime/site"
)

// A sampler is the perf events that run one site's program.
type sampler struct {
	site    *target.Site
	at      diag.Span
	event   site.PerfEvent
	program *ebpf.Program
	cookie  uint64
	// set is nil while a watchpoint waits for the command's exec to give it an address.
	set *perf.Set
}

// perfScope returns the run's scope as perf events have it.
func (s *Session) perfScope() perf.Scope {
	scope := perf.Scope{OneProcess: s.Scope == object.OneProcess}
	running := func() []int { return s.targetThreads(s.Scope != object.OneProcess) }
	switch {
	case s.Scope == object.WholeSystem:
	case s.Scope == object.Cgroup:
		scope.Cgroup = s.Cgroup.FD()
	case s.isHolding():
		scope.Later = running
		scope.FromExec, scope.Threads = true, func() []int { return slices.DeleteFunc([]int{s.Command.Thread()}, isZero) }
	default:
		scope.Threads = running
	}
	return scope
}

// To the kernel, the thread 0 is the caller.
func isZero(tid int) bool { return tid == 0 }

func (s *Session) newSampler(point object.Point, program *ebpf.Program) (*sampler, error) {
	site := point.Site
	event, err := s.Sites.PerfEvent(site)
	if err != nil {
		return nil, err
	}
	made := &sampler{site: site, event: event, program: program}
	if site.Timer {
		made.cookie = point.Cookie
	}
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
	options := s.perfOptions()
	options.Program, options.Cookie = made.program, made.cookie
	if !made.event.OnEachCPU {
		made.set, err = perf.Open(made.event.Spec, scope, options)
		switch {
		case err == nil && !made.set.Partial:
			return nil
		case err == nil:
			made.set.Close()
		case !errors.Is(err, unix.EMFILE) && scope.Cgroup == 0:
			return site.PerfRefusal(made.site.Name, err)
		}
		s.Log.Detail("%s cannot follow the scope's threads, and is opened for each CPU", made.site.Name)
	}
	if made.set, err = perf.Open(made.event.Spec, perf.Scope{}, options); err != nil {
		return site.PerfRefusal(made.site.Name, err)
	}
	return nil
}

func (m *sampler) addLosses(losses []Loss) []Loss {
	if m.set == nil {
		return losses
	}
	losses = addCPUGaps(losses, m.at, m.site.Name, m.set.Gaps())
	return addLoss(losses, object.Counter{
		Cause: object.Skipped, At: m.at,
		What:   fmt.Sprintf("the kernel throttled %s that many times, each time dropping its samples until the next tick", m.site.Name),
		Remedy: "sample less often, or raise kernel.perf_event_max_sample_rate",
	}, m.set.Throttled())
}
