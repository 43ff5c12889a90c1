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
	// Now returns the time in nanoseconds. Timers go by this clock.
	Now() int64
	// Read passes the events that are ready to deliver, in order of time, and returns how
	// long the session may wait before it reads again. It fails with io.EOF when there is
	// nothing more to wait for.
	//
	// The next timer is due at nextTimer. A source whose clock is not the real one must
	// return when that clock gets there, and whenever deliver returns false.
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
	// Drain follows Halt. It waits for the probes that are still running, and delivers the
	// remaining events. In a hurry, it may drop a large backlog and return its count.
	Drain(hurry bool, deliver func(*event.Event) bool) (dropped int64, err error)
	// UnreadMaps returns the maps of compiled BPF files that host code has not looked at.
	UnreadMaps() ([]state.Table, error)
	// ExitStatus returns the status that a probe has given to exit(), or nil.
	ExitStatus() *int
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

// Drain has nothing to deliver.
func (NoProbes) Drain(bool, func(*event.Event) bool) (int64, error) { return 0, nil }

// UnreadMaps returns none.
func (NoProbes) UnreadMaps() ([]state.Table, error) { return nil, nil }

// ExitStatus returns nil.
func (NoProbes) ExitStatus() *int { return nil }
