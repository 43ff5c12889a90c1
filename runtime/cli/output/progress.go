package output

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// Busy shows on a terminal how long a task has taken, from its first second on,
// until done is called. It is for tasks that cannot tell how far they are.
func (l *Log) Busy(task string) (done func()) {
	if !l.Terminal || l.Quiet {
		return func() {}
	}
	ending, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for seconds, ticks := 0, time.Tick(time.Second); ; {
			select {
			case <-ticks:
				seconds++
				if !l.status.isSet() { // A status says more.
					fmt.Fprintf(l.to, "\rgtr: %s (%ds)", task, seconds)
				}
			case <-ending:
				if seconds > 0 {
					_, _ = io.WriteString(l.to, "\r\x1b[K")
				}
				return
			}
		}
	}()
	return func() {
		close(ending)
		<-ended
	}
}

// A Progress shows on a terminal how far a task is, once it has taken a second.
// It is safe for concurrent use.
type Progress struct {
	log  *Log
	task string

	mutex       sync.Mutex
	done, total int
	next        time.Time
	shown       bool
}

// StartProgress starts a task that has total steps.
func (l *Log) StartProgress(task string, total int) *Progress {
	return &Progress{log: l, task: task, total: total, next: time.Now().Add(time.Second)}
}

// Part returns the function by which one part of the task, which stands for share
// of its steps, reports how far it is.
func (p *Progress) Part(share int) func(done, total int) {
	reported := 0
	return func(done, total int) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		reached := share * done / max(total, 1)
		p.done, reported = p.done+reached-reported, reached
		if now := time.Now(); p.log.Terminal && !p.log.Quiet && now.After(p.next) {
			p.next, p.shown = now.Add(time.Second/10), true
			_, _ = fmt.Fprintf(p.log.to, "\rgtr: %s %d of %d", p.task, p.done, p.total)
		}
	}
}

// End removes the progress line.
func (p *Progress) End() {
	if p.shown {
		_, _ = io.WriteString(p.log.to, "\r\x1b[K")
	}
}
