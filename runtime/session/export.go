package session

import "gtr/runtime/state"

// An Exporter takes a run's results to other places than its text. It is called
// on the session's goroutine, and an error of its ends the run.
type Exporter interface {
	// WantsSpans reports whether each span is to emit a record.
	WantsSpans() bool
	// Begin is called once the run has started for good.
	Begin() error
	// Record takes each event, span and sample, before its handlers do.
	Record(Event) error
	// Show is offered an event or sample that has no handler, and ShowSnapshot an
	// aggregation that host code never read. What they take is not printed.
	Show(Event) bool
	ShowSnapshot(*state.Snapshot) bool
	// Requests gives work that must be done between handlers.
	Requests() <-chan func() error
}
