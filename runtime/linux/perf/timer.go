package perf

import (
	"errors"

	"golang.org/x/sys/unix"
)

// MinTimerPeriod is the shortest period, in nanoseconds, that the kernel gives a timer.
const MinTimerPeriod = 10_000

// OpenTimer opens a timer with a period in nanoseconds. It runs on one CPU,
// whether that is busy or idle.
func OpenTimer(period uint64) (*Event, error) {
	return open(&unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: period})
}

// KeepRunning arranges for a timer to move to another CPU whenever its own goes offline. The
// timer must already have its program, and be enabled.
func (e *Event) KeepRunning(hotplug *Hotplug) error {
	e.hotplug = hotplug
	return hotplug.subscribe(e)
}

// Gaps returns how often a timer has moved. Each move restarts its period.
func (e *Event) Gaps() Gaps {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.gaps
}

func (e *Event) cpuChanged(cpu int, online bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !online && cpu == e.cpu {
		e.gaps.add(e.move())
	}
}

// move opens the timer again on a CPU that is online, and closes the old descriptors.
func (e *Event) move() error {
	next, err := OpenTimer(e.Opened.Attr.Sample)
	if err != nil {
		return err
	}
	if err = next.Attach(e.program, e.cookie); err == nil {
		e.disable()
		e.fd, e.link, e.cpu, next.fd, next.link = next.fd, next.link, next.cpu, e.fd, e.link
		err = e.Enable()
	}
	return errors.Join(err, next.Close())
}
