package session

import (
	"os"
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
	// signal is nil until one arrives.
	signal atomic.Pointer[os.Signal]
	// dropBacklog says that the remaining events are only to be counted.
	dropBacklog atomic.Bool
}

func (d *shutdown) isStopped() bool { return d.stopFlag.Load() }

func (d *shutdown) drop() { d.dropBacklog.Store(true) }

func (d *shutdown) receivedSignal() os.Signal {
	if signal := d.signal.Load(); signal != nil {
		return *signal
	}
	return nil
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
	// A call of a handler is interrupted after runningTicks.
	runningTicks = 4
	// The last handlers (every and on_exit) print results, which are worth waiting for. After
	// slowTicks the other results are printed ahead of such a handler, and after closingTicks
	// it is interrupted.
	slowTicks, closingTicks = 3, 50
)

// unattendedLimit is how long the backlog is delivered after a signal other than SIGINT. Nobody may
// be there to send a second one, and a service manager soon sends SIGKILL, which would lose the
// other results too.
const unattendedLimit = 5 * time.Second

// A call is one run of a handler.
type call struct {
	handler     *handler
	afterSignal bool
	// ticks counts the checks that have found it running.
	ticks int
}

// Signal ends the run as Ctrl-C does: with its results, and without waiting for a handler that
// is stuck. It may be called once, from any goroutine.
func (s *Session) Signal(signal os.Signal, interpreter Interpreter) {
	s.shutdown.signal.Store(&signal)
	s.config.Log.LimitStalls()
	s.Stop()
	if signal != syscall.SIGINT {
		time.AfterFunc(unattendedLimit, s.shutdown.drop)
	}
	go func() {
		for tick := 1; ; tick++ {
			time.Sleep(signalTick)
			interpreter.Interject(func() { s.checkOnHandler(tick, interpreter) })
		}
	}()
}

// DropBacklog follows Signal. It has the events that still wait counted as lost, and reports
// whether there were any. It may be called from any goroutine.
func (s *Session) DropBacklog() bool {
	return s.backlog != nil && s.backlog.Len() > 0 && !s.shutdown.dropBacklog.Swap(true)
}

// checkOnHandler runs inside a handler, between two Lua steps or while Lua code waits. So time that
// gtr's own code spends for the handler counts as one tick at most, whether it names many stacks
// or waits for a slow reader. The exception is a script's top level or a timer that the signal
// found running, since no event is lost by interrupting those.
func (s *Session) checkOnHandler(sinceSignal int, interpreter Interpreter) {
	c := &s.running
	if c.handler == nil {
		return
	}
	if c.ticks++; !c.afterSignal && !c.handler.takesEvents {
		c.ticks = sinceSignal
	}
	switch closing := s.closing && c.afterSignal; {
	case c.ticks >= closingTicks, c.ticks >= runningTicks && !closing:
		c.handler.interrupted = true
		interpreter.Interrupt()
	case c.ticks == slowTicks && closing:
		s.printUnreadAggregations()
		s.config.Log.Notice("the script's last handlers are still running; Ctrl-C again ends gtr at once")
	}
}

// Signalled reports whether a signal has ended the run.
func (s *Session) Signalled() bool { return s.shutdown.signal.Load() != nil }

// SignalStatus returns the exit status that a shell shows for a process that a signal has killed.
func SignalStatus(signal os.Signal) int { return 128 + int(signal.(syscall.Signal)) }
