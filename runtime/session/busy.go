package session

import (
	"fmt"
	"io"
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
				fmt.Fprintf(l.To, "\rgtr: %s (%ds)", task, seconds)
			case <-ending:
				if seconds > 0 {
					_, _ = io.WriteString(l.To, "\r\x1b[K")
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
