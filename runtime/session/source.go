package session

import (
	"math"
	"os"
	"time"

	"gtr/runtime/internal/loss"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// Never is a time that no clock reaches.
const Never = math.MaxInt64

// A Source gives a session its events and its clock.
type Source interface {
	// Now returns the time in nanoseconds. Timers go by this clock, but wait for a Backlog.
	Now() int64
	// Read passes the events that are ready to deliver, in order of time, and returns how
	// long the session may wait before it reads again. It fails with io.EOF when there is
	// nothing more to wait for.
	//
	// The next timer is due at nextTimer. Read delivers no later event, and has the session
	// wait no longer than until that timer can run. It returns when deliver returns false.
	Read(nextTimer int64, deliver func(*event.Event) bool) (wait time.Duration, err error)
	// Losses returns what the source has lost so far. It may be called from any goroutine.
	Losses() loss.List
	// ReportLosses tells the user of those, after the results.
	ReportLosses()
	// End is the session's last call. It gets the signal that ended the run, or nil, and
	// returns the exit status for a script that gave none.
	End(os.Signal) int

	Probes
}

// Probes is the part of a Source that has work in the kernel. A source that has none
// embeds NoProbes.
type Probes interface {
	// Commit attaches what the script has declared since the last Commit or Discard.
	// If stopped is closed meanwhile, it may give up and return nil.
	Commit(stopped <-chan struct{}) error
	// Discard forgets the probes that wait for a Commit.
	Discard()
	// Announce tells the user that tracing starts, if any probe is attached.
	Announce()
	// Start lets the traced command run. hasTimers says that host code will run
	// later, and so may add probes then.
	Start(hasTimers bool) error
	// Woken receives when Read should be called before its wait is over.
	Woken() <-chan struct{}
	// Done is closed when the traced command or process has ended.
	Done() <-chan struct{}
	// Halt turns all probes off. It may be called from any goroutine, and more than once.
	Halt()
	// Quiesce follows Halt, and waits for the probes that are still running. The Backlog then
	// has all remaining events.
	Quiesce() error
	// FireLast follows Quiesce, and fires the probes on self:end. The Backlog then has their events.
	FireLast() error
	// Backlog returns nil if the source makes events only as they are read.
	Backlog() Backlog
	// UnreadMaps returns the maps of compiled BPF files that host code has not looked at.
	UnreadMaps() ([]state.Table, error)
	// ExitStatus returns the status that a probe has given to exit(), or nil.
	ExitStatus() *int
}

// A Backlog has the events that have happened, but that Read has not yet delivered.
type Backlog interface {
	// Len returns their number. It may be called from any goroutine.
	Len() int64
	// Reached returns a time such that all earlier events have been delivered. It is never
	// later than now, or than the end of the run.
	Reached() int64
	// Split returns the oldest events in at most n parts, whose reading ends before the time until.
	Split(n int, until int64) []Part
	// Drop follows Quiesce. It discards the events, and returns their number.
	Drop() int64
}

// A Part is a stretch of a Backlog.
type Part interface {
	// Read passes events to accept until that refuses one, and reports whether all were
	// accepted. Different parts may be read on different goroutines at once.
	Read(accept func(*event.Event) bool) (whole bool)
	// Consume removes the accepted events from the Backlog. The parts before this one must
	// have been consumed whole.
	Consume()
}

// NoProbes implements Probes by doing nothing.
type NoProbes struct{}

// Commit does nothing.
func (NoProbes) Commit(<-chan struct{}) error { return nil }

// Discard does nothing.
func (NoProbes) Discard() {}

// Announce does nothing.
func (NoProbes) Announce() {}

// Start does nothing.
func (NoProbes) Start(bool) error { return nil }

// Woken never receives.
func (NoProbes) Woken() <-chan struct{} { return nil }

// Done is never closed.
func (NoProbes) Done() <-chan struct{} { return nil }

// Halt does nothing.
func (NoProbes) Halt() {}

// Quiesce does nothing.
func (NoProbes) Quiesce() error { return nil }

// FireLast does nothing.
func (NoProbes) FireLast() error { return nil }

// Backlog returns nil.
func (NoProbes) Backlog() Backlog { return nil }

// UnreadMaps returns none.
func (NoProbes) UnreadMaps() ([]state.Table, error) { return nil, nil }

// ExitStatus returns nil.
func (NoProbes) ExitStatus() *int { return nil }
