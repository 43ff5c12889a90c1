package perf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Hotplug keeps perf events working while CPUs go offline and come online. The kernel
// refuses to open an event on an offline CPU, and permanently stops a CPU's events when it
// goes offline, so they must be opened again. The zero Hotplug is ready to use, and starts to
// listen when the first event subscribes.
type Hotplug struct {
	// Log is called, on another goroutine, for the events that are opened later.
	Log Log

	mu          sync.Mutex
	subscribers []subscriber
	// sentinels has a clock event for each online CPU. It stops when the CPU's other events
	// do, which reveals even a CPU that went offline and came back between two checks. The
	// entry is nil if the kernel refused the event.
	sentinels map[int]*Event
	listener  *cpuListener
	online    cpuList // kept open, so that a CPU is noticed even when no descriptor is free
	done      chan struct{}
}

// A subscriber is told of each change, on the Hotplug's goroutine.
type subscriber interface{ cpuChanged(cpu int, online bool) }

// subscribe adds a subscriber. It does nothing on a nil Hotplug.
func (h *Hotplug) subscribe(f subscriber) error {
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
		h.listener, h.sentinels, h.done = listener, map[int]*Event{}, make(chan struct{})
		h.update()
		go h.run()
	}
	h.subscribers = append(h.subscribers, f)
	return nil
}

// unsubscribe removes a subscriber. Once it returns, f is not called again.
func (h *Hotplug) unsubscribe(f subscriber) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.subscribers = slices.DeleteFunc(h.subscribers, func(other subscriber) bool { return other == f })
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

// update tells the subscribers first of the CPUs that have gone offline, and then of those
// that have come online.
func (h *Hotplug) update() {
	tell := func(cpu int, online bool) {
		for _, f := range h.subscribers {
			f.cpuChanged(cpu, online)
		}
	}
	online, err := h.online.read()
	if err != nil { // the next update makes up for this one
		return
	}
	for cpu, sentinel := range h.sentinels {
		if sentinel != nil && !sentinel.isRunning() {
			_ = sentinel.Close()
		} else if sentinel != nil || slices.Contains(online, cpu) {
			continue
		}
		delete(h.sentinels, cpu)
		tell(cpu, false)
	}
	clock := Of(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK)
	attr := clock.Attr(clock.Units[0])
	attr.Bits &^= unix.PerfBitDisabled
	for _, cpu := range online {
		if _, known := h.sentinels[cpu]; known {
			continue
		}
		// sysfs lists a CPU a moment before it accepts events. Its uevent comes after that,
		// and causes another update.
		if sentinel, err := Log(nil).open(attr, -1, cpu, 0); !errors.Is(err, unix.ENODEV) {
			h.sentinels[cpu] = sentinel
			tell(cpu, true)
		}
	}
}

// isRunning reports whether a clock event is still counting.
func (e *Event) isRunning() bool {
	before, err1 := e.read(3)
	for start := time.Now(); time.Since(start) < time.Microsecond; { // longer than the resolution of any clock
	}
	after, err2 := e.read(3)
	return err1 != nil || err2 != nil || after[0] != before[0]
}

// Close stops listening. No event may be opened with this Hotplug afterwards.
func (h *Hotplug) Close() {
	if h.listener != nil {
		h.listener.Stop()
		<-h.done
		h.listener.close()
		_ = h.online.Close()
		h.listener = nil
	}
	for cpu, sentinel := range h.sentinels {
		if delete(h.sentinels, cpu); sentinel != nil {
			_ = sentinel.Close()
		}
	}
}

// Gaps counts the times that an event missed the first moments of a CPU that came online, or
// that a timer had to move off a CPU that went offline.
type Gaps struct {
	Count int64
	// Failure is the first error in opening the events again, or nil.
	Failure error
}

func (g *Gaps) add(failure error) {
	g.Count++
	g.Failure = cmp.Or(g.Failure, failure)
}
