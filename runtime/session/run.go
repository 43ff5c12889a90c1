package session

import (
	"math"
	"time"

	"gtr/compiler/object"
)

// Run runs a script's top level, and then traces until the end. It returns the
// exit status, which is 1 with an error.
func (s *Session) Run(script func() error) (int, error) {
	main := &handler{run: script}
	s.call(main)
	if main.interrupted.Load() {
		return s.signalStatus(), nil
	}
	if !main.retired {
		began := s.begin()
		if began {
			s.loop()
		}
		s.finish(began)
	}
	return s.conclude()
}

// begin runs the start handlers and then the command. It reports whether the
// run got as far as that.
func (s *Session) begin() bool {
	if s.IsTracing() && !s.brake.isPulled() {
		s.announce()
	}
	for i := 0; i < len(s.starts) && !s.brake.isPulled(); i++ {
		s.call(s.starts[i])
	}
	if s.brake.isPulled() {
		return false
	}
	if s.Command != nil {
		// Ctrl-C at a terminal also ends the process that waits to be the command.
		if err := s.release(); err != nil && (s.Signalled() || !s.succeeds(err)) {
			return false
		}
	}
	if s.Export != nil && !s.succeeds(s.Export.Begin()) {
		return false
	}
	s.phase = tracing
	now := time.Now()
	for _, t := range s.timers {
		t.due = now.Add(t.delay)
	}
	go s.awaitEnd(s.TargetDone())
	return true
}

// IsTracing reports whether anything in the kernel works for the script.
func (s *Session) IsTracing() bool {
	return len(s.batches) > 0 || s.counting > 0 || s.attachedObjects > 0
}

func (s *Session) announce() {
	if s.Process != nil && s.Process.HidesFiles() {
		s.Log.Notice("cannot look into process %d without CAP_SYS_PTRACE: its user stacks will lack names, and files are looked for among gtr's own", s.Process.PID())
	}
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
func (s *Session) awaitEnd(gone <-chan struct{}) {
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
		case len(s.timers) == 0 && s.Command == nil && s.Console == nil && !s.IsTracing():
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
