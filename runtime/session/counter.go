package session

import (
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/site"
)

// A Counter counts a perf event in the scope, from the next commit on.
type Counter struct {
	Decl *capture.Counter

	session *Session
	spec    perf.Spec
	// own counts gtr itself, which is no part of the whole system's scope.
	scope, own *perf.Set
	last       int64
	flagged    bool
}

// NewCounter declares a counter. It fails as provider.Sites.Resolve does.
func (s *Session) NewCounter(name string) (*Counter, error) {
	spec, err := s.Sites.CountedEvent(name)
	if err != nil {
		return nil, err
	}
	c := &Counter{Decl: &capture.Counter{Name: name}, session: s, spec: spec}
	s.counters = append(s.counters, c)
	return c, nil
}

func (s *Session) startCounters() error {
	for ; s.counting < len(s.counters); s.counting++ {
		if err := s.counters[s.counting].start(); err != nil {
			s.counters = slices.Delete(s.counters, s.counting, s.counting+1)
			return err
		}
	}
	return nil
}

func (c *Counter) start() (err error) {
	if c.scope != nil {
		return nil
	}
	if err := kernel.CheckPrivileges(); err != nil {
		return err
	}
	s := c.session
	options := s.perfOptions()
	if c.scope, err = perf.Open(c.spec, s.perfScope(), options); err != nil {
		return site.PerfRefusal(c.Decl.Name, err)
	}
	if c.scope.Partial {
		s.Log.Printf("gtr: the target starts threads so quickly that the total of %s may lack some", c.Decl.Name)
	}
	if s.Scope == object.WholeSystem && !c.spec.Uncore {
		if c.own, err = perf.Open(c.spec, perf.Scope{Threads: tracee.OwnThreads, OneProcess: true}, options); err != nil {
			c.close()
			return site.PerfRefusal(c.Decl.Name, err)
		}
	}
	return nil
}

// Read returns the scope's total.
func (c *Counter) Read() (perf.Count, error) {
	if err := c.start(); err != nil {
		return perf.Count{}, err
	}
	var own perf.Count
	count, err := c.scope.Count()
	if err == nil && c.own != nil {
		own, err = c.own.Count()
	}
	if err != nil {
		return perf.Count{}, err
	}
	// A difference of two readings, or an estimate, could fall.
	c.last = max(c.last, count.Value-own.Value)
	if count.Share < 1 && !c.flagged {
		c.flagged = true
		c.session.Log.Printf("gtr: %s is an estimate: the PMU has too few counters, and counted it for %.0f%% of the time", c.Decl.Name, 100*count.Share)
	}
	return perf.Count{Value: c.last, Share: count.Share}, nil
}

func (c *Counter) each(do func(*perf.Set)) {
	for _, set := range []*perf.Set{c.scope, c.own} {
		if set != nil {
			do(set)
		}
	}
}

func (c *Counter) close() {
	c.each((*perf.Set).Close)
	c.scope, c.own = nil, nil
}

// countOnCPUs fills a map with the events that probes read. They are pinned, since
// a probe cannot scale.
func (s *Session) countOnCPUs(b *batch, m *loader.Map) error {
	name := m.Spec.Counter.Name
	spec, err := s.Sites.CountedEvent(name)
	if err != nil {
		return err
	}
	if spec.Uncore {
		return fmt.Errorf("%s belongs to no thread, so only host code can read it", name)
	}
	spec.Pinned = true
	options := s.perfOptions()
	options.Disabled = true
	set, err := perf.Open(spec, perf.Scope{}, options)
	if err != nil {
		return site.PerfRefusal(name, err)
	}
	b.links = append(b.links, link{counted: set})
	s.cpus.counted = append(s.cpus.counted, countedSet{name, set})
	// The program that credits threads is attached by now, and so misses nothing.
	return set.Start(func(e *perf.Event) error { return putEvent(e, m.PutFD) })
}
