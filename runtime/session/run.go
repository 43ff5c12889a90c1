package session

import (
	"errors"
	"io"
	"slices"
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
	s.abandoned = main.interrupted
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
	now := source.Now()
	if s.Handlers.startTimers(now); s.config.Duration > 0 {
		s.endsAt = now + min(int64(s.config.Duration), Never-now)
	}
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
	source := s.config.Source
	for !s.shutdown.isStopped() {
		due := s.Handlers.nextDue()
		wait, err := s.read(due)
		if errors.Is(err, io.EOF) || !s.succeeds(err) {
			return
		}
		// Under a flood of events the loop never gets to the select below, so poll here too.
		select {
		case <-s.dispatcher.flushDue:
			s.dispatcher.flushExporter()
		case request := <-requests:
			s.serve(request)
			wait = 0 // The request may have added something to wait for.
		default:
		}
		if s.runDueTimer() || wait <= 0 || s.Handlers.nextDue() != due {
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
			s.serve(request)
		case <-s.shutdown.stopped:
		}
	}
}

// serve does a console's work, and then delivers the events up to its end, so that they come before
// the next request. It gives up soon if there is a backlog, because the user must be able to stop a flood.
func (s *Session) serve(request func() error) {
	const limit = 50 * time.Millisecond
	s.succeeds(request())
	until, giveUp := min(s.Now(), s.Handlers.nextDue()), time.Now().Add(limit)
	for s.reached() < until && time.Now().Before(giveUp) && !s.shutdown.isStopped() {
		wait, err := s.read(until)
		if err != nil {
			return // Loop gets the same error next.
		}
		select {
		case <-s.config.Source.Woken():
		case <-time.After(min(wait, time.Until(giveUp))):
		}
	}
}

// read delivers some of the events before the time at which the next timer is due. It returns as
// Source.Read does.
func (s *Session) read(nextTimer int64) (wait time.Duration, err error) {
	if s.dispatcher.printBacklog(nextTimer) {
		return 0, nil
	}
	defer s.dispatcher.flush()
	return s.config.Source.Read(nextTimer, s.dispatcher.deliver)
}

// reached returns the time up to which events have been delivered. A timer runs when that gets to
// it, so it comes after all earlier events and before all later ones, however far behind gtr is.
func (s *Session) reached() int64 {
	if s.backlog != nil {
		return s.backlog.Reached()
	}
	return s.Now()
}

// RunDueTimers runs the timers that have no delay, without waiting for the loop to get to them.
func (s *Session) RunDueTimers() {
	for _, t := range slices.Clone(s.Handlers.timers) {
		if t.delay == 0 && t.due != Never && !s.shutdown.isStopped() {
			s.runTimer(t)
		}
	}
}

// runDueTimer runs the next timer if it is due, and reports whether it was.
func (s *Session) runDueTimer() bool {
	t := s.Handlers.nextTimer()
	if t == nil || t.due > s.reached() || s.shutdown.isStopped() {
		return false
	}
	s.runTimer(t)
	return true
}

func (s *Session) runTimer(t *timer) {
	start := s.Now()
	if exited := s.callHandler(&t.handler); exited || t.failed || !t.repeats {
		s.Handlers.removeTimer(t)
		return
	}
	// Turns are skipped if they were missed while the handler ran, or are overdue and have no
	// event between them.
	missed := max(s.Now()-start, s.reached()-t.due)
	t.due += int64(time.Duration(missed).Truncate(t.delay) + t.delay)
}
