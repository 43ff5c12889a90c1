package session

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
)

// Finish turns the probes off, prints the remaining results and the losses, and ends the
// command. It returns the exit status, which is 1 with an error.
func (s *Session) Finish() (int, error) {
	if s.abandoned {
		return SignalStatus(s.shutdown.receivedSignal()), nil
	}
	if s.console != nil {
		s.console.Close()
	}
	s.finishing = true
	s.Stop()
	// A run that failed before it began has no results.
	if s.began || len(s.failures) == 0 {
		s.drain()
		s.runLastHandlers()
		s.printUnreadMaps()
		s.printUnreadAggregations()
		s.config.Source.ReportLosses()
		s.config.Log.Lines(s.ownLosses().Report())
		s.config.Printer.WriteLosses(s.Losses())
	}
	// A reader that has closed its pipe, as head does, has all that it wants.
	if err := s.config.Results.Flush(); err != nil && !errors.Is(err, syscall.EPIPE) {
		if path, is := errors.AsType[*fs.PathError](err); is {
			err = path.Err
		}
		s.succeeds(fmt.Errorf("cannot write the results: %w", err))
	}
	status := s.config.Source.End(s.shutdown.receivedSignal())
	if err := s.Err(); err != nil {
		return 1, err
	}
	if given := s.exitStatus(); given != nil {
		status = *given
	}
	return status, nil
}

// runLastHandlers gives each every() its last, partial interval, and then runs on_exit.
func (s *Session) runLastHandlers() {
	h := &s.Handlers
	s.closing = true
	call := func(last *handler) {
		// A handler that runs an iterator may cause more events.
		if s.callHandler(last); s.backlog != nil && s.backlog.Len() > 0 {
			s.deliverBacklog()
		}
	}
	for _, t := range slices.Clone(h.timers) {
		if s.began && t.repeats {
			call(&t.handler)
		}
	}
	// A handler may add another.
	for len(h.exits) > 0 {
		next := h.exits[0]
		h.exits = h.exits[1:]
		call(next)
	}
}

func (s *Session) printUnreadMaps() {
	tables, err := s.config.Source.UnreadMaps()
	s.succeeds(err)
	for _, table := range tables {
		s.config.Printer.WriteMap(table)
	}
}

// printUnreadAggregations does its work once. After a signal, a slow handler makes that happen early.
func (s *Session) printUnreadAggregations() {
	if s.printedUnread {
		return
	}
	s.printedUnread = true
	for _, aggregation := range s.config.Store.Unread() {
		if snapshot, err := aggregation.Snapshot(); s.succeeds(err) {
			s.config.Printer.WriteAggregation(snapshot)
		}
	}
}

func (s *Session) ownLosses() (losses loss.List) {
	losses.Add(object.Counter{Cause: object.Events, What: "the run ended before they were handled"}, s.undelivered.Load())
	losses.Add(object.Counter{Cause: object.Events, What: "they were saved, but the run ended before their handler got them"}, s.onlySaved.Load())
	return losses
}
