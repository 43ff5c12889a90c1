// Package output has gtr's two text streams: a buffered Stream for results, and a Log
// for everything else. The Log flushes the Stream before each message, so the two stay in
// order on a terminal. Both wait for a slow reader, but not for ever once gtr has been
// signalled. The package may import only dsl/diag.
package output

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	bufferSize = 64 << 10
	// flushDelay is the longest that text stays in the buffer while host code keeps gtr busy.
	flushDelay = 50 * time.Millisecond
)

// A Wrapper appends text to dst in another format, such as a JSON object.
type Wrapper func(dst, text []byte) []byte

// A Stream buffers the results of probes and of host code alike. It is safe for
// concurrent use. After a failed write it drops all text.
type Stream struct {
	wrap   Wrapper
	to     *stallGuard
	failed chan struct{}
	// HasScriptsFormat is set once the script has written a format of its own, to which gtr must add nothing unasked.
	HasScriptsFormat atomic.Bool

	mutex  sync.Mutex
	buffer []byte
	timer  *time.Timer
	err    error
	// status is nil unless the stream shares a terminal with a Log.
	status *status

	timestamp int64 // the time that starts each line, or 0
	midLine   bool
}

// NewStream buffers writes to w. If wrap is not nil, the text of each Write goes through it.
func NewStream(w io.Writer, wrap Wrapper) *Stream {
	s := &Stream{wrap: wrap, to: newStallGuard(w), failed: make(chan struct{})}
	s.timer = time.AfterFunc(flushDelay, func() { _ = s.Flush() })
	return s
}

// Write never returns an error, so that a script need not check. The session watches
// Failed instead, and ends the run.
func (s *Stream) Write(text []byte) (int, error) {
	s.write(text, s.wrap)
	return len(text), nil
}

// WriteUnwrapped writes text that is in the stream's format already.
func (s *Stream) WriteUnwrapped(text []byte) { s.write(text, nil) }

func (s *Stream) write(text []byte, wrap Wrapper) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.buffer) == 0 {
		s.timer.Reset(flushDelay)
	}
	if len(text) > 0 {
		// A format that wraps text has its own field for the time.
		if s.timestamp != 0 && !s.midLine && s.wrap == nil {
			s.buffer = fmt.Appendf(s.buffer, "%d.%06d ", s.timestamp/1e9, s.timestamp%1e9/1e3)
		}
		s.midLine = text[len(text)-1] != '\n'
	}
	switch {
	case wrap != nil:
		s.buffer = wrap(s.buffer, text)
	case len(text) >= bufferSize:
		s.flush()
		s.send(text)
	default:
		s.buffer = append(s.buffer, text...)
	}
	if len(s.buffer) >= bufferSize {
		s.flush()
	}
}

// SetTimestamp puts a time, in nanoseconds, before each later write that starts a line.
// A time of 0 turns that off.
func (s *Stream) SetTimestamp(time int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timestamp = time
}

// Flush writes what is buffered, and returns the stream's first error.
func (s *Stream) Flush() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.flush()
	return s.err
}

func (s *Stream) flush() {
	s.send(s.buffer)
	s.buffer = s.buffer[:0]
}

func (s *Stream) send(text []byte) {
	switch {
	case s.err != nil || len(text) == 0:
		return
	case s.status != nil:
		_, s.err = s.status.writeAbove(s.to, text)
	default:
		_, s.err = s.to.Write(text)
	}
	if s.err != nil {
		close(s.failed)
	}
}

func (s *Stream) showBelow(status *status) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.status = status
}

// Failed is closed when a write has failed.
func (s *Stream) Failed() <-chan struct{} { return s.failed }
