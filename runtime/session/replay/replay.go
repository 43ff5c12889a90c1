// Package replay is the session's source for gtr replay. It reads a recording's events, and
// keeps a clock that follows their times, so that timers fire between the same events as
// they would have in the run. It may import session and sink/recording.
package replay

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/session"
	"gtr/runtime/sink/recording"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// A Source is a session.Source that plays a recording.
type Source struct {
	session.NoProbes
	Player *recording.Player

	names    *value.LiveNames
	log      *output.Log
	now, end int64
	// next has been read but not delivered, because a timer is due before it.
	next  *event.Event
	atEnd bool
}

// New returns a source whose clock stands at the start of the recording. The names are
// those with which the player names the code in a file from perf record.
func New(player *recording.Player, names *value.LiveNames, log *output.Log) *Source {
	start, end := player.Interval()
	return &Source{Player: player, names: names, log: log, now: start, end: end}
}

// Now returns how far the replay has got.
func (s *Source) Now() int64 { return s.now }

// eventsPerRead lets the session flush its files now and then.
const eventsPerRead = 1024

// Read delivers events until the next timer is due. It never asks the session to wait.
func (s *Source) Read(nextTimer int64, deliver func(*event.Event) bool) (time.Duration, error) {
	for range eventsPerRead {
		until, err := s.peek()
		if err != nil {
			return 0, err
		}
		if s.now = max(s.now, min(until, nextTimer)); nextTimer <= until {
			break
		} else if s.atEnd {
			return 0, io.EOF
		}
		e := s.next
		if s.next = nil; !deliver(e) {
			break
		}
	}
	return 0, nil
}

// peek returns the time of the next event, or of the recording's end if there is none.
func (s *Source) peek() (time int64, err error) {
	if s.next == nil && !s.atEnd {
		s.next, err = s.Player.Next()
		s.atEnd = errors.Is(err, io.EOF)
	}
	switch {
	case s.atEnd:
		return s.end, nil
	case err != nil:
		return 0, err
	}
	return s.next.Time(), nil
}

// Losses returns those of the recorded run.
func (s *Source) Losses() loss.List { return slices.Clone(s.Player.Losses) }

// ReportLosses tells of frames that could not be named. End tells of the recorded run's
// losses, since it is called even if the script fails.
func (s *Source) ReportLosses() { s.log.Lines(s.names.Losses().Report()) }

// End tells what the recording lacks. A replay that a signal has cut short is not a success.
func (s *Source) End(signal os.Signal) int {
	for _, lost := range s.Player.Losses {
		s.log.Printf("gtr: in the recorded run, %s: %s", lost.Summary(), lost.What)
	}
	for _, warning := range s.Player.Warnings() {
		s.log.Printf("gtr: %s", warning)
	}
	if signal != nil {
		return session.SignalStatus(signal)
	}
	return 0
}
