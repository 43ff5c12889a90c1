package session

import (
	"gtr/compiler/object"
	"gtr/runtime/value/state"
)

// An Exporter takes a run's results to other places than its text. It is called
// on the session's goroutine, and an error of its ends the run.
type Exporter interface {
	// WantsSpans reports whether each span is to emit a record.
	WantsSpans() bool
	// Begin is called once the run has started for good.
	Begin() error
	// Record takes each event, span and sample, before its handlers do.
	Record(*Event) error
	// Show is offered an event or sample that has no handler, and the next two an aggregation
	// or an object's map that host code never read. What they take is not printed.
	Show(*Event) bool
	ShowSnapshot(*state.Snapshot) bool
	ShowMap(name string, rows []state.Row) bool
	// Requests gives work that must be done between handlers.
	Requests() <-chan func() error
}

// ExpectSaving has each event and span carry its task's command name, after its
// fields, and may give samples more room. It must come before the first probe.
func (s *Session) ExpectSaving() { s.saving, s.setting.Comms = true, true }

// ByCause adds up losses.
func ByCause(losses []Loss) (counts [object.NumCauses]int64) {
	for _, loss := range losses {
		counts[loss.Cause] += loss.Count
	}
	return counts
}
