package session

import (
	"os"
	"syscall"
	"time"
)

// HostCode is what runs the handlers. Its methods may be called from any goroutine.
type HostCode interface {
	// Interrupt makes the running handler return.
	Interrupt()
	// Interject has the running handler call a function between two of its steps.
	Interject(func())
}

// After a signal, the session looks at the running handler at each tick.
const (
	signalTick = 100 * time.Millisecond
	// The handler that the signal found running is stopped after runningTicks.
	runningTicks = 4
	// Events are dropped after deliveryTicks, and their handler stopped a tick later.
	deliveryTicks = 5
	// A closing handler makes results, which are worth a wait. It holds up the others
	// for only slowTicks, and is stopped after closingTicks of its own code.
	slowTicks, closingTicks = 3, 50
)

// Signal ends the run as Ctrl-C does. It may be called once, from any goroutine.
func (s *Session) Signal(signal os.Signal, host HostCode) {
	b := &s.brake
	b.mutex.Lock()
	b.signal = signal
	callsBefore := b.calls
	b.mutex.Unlock()
	close(b.urged)
	b.pull()
	go func() {
		for tick := 1; ; tick++ {
			time.Sleep(signalTick)
			b.mutex.Lock()
			b.hurried.Store(tick >= deliveryTicks)
			switch h := b.running; {
			case h == nil:
			case b.calls == callsBefore && tick >= runningTicks, h.takesEvents && tick > deliveryTicks:
				h.stop(host)
			case b.calls != callsBefore && !h.takesEvents:
				host.Interject(func() { s.urge(h, host) })
			}
			b.mutex.Unlock()
		}
	}()
}

// urge keeps a slow closing handler from holding up the other results. It is not
// called while gtr's own code works for the handler, as in naming many stacks.
func (s *Session) urge(h *handler, host HostCode) {
	if s.brake.running != h {
		return
	}
	switch h.urged++; {
	case h.urged == closingTicks, h.urged == runningTicks && s.phase != ending:
		h.stop(host)
	case h.urged == slowTicks && s.phase == ending:
		s.printUnread()
		s.Log.Notice("the script's last handlers are still running; Ctrl-C again ends gtr at once")
	}
}

func (h *handler) stop(host HostCode) {
	h.interrupted.Store(true)
	host.Interrupt()
}

// Signalled reports whether a signal has ended the run.
func (s *Session) Signalled() bool { return s.brake.signalled() != nil }

// signalStatus is the status that a shell gives for the signal that ended the run.
func (s *Session) signalStatus() int { return 128 + int(s.brake.signalled().(syscall.Signal)) }
