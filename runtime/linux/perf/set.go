package perf

import (
	"cmp"
	"slices"
	"sync"
)

// A Set is one event, opened for as many threads and CPUs as its scope takes.
type Set struct {
	// Partial says that threads started too quickly to be sure of having them all.
	Partial bool

	spec Spec

	mu      sync.Mutex
	scope   Scope
	options Options
	prepare func(*Event) error // may be nil
	places  [][]*Event         // the events of one thread or CPU, in each unit
	rings   map[int]*Event     // for each CPU, the event that has the ring
	stopped bool
	gaps    Gaps
	// These three are what is left of events that have been closed.
	retired         [][]reading
	lost, throttled int64
}

// Throttled returns how often, at least, the kernel has paused the event for
// sampling too quickly.
func (s *Set) Throttled() (times int64) {
	// The rings get no other records than one at each pause and one at its end.
	const recordSize = 32
	s.mu.Lock()
	defer s.mu.Unlock()
	times = s.throttled
	for _, owner := range s.rings {
		times += (int64(owner.Ring.Head.Load()/recordSize) + 1) / 2
	}
	return times
}

// Gaps returns how often a CPU has run for a moment without the event.
func (s *Set) Gaps() Gaps {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gaps
}

// Start gives each event of a set that was opened disabled to prepare, and enables it.
// The events of a CPU that comes online go the same way, on another goroutine. They
// take the place of those that the CPU had, and write to the same ring.
func (s *Set) Start(prepare func(*Event) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Disabled, s.prepare = false, prepare
	for _, event := range slices.Concat(s.places...) {
		if err := s.enable(event); err != nil {
			return err
		}
	}
	return nil
}

// Disable stops the events for good, and those that were inherited from them.
func (s *Set) Disable() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, event := range slices.Concat(s.places...) {
		event.disable()
	}
}

// Close closes the events. Closing again does nothing.
func (s *Set) Close() {
	s.options.Hotplug.forget(s)
	throttled := s.Throttled()
	s.mu.Lock()
	defer s.mu.Unlock()
	closeRingless(slices.Concat(s.places...))
	for _, owner := range s.rings {
		_ = owner.Close()
	}
	s.places, s.rings, s.throttled = nil, nil, throttled
}

func closeRingless(events []*Event) {
	for _, event := range events {
		if event.Ring.Data == nil {
			_ = event.Close() // even a close that fails has let go of its descriptor
		}
	}
}

// Try reports whether the kernel has an event, by opening it for a moment.
func Try(spec Spec) error {
	pid, cpu, unit := 0, anyCPU, spec.Units[0]
	if spec.OfMachine {
		pid, cpu = -1, unit.CPUs[0]
	}
	event, err := Log(nil).open(spec.Attr(unit), pid, cpu, 0)
	if err != nil {
		return err
	}
	return event.Close()
}

// MaxSampleRate returns how many samples a second the kernel lets an event take.
func MaxSampleRate() uint64 {
	const usual = 100_000
	rate, _ := readNumber("/proc/sys/kernel/perf_event_max_sample_rate", "")
	return cmp.Or(rate, usual)
}
