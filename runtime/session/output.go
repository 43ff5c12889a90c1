package session

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	outputBuffer = 64 << 10
	// flushDelay is the longest that text waits while host code keeps gtr busy.
	flushDelay = 50 * time.Millisecond
)

// Output is the one buffered stream of results, for probes and host code alike.
// It is safe for concurrent use. After a failed write it drops all text.
type Output struct {
	// Wrap, if it is set, appends written text to dst in another form.
	Wrap func(dst, text []byte) []byte

	mutex  sync.Mutex
	to     io.Writer
	buffer []byte
	timer  *time.Timer
	err    error
	failed chan struct{}

	stamp   int64 // the time with which lines start, or 0
	midLine bool
}

// NewOutput buffers writes to w.
func NewOutput(w io.Writer) *Output {
	o := &Output{to: w, failed: make(chan struct{})}
	o.timer = time.AfterFunc(flushDelay, func() { _ = o.Flush() })
	return o
}

// guard gives up on a reader that stalls once urged is closed.
func (o *Output) guard(urged <-chan struct{}) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.to = &stallGuard{to: o.to, urged: urged}
}

// Write never fails: the session ends the run when the stream does.
func (o *Output) Write(text []byte) (int, error) {
	o.write(text, o.Wrap)
	return len(text), nil
}

// WriteAsIs is Write without Wrap.
func (o *Output) WriteAsIs(text []byte) { o.write(text, nil) }

func (o *Output) write(text []byte, wrap func(dst, text []byte) []byte) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if len(o.buffer) == 0 {
		o.timer.Reset(flushDelay)
	}
	if len(text) > 0 {
		// Wrapped text is in a format with times of its own.
		if o.stamp != 0 && !o.midLine && o.Wrap == nil {
			o.buffer = fmt.Appendf(o.buffer, "%d.%06d ", o.stamp/1e9, o.stamp%1e9/1e3)
		}
		o.midLine = text[len(text)-1] != '\n'
	}
	if wrap != nil {
		o.buffer = wrap(o.buffer, text)
	} else {
		o.buffer = append(o.buffer, text...)
	}
	if len(o.buffer) >= outputBuffer {
		o.flush()
	}
}

// stampLines has each write that starts a line start with a time, unless that is 0.
func (o *Output) stampLines(time int64) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.stamp = time
}

// Flush writes what is buffered, and returns the stream's first error.
func (o *Output) Flush() error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.flush()
	return o.err
}

func (o *Output) flush() {
	if o.err == nil && len(o.buffer) > 0 {
		if _, o.err = o.to.Write(o.buffer); o.err != nil {
			close(o.failed)
		}
	}
	o.buffer = o.buffer[:0]
}

func (o *Output) hasFailed() bool { return isClosed(o.failed) }
