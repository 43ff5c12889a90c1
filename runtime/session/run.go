package session

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/event"
)

// Run runs a script's top level, and then traces until the end. It returns the
// exit status, which is 1 with an error.
func (s *Session) Run(script func() error) (int, error) {
	main := &handler{run: script}
	s.call(main)
	if main.interrupted.Load() {
		return 128 + int(s.brake.signalled().(syscall.Signal)), nil
	}
	if !main.retired {
		began := s.begin()
		if began {
			s.loop()
		}
		s.finish(began)
	}
	if err := s.Output.Flush(); err != nil && !errors.Is(err, syscall.EPIPE) {
		s.fail(fmt.Errorf("cannot write the results: %w", err))
	}
	commandStatus := s.endCommand()
	if len(s.failures) > 0 {
		return 1, errors.Join(s.failures...)
	}
	if status := s.exitStatus(); status != nil {
		return *status, nil
	}
	return commandStatus, nil
}

// begin runs the start handlers and then the command. It reports whether the
// run got as far as that.
func (s *Session) begin() bool {
	if s.isTracing() && !s.brake.isPulled() {
		s.announce()
	}
	for i := 0; i < len(s.starts) && !s.brake.isPulled(); i++ {
		s.call(s.starts[i])
	}
	if s.brake.isPulled() {
		return false
	}
	if s.Command != nil && !s.succeeds(s.release()) {
		return false
	}
	if s.Export != nil && !s.succeeds(s.Export.Begin()) {
		return false
	}
	s.phase = tracing
	now := time.Now()
	for _, t := range s.timers {
		t.due = now.Add(t.delay)
	}
	go s.awaitEnd()
	return true
}

// isTracing reports whether anything in the kernel works for the script.
func (s *Session) isTracing() bool {
	return len(s.batches) > 0 || s.counting > 0 || s.attachedObjects > 0
}

func (s *Session) announce() {
	switch {
	case s.Command != nil:
		s.Log.Notice("tracing %s as process %d", s.Command.Name, s.Command.PID())
	case s.Duration > 0:
		s.Log.Notice("tracing for %v", s.Duration)
	default:
		s.Log.Notice("tracing until Ctrl-C")
	}
}

// awaitEnd turns the probes off on time, even while a handler runs.
func (s *Session) awaitEnd() {
	var gone <-chan struct{}
	if subject := s.subject(); subject != nil {
		gone = subject.Done()
	}
	var timeUp <-chan time.Time
	if s.Duration > 0 {
		timeUp = time.After(s.Duration)
	}
	select {
	case <-gone:
	case <-timeUp:
	case <-s.Output.failed:
	case <-s.brake.pulled:
	}
	s.brake.pull()
}

func (s *Session) loop() {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var requests, entries <-chan func() error
	if s.Console != nil {
		entries = s.Console.Requests()
	}
	if s.Export != nil {
		requests = s.Export.Requests()
	}
	for !s.brake.isPulled() && s.controlWord(object.ControlStopped) == 0 {
		wait := time.Duration(math.MaxInt64)
		var woken <-chan struct{}
		switch {
		case s.reader != nil:
			wait, woken = s.readEvents(), s.reader.Woken()
		case len(s.batches) > 0:
			wait = event.Tick // to notice a probe's exit()
		case len(s.timers) == 0 && s.Command == nil && s.Console == nil && !s.isTracing():
			return
		}
		select { // a busy loop never gets to wait below
		case request := <-requests:
			s.succeeds(request())
		case request := <-entries:
			s.succeeds(request())
			wait = 0 // it may have added what is to be waited for
		default:
		}
		if s.fireTimer() {
			continue
		}
		if next := s.nextTimer(); next != nil {
			wait = min(wait, time.Until(next.due))
		}
		if wait <= 0 {
			continue
		}
		_ = s.Output.Flush() // reported when the run ends
		alarm.Reset(wait)
		select {
		case <-alarm.C:
		case <-woken:
		case request := <-requests:
			s.succeeds(request())
		case request := <-entries:
			s.succeeds(request())
		case <-s.brake.pulled:
		}
	}
}

func (s *Session) nextTimer() *timer {
	if len(s.timers) == 0 {
		return nil
	}
	return slices.MinFunc(s.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
}

// fireTimer runs the next timer if it is due, and reports whether it was.
func (s *Session) fireTimer() bool {
	t := s.nextTimer()
	if t == nil || time.Until(t.due) > 0 || s.brake.isPulled() {
		return false
	}
	if exited := s.call(&t.handler); exited || t.retired || !t.repeats {
		s.timers = slices.DeleteFunc(s.timers, func(other *timer) bool { return other == t })
		return true
	}
	// Turns that a slow handler made it miss are not made up for.
	t.due = t.due.Add(time.Since(t.due).Truncate(t.delay) + t.delay)
	return true
}

func (s *Session) controlWord(offset int) uint64 {
	if control := s.pool.ByRole(object.Control); control != nil {
		return control.Words().At(offset).Load()
	}
	return 0
}

// exitStatus returns the status of the first exit(n) on either side, or nil.
func (s *Session) exitStatus() *int {
	if word := s.controlWord(object.ControlStatus); s.status == nil && word != 0 {
		return new(int(word - 1))
	}
	return s.status
}
