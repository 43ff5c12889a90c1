package session

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// shutdown is the state that other goroutines need in order to end a run, whatever the
// session's own goroutine is doing.
type shutdown struct {
	// stopped is closed by the first Stop. stopFlag says the same, and is quicker to check.
	stopped  chan struct{}
	stopFlag atomic.Bool
	// dropEvents says that a signal has waited long enough, so the remaining events are only counted.
	dropEvents atomic.Bool

	mutex   sync.Mutex
	signal  os.Signal // nil until one arrives
	running *handler  // nil between handlers
	// changes counts the starts and ends of handlers, which tells one call from the next.
	changes uint64
}

func (d *shutdown) isStopped() bool { return d.stopFlag.Load() }

func (d *shutdown) setRunning(h *handler) {
	d.mutex.Lock()
	d.running = h
	d.changes++
	d.mutex.Unlock()
}

func (d *shutdown) receivedSignal() os.Signal {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.signal
}

// Stop turns the probes off and makes Loop return. It may be called from any goroutine.
func (s *Session) Stop() {
	if s.shutdown.stopFlag.CompareAndSwap(false, true) {
		close(s.shutdown.stopped)
	}
	s.config.Source.Halt()
}

// An Interpreter runs the handlers. Its methods may be called from any goroutine.
type Interpreter interface {
	// Interrupt makes the running handler return.
	Interrupt()
	// Interject makes the running handler call a function between two of its steps.
	Interject(func())
}

// After a signal, the session checks on the running handler at each tick.
const (
	signalTick = 100 * time.Millisecond
	// The handler that was running when the signal came is interrupted after runningTicks.
	runningTicks = 4
	// Events are dropped after deliveryTicks, and an event's handler is interrupted a tick later.
	deliveryTicks = 5
	// The last handlers (every and on_exit) print results, which are worth waiting for. After
	// slowTicks the other results are printed ahead of such a handler, and after closingTicks
	// it is interrupted. Only ticks that it spends in its own Lua code count.
	slowTicks, closingTicks = 3, 50
)

// Signal ends the run as Ctrl-C does: with its results, but within a bounded time. It may be
// called once, from any goroutine.
func (s *Session) Signal(signal os.Signal, interpreter Interpreter) {
	d := &s.shutdown
	d.mutex.Lock()
	d.signal = signal
	changesAtSignal := d.changes
	d.mutex.Unlock()
	s.config.Log.LimitStalls()
	s.Stop()
	go func() {
		for tick := 1; ; tick++ {
			time.Sleep(signalTick)
			d.mutex.Lock()
			d.dropEvents.Store(tick >= deliveryTicks)
			switch h, sameCall := d.running, d.changes == changesAtSignal; {
			case h == nil:
			case sameCall && tick >= runningTicks, h.takesEvents && tick > deliveryTicks:
				h.interrupt(interpreter)
			case !sameCall && !h.takesEvents:
				interpreter.Interject(func() { s.countTick(h, interpreter) })
			}
			d.mutex.Unlock()
		}
	}()
}

// countTick runs inside a handler that has started since the signal. Because it runs between
// two Lua steps, time that gtr's own code spends for the handler, such as naming many
// stacks, is not counted.
func (s *Session) countTick(h *handler, interpreter Interpreter) {
	if s.shutdown.running != h {
		return
	}
	h.ticksSinceSignal++
	switch ticks := h.ticksSinceSignal; {
	case ticks == closingTicks, ticks == runningTicks && !s.finishing:
		h.interrupt(interpreter)
	case ticks == slowTicks && s.finishing:
		s.printUnreadAggregations()
		s.config.Log.Notice("the script's last handlers are still running; Ctrl-C again ends gtr at once")
	}
}

func (h *handler) interrupt(interpreter Interpreter) {
	h.interrupted.Store(true)
	interpreter.Interrupt()
}

// Signalled reports whether a signal has ended the run.
func (s *Session) Signalled() bool { return s.shutdown.receivedSignal() != nil }

// SignalStatus returns the exit status that a shell shows for a process that a signal has killed.
func SignalStatus(signal os.Signal) int { return 128 + int(signal.(syscall.Signal)) }
