package session

import (
	"errors"
	"io"
	"time"
)

// Run runs a script from start to finish. It returns the exit status, which is 1 with an error.
func (s *Session) Run(script func() error) (int, error) {
	if s.Start(script) {
		s.Loop()
	}
	return s.Finish()
}

// Interact is Run with a console in place of a script.
func (s *Session) Interact(console Console) (int, error) {
	s.console = console
	return s.Run(func() error { return nil })
}

// Start runs a script's top level, attaches its probes, runs its on_start handlers, and
// lets the command run. It reports whether tracing has begun. Finish must follow either way.
func (s *Session) Start(script func() error) bool {
	source, main := s.config.Source, &handler{run: script}
	s.callHandler(main)
	s.abandoned = main.interrupted.Load()
	if !s.shutdown.isStopped() {
		source.Announce()
	}
	// A handler may add another, so the length is read at each turn.
	for i := 0; i < len(s.Handlers.starts) && !s.shutdown.isStopped(); i++ {
		s.callHandler(s.Handlers.starts[i])
	}
	if s.shutdown.isStopped() {
		return false
	}
	// What the script has printed must come before the command's output.
	_ = s.config.Results.Flush() // Finish reports a failure.
	// Ctrl-C at a terminal also kills the process that waits to become the command,
	// and the error which that causes is not worth reporting.
	if err := source.Start(len(s.Handlers.timers) > 0); err != nil && (s.Signalled() || !s.succeeds(err)) {
		return false
	}
	if s.config.Exporter != nil && !s.succeeds(s.config.Exporter.Begin()) {
		return false
	}
	s.began = true
	s.Handlers.startTimers()
	go s.stopOnTime(source.Done())
	return true
}

// stopOnTime has a goroutine of its own, so that the probes go off even while a handler runs.
func (s *Session) stopOnTime(targetDone <-chan struct{}) {
	var timeUp <-chan time.Time
	if s.config.Duration > 0 {
		timeUp = time.After(s.config.Duration)
	}
	select {
	case <-targetDone:
	case <-timeUp:
	case <-s.config.Results.Failed():
	case <-s.shutdown.stopped:
	}
	s.Stop()
}

// Loop delivers events and runs timers until the run is stopped or the source has nothing more.
func (s *Session) Loop() {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var requests <-chan func() error
	if s.console != nil {
		requests = s.console.Requests()
	}
	source, deliver := s.config.Source, s.dispatcher.deliver
	for !s.shutdown.isStopped() {
		wait, err := source.Read(s.Handlers.nextDue(), deliver)
		if s.config.Printer.Flush(); errors.Is(err, io.EOF) || !s.succeeds(err) {
			return
		}
		// Under a flood of events the loop never gets to the select below, so poll here too.
		select {
		case <-s.dispatcher.flushDue:
			s.dispatcher.flushExporter()
		case request := <-requests:
			s.succeeds(request())
			wait = 0 // The request may have added something to wait for.
		default:
		}
		if s.runDueTimer() {
			continue
		}
		if due := s.Handlers.nextDue(); due != Never {
			wait = min(wait, time.Duration(due-source.Now()))
		}
		if wait <= 0 {
			continue
		}
		_ = s.config.Results.Flush() // Finish reports a failure.
		alarm.Reset(wait)
		select {
		case <-alarm.C:
		case <-source.Woken():
		case <-s.dispatcher.flushDue:
			s.dispatcher.flushExporter()
		case request := <-requests:
			s.succeeds(request())
		case <-s.shutdown.stopped:
		}
	}
}

// RunDueTimers runs the timers that are due now, without waiting for the loop to get to them.
func (s *Session) RunDueTimers() {
	for range len(s.Handlers.timers) {
		s.runDueTimer()
	}
}

// runDueTimer runs the next timer if it is due, and reports whether it was.
func (s *Session) runDueTimer() bool {
	t := s.Handlers.nextTimer()
	if t == nil || t.due > s.Now() || s.shutdown.isStopped() {
		return false
	}
	if exited := s.callHandler(&t.handler); exited || t.failed || !t.repeats {
		s.Handlers.removeTimer(t)
	} else {
		// If the handler took longer than the interval, the turns that it missed are skipped.
		t.due += int64(time.Duration(s.Now()-t.due).Truncate(t.delay) + t.delay)
	}
	return true
}
