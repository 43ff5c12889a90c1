package terminal

import (
	"fmt"
	"strings"
	"time"
)

// floodRate is the most lines a second that are shown.
const floodRate = 200

// A flood begins within a second that has too many lines, and lasts until one that has not.
type flood struct {
	second   time.Time // when the current one began
	lines    int       // in it
	held     int
	lastHeld string

	// The count and a line, as the screen shows them: they change only a few times a second.
	shown   int
	sample  string
	sampled time.Time
}

// admit returns those of some whole lines that are to be shown.
func (f *flood) admit(text string) string {
	shown := 0
	for line := range strings.Lines(text) {
		if f.lines++; f.held == 0 && f.lines <= floodRate {
			shown += len(line)
		} else {
			f.held, f.lastHeld = f.held+1, line
		}
	}
	return text[:shown]
}

// advance returns a report if the flood has ended.
func (f *flood) advance(now time.Time) (report string) {
	if now.Sub(f.second) >= time.Second {
		if f.lines <= floodRate {
			report = f.end()
		}
		f.second, f.lines = now, 0
	}
	if now.Sub(f.sampled) >= refreshEvery/2 {
		f.shown, f.sample, f.sampled = f.held, strings.TrimRight(f.lastHeld, "\r\n"), now
	}
	return report
}

func (f *flood) end() string {
	held := f.held
	if f.held, f.shown = 0, 0; held == 0 {
		return ""
	}
	return fmt.Sprintf("gtr: %d lines came too fast to show; aggregate in the probe, or keep them all with -o FILE\n", held)
}
