package output

import (
	"fmt"
	"io"

	"gtr/dsl/diag"
)

// LogOptions say how much a Log shows.
type LogOptions struct {
	// Terminal says that the Log goes to one, where it can show progress.
	Terminal bool
	// SharesTerminal says that the results go to that terminal too.
	SharesTerminal bool
	// Quiet hides all but errors and losses.
	Quiet bool
	// NoBanner hides the line that says what is being traced, for a script that prints its own.
	NoBanner bool
	// Verbosity is the number of -v flags.
	Verbosity int
}

// A Log takes the messages that are not results. It is safe for concurrent use.
type Log struct {
	LogOptions
	to      *stallGuard
	results *Stream
	status  *status
}

// NewLog returns a Log that writes to w. Before each message it flushes results,
// unless that is nil.
func NewLog(w io.Writer, results *Stream, options LogOptions) *Log {
	l := &Log{LogOptions: options, to: newStallGuard(w), results: results}
	if l.status = (&status{to: l.to}); options.SharesTerminal && results != nil {
		results.showBelow(l.status)
	}
	return l
}

// Discard returns a Log that shows nothing.
func Discard() *Log { return NewLog(io.Discard, nil, LogOptions{}) }

// Background returns a Log for background goroutines. It does not flush the results,
// since a reader that has stopped reading those would block the goroutine.
func (l *Log) Background() *Log { return &Log{l.LogOptions, l.to, nil, l.status} }

// LimitStalls makes the Log and its results give up on a reader that has stopped reading.
// It may be called once.
func (l *Log) LimitStalls() {
	if l.to.limit(); l.results != nil {
		l.results.to.limit()
	}
}

// Write writes text that no flag hides.
func (l *Log) Write(text []byte) (int, error) {
	if l.results != nil {
		_ = l.results.Flush() // The session reports a failure when the run ends.
	}
	return l.status.writeAbove(l.to, text)
}

// Printf writes a line that no flag hides.
func (l *Log) Printf(format string, args ...any) { _, _ = fmt.Fprintf(l, format+"\n", args...) }

// Lines writes lines that no flag hides.
func (l *Log) Lines(lines []string) {
	for _, line := range lines {
		l.Printf("%s", line)
	}
}

// Notice writes a line unless the Log is quiet.
func (l *Log) Notice(format string, args ...any) {
	if !l.Quiet {
		l.Printf("gtr: "+format, args...)
	}
}

// Detail writes a line under -v.
func (l *Log) Detail(format string, args ...any) {
	if l.Verbosity > 0 {
		l.Printf("gtr: "+format, args...)
	}
}

// Warn shows a warning about the script, unless the Log is quiet.
func (l *Log) Warn(warning *diag.Error) {
	if !l.Quiet {
		marked := *warning
		marked.Message = "warning: " + marked.Message
		l.Printf("%v", &marked)
	}
}
