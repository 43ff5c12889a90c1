package session

import (
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// A Log takes all that is not a result.
type Log struct {
	To       io.Writer
	Terminal bool
	Quiet    bool // only errors and losses
	Verbose  bool
	Calls    bool // also each perf_event_open
	// Results is flushed before each message, so that the two stay in order.
	Results *Output
}

// Write writes text that no flag hides.
func (l *Log) Write(text []byte) (int, error) {
	_ = l.Results.Flush() // reported when the run ends
	return l.To.Write(text)
}

// aside returns a Log for another goroutine, which must not flush the results.
func (l *Log) aside() *Log {
	other := *l
	other.Results = NewOutput(io.Discard)
	return &other
}

// Printf writes a line that no flag hides.
func (l *Log) Printf(format string, args ...any) { _, _ = fmt.Fprintf(l, format+"\n", args...) }

// Notice writes a line unless Quiet.
func (l *Log) Notice(format string, args ...any) {
	if !l.Quiet {
		l.Printf("gtr: "+format, args...)
	}
}

// Detail writes a line if Verbose.
func (l *Log) Detail(format string, args ...any) {
	if l.Verbose {
		l.Printf("gtr: "+format, args...)
	}
}

// perfLog is nil unless Calls. It shows an attribute once for a run of calls with it.
func (l *Log) perfLog() perf.Log {
	if !l.Calls {
		return nil
	}
	var shown unix.PerfEventAttr
	return func(call perf.Call) {
		if call.Attr != shown {
			shown = call.Attr
			l.Printf("%s", perf.Describe(shown))
		}
		l.Printf("%v", call)
	}
}

// Warn shows a doubt about the script, unless Quiet.
func (l *Log) Warn(warning *diag.Error) {
	if !l.Quiet {
		marked := *warning
		marked.Message = "warning: " + marked.Message
		l.Printf("%v", &marked)
	}
}
