package terminal

import (
	"fmt"
	"strings"
	"time"
)

// maxLineRate is the most lines a second that a limited stream shows.
const maxLineRate = 200

// A rateLimiter holds back output that comes too fast to read. It starts to do so once a second
// has had more than maxLineRate lines, and stops after a second that has had no more than that.
type rateLimiter struct {
	second   time.Time // when the current second began
	lines    int       // how many lines it has had
	held     int       // how many lines have been held back in a row
	lastHeld string

	// shown and sample are held and lastHeld as the status row shows them. They are updated only a
	// few times a second, so that the row stays readable.
	shown   int
	sample  string
	sampled time.Time
}

// admit takes whole lines, and returns those that are to be shown.
func (l *rateLimiter) admit(text string) string {
	shown := 0
	for line := range strings.Lines(text) {
		if l.lines++; l.held == 0 && l.lines <= maxLineRate {
			shown += len(line)
		} else {
			l.held, l.lastHeld = l.held+1, line
		}
	}
	return text[:shown]
}

// advance updates the limiter's clock. If it stops holding lines back, it returns a message that
// says how many it held.
func (l *rateLimiter) advance(now time.Time) (report string) {
	if now.Sub(l.second) >= time.Second {
		if l.lines <= maxLineRate {
			report = l.end()
		}
		l.second, l.lines = now, 0
	}
	if now.Sub(l.sampled) >= refreshEvery/2 {
		l.shown, l.sample, l.sampled = l.held, strings.TrimRight(l.lastHeld, "\r\n"), now
	}
	return report
}

func (l *rateLimiter) end() string {
	held := l.held
	if l.held, l.shown = 0, 0; held == 0 {
		return ""
	}
	return fmt.Sprintf("gtr: %d lines came too fast to show; aggregate in the probe, or keep them all with -o FILE\n", held)
}
