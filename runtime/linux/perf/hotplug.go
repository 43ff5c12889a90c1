package perf

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Hotplug tells perf events of CPUs that come and go. The kernel refuses an
// event for a CPU that is offline, and ends a CPU's events for good when it goes
// offline, so they must be opened anew. The zero Hotplug starts to listen when it
// gets its first follower.
type Hotplug struct {
	// Log is told of the events that are opened late, on another goroutine.
	Log Log

	mu        sync.Mutex
	followers []follower
	// witnesses has an event for each CPU that is online, which ends when the CPU's other
	// events do. So no change goes unseen, however it came about. One that was refused is nil.
	witnesses map[int]*Event
	listener  *cpuListener
	online    cpuList // kept open, so that a CPU is noticed even when no descriptor is free
	done      chan struct{}
}

// A follower is called on the Hotplug's goroutine.
type follower interface{ cpuChanged(cpu int, online bool) }

// follow does nothing on a nil Hotplug.
func (h *Hotplug) follow(f follower) error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener == nil {
		online, err := openCPUList("online")
		if err != nil {
			return err
		}
		listener, err := newCPUListener()
		if err != nil {
			_ = online.Close()
			return fmt.Errorf("watching for CPUs that come online: %w", err)
		}
		h.online = online
		h.listener, h.witnesses, h.done = listener, map[int]*Event{}, make(chan struct{})
		h.update()
		go h.run()
	}
	h.followers = append(h.followers, f)
	return nil
}

// forget returns once f is no longer called.
func (h *Hotplug) forget(f follower) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.followers = slices.DeleteFunc(h.followers, func(other follower) bool { return other == f })
	}
}

func (h *Hotplug) run() {
	defer close(h.done)
	for h.listener.wait() {
		h.mu.Lock()
		h.update()
		h.mu.Unlock()
	}
}

// update tells the followers of the CPUs that have gone, and then of those that have come.
func (h *Hotplug) update() {
	tell := func(cpu int, online bool) {
		for _, f := range h.followers {
			f.cpuChanged(cpu, online)
		}
	}
	online, err := h.online.read()
	if err != nil { // the next update makes up for this one
		return
	}
	for cpu, witness := range h.witnesses {
		if witness != nil && !witness.isRunning() {
			_ = witness.Close()
		} else if witness != nil || slices.Contains(online, cpu) {
			continue
		}
		delete(h.witnesses, cpu)
		tell(cpu, false)
	}
	clock := Of(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK)
	attr := clock.Attr(clock.Units[0])
	attr.Bits &^= unix.PerfBitDisabled
	for _, cpu := range online {
		if _, known := h.witnesses[cpu]; known {
			continue
		}
		// A CPU is listed a moment before it takes events. Its uevent comes later.
		if witness, err := Log(nil).open(attr, -1, cpu, 0); !errors.Is(err, unix.ENODEV) {
			h.witnesses[cpu] = witness
			tell(cpu, true)
		}
	}
}

// isRunning reports whether a clock still counts.
func (e *Event) isRunning() bool {
	before, err1 := e.read(3)
	for start := time.Now(); time.Since(start) < time.Microsecond; { // longer than any clock's step
	}
	after, err2 := e.read(3)
	return err1 != nil || err2 != nil || after[0] != before[0]
}

// Close stops listening. It must come after the last event has been opened.
func (h *Hotplug) Close() {
	if h.listener != nil {
		h.listener.Stop()
		<-h.done
		h.listener.close()
		_ = h.online.Close()
		h.listener = nil
	}
	for cpu, witness := range h.witnesses {
		if delete(h.witnesses, cpu); witness != nil {
			_ = witness.Close()
		}
	}
}

// Gaps are the times that events missed the first moments of a CPU that came
// online, or that a timer had to leave a CPU that went offline.
type Gaps struct {
	Count int64
	// Failure is why the events could not be opened anew, if that ever happened.
	Failure error
}

func (g *Gaps) add(failure error) {
	if g.Count++; g.Failure == nil {
		g.Failure = failure
	}
}
