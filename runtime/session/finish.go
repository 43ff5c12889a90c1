package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"gtr/runtime/linux/perf"
	"gtr/runtime/value/state"
)

// hopelessBacklog is more bytes of events than can even be put in order in the time that a signal leaves.
const hopelessBacklog = 32 << 20

// finish turns the probes off and brings out all results. If tracing never
// began, and that because of an error, there are none.
func (s *Session) finish(began bool) {
	s.phase = ending
	s.brake.pull()
	if !began && len(s.failures) > 0 {
		return
	}
	for _, c := range s.counters {
		c.each((*perf.Set).Disable)
	}
	for _, o := range s.objects {
		o.Detach()
	}
	if len(s.batches) > 0 || s.attachedObjects > 0 {
		s.succeeds(s.pool.WaitForPrograms())
	}
	s.State.ProbesStopped()
	s.final = s.kernelLosses()
	if s.reader != nil {
		if s.Signalled() && s.reader.Backlog() > hopelessBacklog {
			s.undelivered += s.reader.Discard()
		}
		s.reader.ReadRest(s.deliver)
		s.writePrinted()
	}
	for _, t := range slices.Clone(s.timers) {
		if began && t.repeats {
			s.call(&t.handler)
		}
	}
	for len(s.exits) > 0 { // one may add another
		next := s.exits[0]
		s.exits = s.exits[1:]
		s.call(next)
	}
	s.printUnusedObjects()
	s.printUnread()
	s.reportLosses()
}

func (s *Session) printUnread() {
	if s.printedUnread {
		return
	}
	s.printedUnread = true
	var reports state.Reports
	for _, aggregation := range s.State.Unread() {
		snapshot, err := aggregation.Snapshot()
		if !s.succeeds(err) || s.Export != nil && s.Export.ShowSnapshot(snapshot) {
			continue
		}
		done := s.Log.Busy("naming the results")
		text := reports.Next(s.State.Report(snapshot))
		done()
		_, _ = io.WriteString(s.Output, text)
	}
}

// conclude writes the last results out, ends the command, and returns the exit status.
func (s *Session) conclude() (int, error) {
	if err := s.Output.Flush(); err != nil && !errors.Is(err, syscall.EPIPE) {
		if path, is := errors.AsType[*fs.PathError](err); is {
			err = path.Err
		}
		s.fail(fmt.Errorf("cannot write the results: %w", err))
	}
	status := s.endCommand()
	if len(s.failures) > 0 {
		return 1, errors.Join(s.failures...)
	}
	if given := s.exitStatus(); given != nil {
		status = *given
	}
	return status, nil
}
