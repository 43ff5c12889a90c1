package site

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/perf"
)

// A sampler is the attachment of a sampling site: the perf events, one for each thread or
// CPU, that run its program.
type sampler struct {
	basicAttachment
	run     Run
	site    *target.Site
	at      diag.Span
	event   perfEvent
	program *ebpf.Program
	cookie  uint64
	// set is nil while a watchpoint waits for the command's exec to give it an address.
	set    atomic.Pointer[perf.Set]
	closed atomic.Bool
}

func (a *attacher) attachSamplers(points []Point) error {
	for i, point := range points {
		made, err := a.newSampler(point)
		if err == nil {
			err = a.record(points[i:i+1], made, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attacher) newSampler(point Point) (*sampler, error) {
	r, _ := perfRequest(point.Site.Name)
	event, err := a.sites.samplingEvent(r)
	if err != nil {
		return nil, err
	}
	at, system := a.Declared(point.Site)
	event.onEachCPU = event.onEachCPU || system
	m := &sampler{run: a.sites.run, site: point.Site, at: at, event: event, program: a.prog}
	if point.Site.Timer {
		m.cookie = point.Cookie
	}
	if event.file == "" {
		return m, m.open(m.run.perfScope())
	}
	if err = m.watchSymbol(); err == nil && m.set.Load() == nil {
		a.sites.awaitingExec = append(a.sites.awaitingExec, m)
	}
	return m, err
}

// open first tries to open the events for the scope's tasks only. That costs other tasks
// nothing, and keeps their events from using up the sampling period. If it fails, events
// for all tasks will do, since the program checks the scope too.
func (m *sampler) open(scope perf.Scope) error {
	options := m.run.PerfOptions()
	options.Program, options.Cookie = m.program, m.cookie
	if !m.event.onEachCPU {
		set, err := perf.Open(m.event.Spec, scope, options)
		switch {
		case err == nil && !set.Partial:
			m.set.Store(set)
			return nil
		case err == nil:
			set.Close()
		case !errors.Is(err, unix.EMFILE) && scope.Cgroup == 0:
			return perfRefusal(m.site.Name, err)
		}
		m.run.Log.Detail("%s cannot follow the scope's threads, and is opened for each CPU", m.site.Name)
	}
	set, err := perf.Open(m.event.Spec, perf.Scope{}, options)
	if err != nil {
		return perfRefusal(m.site.Name, err)
	}
	m.set.Store(set)
	return nil
}

func (m *sampler) addLosses(losses *loss.List) {
	set := m.set.Load()
	if set == nil {
		return
	}
	AddCPUGaps(losses, m.at, m.site.Name, set.Gaps())
	losses.Add(object.Counter{
		Cause: object.Skipped, At: m.at,
		What:   fmt.Sprintf("the kernel throttled %s that many times, each time dropping its samples until the next tick", m.site.Name),
		Remedy: "sample less often, or raise kernel.perf_event_max_sample_rate",
	}, set.Throttled())
}

func (m *sampler) Close() error {
	m.closed.Store(true)
	if set := m.set.Load(); set != nil {
		set.Close()
	}
	return nil
}
