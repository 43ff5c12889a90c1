package perf

import (
	"cmp"
	"slices"
	"sync"
)

// A Set is one kind of event, opened for every thread or CPU that its scope needs.
type Set struct {
	// Partial is set if threads kept starting while the set was opened, so that some may be
	// missed.
	Partial bool

	spec Spec

	mu      sync.Mutex
	scope   Scope
	options Options
	prepare func(*Event) error // may be nil
	places  [][]*Event         // for each thread or CPU, its event in each unit
	rings   map[int]*Event     // for each CPU, the event that has the ring
	stopped bool
	gaps    Gaps
	// The final counts of the events that have been closed.
	retired         [][]reading
	lost, throttled int64
}

// Throttled returns a lower bound on how often the kernel has paused the event for sampling
// too quickly.
func (s *Set) Throttled() (times int64) {
	// The only records in these rings are one when a pause starts and one when it ends, so the
	// number of bytes written gives the number of pauses.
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

// Start enables a set that was opened disabled. It calls prepare for each event first.
//
// When a CPU comes online later, its events are prepared and enabled in the same way, on
// another goroutine. They replace any that the CPU had before, and write to the same ring.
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

// Disable permanently stops the events, and those that were inherited from them.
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
	s.options.Hotplug.unsubscribe(s)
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
			_ = event.Close() // even a close that fails releases the descriptor
		}
	}
}

// Try finds out whether the kernel supports an event, by opening it and closing it again.
func Try(spec Spec) error {
	pid, cpu, unit := 0, anyCPU, spec.Units[0]
	if spec.Uncore {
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
