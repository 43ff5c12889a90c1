package site

import (
	"fmt"
	"sync/atomic"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// A Counter counts a perf event over the whole scope, for host code to read.
// Only AddLosses is safe for concurrent use.
type Counter struct {
	name string
	run  Run
	spec perf.Spec
	// scope is nil until Start.
	scope atomic.Pointer[eventSet]
	// own counts gtr's own events, which are subtracted from those of the whole system.
	own    *perf.Set
	last   int64
	warned bool
}

// NewCounter returns a counter that has not been started. It fails as Resolve does.
func (s *Sites) NewCounter(name string) (*Counter, error) {
	spec, err := s.countedEvent(name)
	return &Counter{name: name, run: s.run, spec: spec}, err
}

// Start opens the counter's events, unless they are open.
func (c *Counter) Start() error {
	if c.scope.Load() != nil {
		return nil
	}
	if err := kernel.CheckPrivileges(); err != nil {
		return err
	}
	scope, err := c.run.openEvents(c.name, c.spec)
	if err != nil {
		return err
	}
	if c.run.Target.Scope == object.WholeSystem && !c.spec.Uncore {
		if c.own, err = perf.Open(c.spec, perf.Scope{Threads: tracee.OwnThreads, OneProcess: true}, c.run.PerfOptions()); err != nil {
			scope.Close()
			return perfRefusal(c.name, err)
		}
	}
	c.scope.Store(&scope)
	return nil
}

// Read returns the scope's total. It starts the counter if need be.
func (c *Counter) Read() (perf.Count, error) {
	if err := c.Start(); err != nil {
		return perf.Count{}, err
	}
	var own perf.Count
	count, err := (*c.scope.Load()).Count()
	if err == nil && c.own != nil {
		own, err = c.own.Count()
	}
	if err != nil {
		return perf.Count{}, err
	}
	// A total must never fall, but a difference of two readings or a scaled estimate can.
	c.last = max(c.last, count.Value-own.Value)
	if count.Share < 1 && !c.warned {
		c.warned = true
		c.run.Log.Printf("gtr: %s is an estimate: the PMU has too few counters, and counted it for %.0f%% of the time", c.name, 100*count.Share)
	}
	return perf.Count{Value: c.last, Share: count.Share}, nil
}

// AddLosses reports each time that a CPU came online and ran for a moment before the counter's event was opened on
// it.
func (c *Counter) AddLosses(losses *loss.List) {
	if scope := c.scope.Load(); scope != nil {
		AddCPUGaps(losses, diag.Span{}, "the total of "+c.name, (*scope).Gaps())
	}
}

func (c *Counter) each(do func(eventSet)) {
	if scope := c.scope.Load(); scope != nil {
		do(*scope)
	}
	if c.own != nil {
		do(c.own)
	}
}

// Stop ends the counting. Read still gives the total.
func (c *Counter) Stop() { c.each(eventSet.Disable) }

// Close closes the counter's events.
func (c *Counter) Close() {
	c.each(eventSet.Close)
	c.scope.Store(nil)
	c.own = nil
}

// cpuCounters are the events, one for each CPU, through which probes read a counter.
type cpuCounters struct {
	basicAttachment
	name string
	set  *perf.Set
}

// CountOnCPUs opens a counter's event on each CPU, and calls put to store it in the map that
// probes read. The events are pinned to the PMU, since a probe cannot scale an estimate.
func (s *Sites) CountOnCPUs(name string, put func(*perf.Event) error) (*Links, error) {
	spec, err := s.countedEvent(name)
	if err != nil {
		return nil, err
	}
	if spec.Uncore {
		return nil, fmt.Errorf("%s belongs to no thread, so only host code can read it", name)
	}
	spec.Pinned = true
	options := s.run.PerfOptions()
	options.Disabled = true
	set, err := perf.Open(spec, perf.Scope{}, options)
	if err != nil {
		return nil, perfRefusal(name, err)
	}
	if err := set.Start(put); err != nil {
		set.Close()
		return nil, err
	}
	return &Links{attachments: []attachment{cpuCounters{name: name, set: set}}}, nil
}

func (c cpuCounters) addLosses(losses *loss.List) {
	AddCPUGaps(losses, diag.Span{}, "the probes' count of "+c.name, c.set.Gaps())
}

func (c cpuCounters) Close() error {
	c.set.Close()
	return nil
}
