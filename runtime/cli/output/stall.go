package output

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// After a signal, a reader must take chunkSize bytes within stallLimit.
	stallLimit = 2 * time.Second
	chunkSize  = 16 << 10
)

// A stallGuard is a writer that normally waits for its reader as long as it takes.
// Once limit has been called, it fails if the reader stops reading, so that a signal
// can always end gtr. It is safe for concurrent use.
type stallGuard struct {
	to      io.Writer
	limited chan struct{}

	mutex sync.Mutex
	// chunk is a copy of the text being written, since a write that was given up may still go through.
	chunk []byte
	err   error
}

func newStallGuard(to io.Writer) *stallGuard {
	return &stallGuard{to: to, limited: make(chan struct{})}
}

func (g *stallGuard) limit() { close(g.limited) }

func (g *stallGuard) Write(text []byte) (written int, err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for written < len(text) && g.err == nil {
		chunk := text[written:]
		if len(chunk) > chunkSize {
			// Ending a write at a newline keeps lines whole if others write to the same file.
			if end := bytes.IndexByte(chunk[chunkSize:], '\n'); end >= 0 {
				chunk = chunk[:chunkSize+end+1]
			}
		}
		g.chunk = append(g.chunk[:0], chunk...)
		if g.err = g.writeChunk(); g.err == nil {
			written += len(chunk)
		}
	}
	return written, g.err
}

func (g *stallGuard) writeChunk() error {
	done := make(chan error, 1)
	go func() {
		_, err := g.to.Write(g.chunk)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-g.limited:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallLimit):
		return fmt.Errorf("their reader has taken nothing for %v", stallLimit)
	}
}
