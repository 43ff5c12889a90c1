package output

import (
	"io"
	"sync"
)

// eraseLine clears a terminal's line from the cursor on.
const eraseLine = "\x1b[K"

// A status is a line that stays at the bottom of a terminal while other text is written above it.
type status struct {
	to io.Writer

	mutex sync.Mutex
	text  string
	shown bool
	// midLine says that the other text has left the cursor within a line, which the status
	// would overwrite.
	midLine bool
}

// SetStatus shows a line below all messages and results, if the Log goes to a terminal. An empty
// text removes it.
func (l *Log) SetStatus(text string) {
	if !l.Terminal || l.Quiet {
		return
	}
	s := l.status
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.text = text; text == "" {
		s.hide()
	}
	s.show()
}

func (s *status) isSet() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text != ""
}

// writeAbove writes text to w, which goes to the same terminal.
func (s *status) writeAbove(w io.Writer, text []byte) (int, error) {
	s.mutex.Lock()
	s.hide()
	s.mutex.Unlock()
	// The mutex is not held here, because a stalled reader of one stream must not block the other.
	n, err := w.Write(text)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if n > 0 {
		s.midLine = text[n-1] != '\n'
	}
	s.show()
	return n, err
}

// show leaves the cursor at the start of the line, so that text from another program replaces the status.
func (s *status) show() {
	if s.text != "" && !s.midLine {
		s.shown = true
		_, _ = io.WriteString(s.to, "\rgtr: "+s.text+eraseLine+"\r")
	}
}

func (s *status) hide() {
	if s.shown {
		s.shown = false
		_, _ = io.WriteString(s.to, "\r"+eraseLine)
	}
}
