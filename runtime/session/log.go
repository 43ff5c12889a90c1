package session

import (
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/perf"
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

// A progress shows on a terminal how far a task is, once it has taken a second.
// It is safe for concurrent use.
type progress struct {
	log  *Log
	task string

	mutex       sync.Mutex
	done, total int
	next        time.Time
	shown       bool
}

func (l *Log) startProgress(task string, total int) *progress {
	return &progress{log: l, task: task, total: total, next: time.Now().Add(time.Second)}
}

// part returns a function by which one part of the task tells how much of its
// share is done.
func (p *progress) part(share int) func(done, total int) {
	told := 0
	return func(done, total int) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		reached := share * done / max(total, 1)
		p.done, told = p.done+reached-told, reached
		if now := time.Now(); p.log.Terminal && !p.log.Quiet && now.After(p.next) {
			p.next, p.shown = now.Add(time.Second/10), true
			_, _ = fmt.Fprintf(p.log.To, "\rgtr: %s %d of %d", p.task, p.done, p.total)
		}
	}
}

func (p *progress) end() {
	if p.shown {
		_, _ = io.WriteString(p.log.To, "\r\x1b[K")
	}
}
