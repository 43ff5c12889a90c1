// Package session runs a script: its top level, its handlers and its timers.
//
// A Session reads events from a Source and dispatches each one to sinks. The source is the
// kernel (package live), a recording (package replay) or a test. A run, a replay, a test and
// the REPL all go through the same three steps: Start, Loop and Finish.
//
// One goroutine owns a Session, and all host code runs on it. Others only help to turn a backlog
// into text. The package knows neither Lua nor BPF, nor any format.
// It may import value, cli/output and internal.
package session

import (
	"errors"
	"sync/atomic"
	"time"

	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/value/state"
)

// A Config says where a session's events come from, and where its results go.
type Config struct {
	Source  Source
	Printer Printer
	// Exporter may be nil.
	Exporter Exporter
	// Store has the aggregations, which are printed at the end unless host code has read them.
	Store   *state.Store
	Results *output.Stream
	Log     *output.Log

	// Duration ends the run that long after it has begun. It is 0 for no limit.
	Duration time.Duration
	// Timestamps starts each line that an event or its handler prints with the event's time.
	Timestamps bool
}

// A Console gives a session more to do while it traces. The REPL is one.
type Console interface {
	// Requests gives work to do between handlers. An error from that work ends the run.
	Requests() <-chan func() error
	// HandlerFailed is told of an error in a handler. That handler is not called again.
	HandlerFailed(error)
	// Close is called when no more requests will be taken, before the results are printed.
	Close()
}

// A Session is one run of a script.
type Session struct {
	// Handlers is where the script registers its host code.
	Handlers Handlers

	config     Config
	console    Console // nil outside the REPL
	backlog    Backlog // may be nil
	dispatcher dispatcher
	shutdown   shutdown

	// running is the call of host code that is under way, if any.
	running call
	// endsAt is when the Duration is over, or Never.
	endsAt int64
	// began says that Start got as far as tracing, and finishing that Finish has been called.
	// closing says that it has got to the last handlers.
	began, finishing, closing bool
	// abandoned says that a signal has interrupted the script's top level.
	abandoned bool
	// exited says that host code has called exit(). status is the first number given to it.
	exited   bool
	status   *int
	failures []error
	// undelivered counts the events that nothing has taken, and onlySaved those that no handler has.
	undelivered, onlySaved atomic.Int64
	printedUnread          bool
	hadEvents              bool
}

// New returns a session that has run nothing yet.
func New(config Config) *Session {
	s := &Session{
		config: config, Handlers: newHandlers(config.Source.Now), backlog: config.Source.Backlog(),
		shutdown: shutdown{stopped: make(chan struct{})}, endsAt: Never,
	}
	s.dispatcher = newDispatcher(s)
	return s
}

// Now returns the time in nanoseconds, by the source's clock.
func (s *Session) Now() int64 { return s.config.Source.Now() }

// Losses returns all that has been lost so far. It may be called from any goroutine.
func (s *Session) Losses() loss.List {
	losses := s.config.Source.Losses()
	losses.Merge(s.ownLosses())
	return losses
}

// HadEvents reports whether the source has given any event, sample or printed line.
func (s *Session) HadEvents() bool { return s.hadEvents || s.undelivered.Load() > 0 }

// ErrExit is what a handler returns when it has ended by calling exit().
var ErrExit = errors.New("exit")

// Exit ends tracing, with an exit status unless that is nil. The first status that host
// code or a probe gives is the one that counts.
func (s *Session) Exit(status *int) {
	s.Stop()
	if s.exited = true; s.exitStatus() == nil {
		s.status = status
	}
}

// Exited reports whether host code has called exit(), and with what status.
func (s *Session) Exited() (status int, exited bool) {
	if given := s.exitStatus(); given != nil {
		status = *given
	}
	return status, s.exited
}

func (s *Session) exitStatus() *int {
	if s.status != nil {
		return s.status
	}
	return s.config.Source.ExitStatus()
}

// Err returns the failures that have ended the run, or nil.
func (s *Session) Err() error { return errors.Join(s.failures...) }

// succeeds reports whether err is nil. If it is not, the run ends with that error.
func (s *Session) succeeds(err error) bool {
	if err != nil {
		s.failures = append(s.failures, err)
		s.Stop()
	}
	return err == nil
}

// Call runs host code and then attaches the probes that it has declared. It leaves an
// error to the caller, and the run goes on.
func (s *Session) Call(code func() error) error { return s.runAndCommit(&handler{run: code}) }

func (s *Session) runAndCommit(h *handler) error {
	s.running = call{handler: h, afterSignal: s.Signalled()}
	err := h.run()
	s.running.handler = nil
	if err != nil || s.shutdown.isStopped() {
		s.config.Source.Discard()
		return err
	}
	return s.config.Source.Commit(s.shutdown.stopped)
}

// callHandler runs a handler and attaches its probes. If either fails, the handler is
// disabled, and outside the REPL the run ends.
func (s *Session) callHandler(h *handler) (exited bool) {
	switch err := s.runAndCommit(h); {
	case err == nil:
		return false
	case errors.Is(err, ErrExit):
		return true
	case h.interrupted:
		s.config.Log.Printf("gtr: stopped host code that was still running: %v", err)
	case s.console != nil:
		s.console.HandlerFailed(err)
	default:
		s.succeeds(err)
	}
	h.failed = true
	return false
}
