package session

import (
	"errors"
	"sync/atomic"

	"gtr/compiler/capture"
	"gtr/runtime/site"
)

// A handler is host code that the session calls.
type handler struct {
	run         func() error
	takesEvents bool
	// retired says that it failed, and is not to be called again.
	retired     bool
	interrupted atomic.Bool
	urged       int // how many ticks it has run through since a signal
}

type listener struct {
	handler
	event Event // the one to handle
}

// OnStart has run called once all is attached, before the command starts.
func (s *Session) OnStart(run func() error) {
	if s.phase == starting {
		s.starts = append(s.starts, &handler{run: run})
	} else {
		s.After(0, run)
	}
}

// OnExit has run called at the end, after all events.
func (s *Session) OnExit(run func() error) { s.exits = append(s.exits, &handler{run: run}) }

// On has run called for each emit of an event, which is then not printed.
func (s *Session) On(event *capture.Event, run func(Event) error) {
	s.listeners[event] = append(s.listeners[event], newListener(run))
}

func newListener(run func(Event) error) *listener {
	l := &listener{handler: handler{takesEvents: true}}
	l.run = func() error { return run(l.event) }
	return l
}

// ErrExit is what a handler returns when it has ended by exit().
var ErrExit = errors.New("exit")

// Exit ends tracing, with a status unless that is nil. The first status stands.
func (s *Session) Exit(status *int) {
	s.brake.pull()
	if s.exitStatus() == nil {
		s.status = status
	}
}

// call runs a handler and commits its probes. A failure of either ends the run.
func (s *Session) call(h *handler) (exited bool) {
	s.brake.setRunning(h)
	err := h.run()
	s.brake.setRunning(nil)
	if err == nil && s.hasUncommitted() && !s.brake.isPulled() {
		err = s.commit()
	}
	s.pending = nil
	switch {
	case err == nil, errors.Is(err, site.ErrStopped):
	case errors.Is(err, ErrExit):
		return true
	case h.interrupted.Load():
		h.retired = true
		s.Log.Printf("gtr: stopped host code that was still running: %v", err)
	case s.Console != nil:
		h.retired = true
		s.Console.HandlerFailed(err)
	default:
		h.retired = true
		s.fail(err)
	}
	return false
}

// succeeds ends the run if there is an error.
func (s *Session) succeeds(err error) bool {
	if err != nil {
		s.fail(err)
	}
	return err == nil
}

func (s *Session) fail(err error) {
	s.failures = append(s.failures, err)
	s.brake.pull()
}
