package session

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/loader"
)

// A brake ends tracing from any goroutine, whatever the session's own is doing.
type brake struct {
	pulled chan struct{}
	// hurried says that the events still to be delivered are to be dropped.
	hurried atomic.Bool

	mutex   sync.Mutex
	control loader.Words // nil while there is no Control map
	signal  os.Signal    // the first that came
	running *handler
	calls   uint64 // of handlers, so far
}

func (b *brake) connect(control loader.Words) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.control = control
	if b.isPulled() {
		b.halt()
	}
}

// pull turns the probes off.
func (b *brake) pull() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.isPulled() {
		close(b.pulled)
	}
	b.halt()
}

func (b *brake) halt() {
	if b.control != nil {
		b.control.At(object.ControlStopped).CompareAndSwap(0, object.ControlHalted)
	}
}

func (b *brake) isPulled() bool {
	select {
	case <-b.pulled:
		return true
	default:
		return false
	}
}

// setRunning tells which handler runs now, if any.
func (b *brake) setRunning(h *handler) {
	b.mutex.Lock()
	b.running = h
	b.calls++
	b.mutex.Unlock()
}

func (b *brake) signalled() os.Signal {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.signal
}

// patience is how long after a signal the running handler, and the delivery of
// events, may go on.
const patience = 500 * time.Millisecond

// Signal ends the run as Ctrl-C does. It may be called from any goroutine. If a
// handler holds up the results, interrupt is called to make it return.
func (s *Session) Signal(signal os.Signal, interrupt func()) {
	b := &s.brake
	b.mutex.Lock()
	b.signal = signal
	calls := b.calls
	b.mutex.Unlock()
	b.pull()
	time.AfterFunc(patience, func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.hurried.Store(true)
		if b.running != nil && (b.calls == calls || b.running.takesEvents) {
			b.running.interrupted.Store(true)
			interrupt()
		}
	})
}
