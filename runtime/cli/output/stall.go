package output

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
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
	// isFile says that there is no reader to stall. Writes then need no goroutine of their own,
	// whose waking would disturb the traced program.
	isFile bool

	mutex sync.Mutex
	// text is a copy of what is being written, since a write that was given up may still go through.
	text []byte
	err  error
}

func newStallGuard(to io.Writer) *stallGuard {
	return &stallGuard{to: to, limited: make(chan struct{}), isFile: isSeekable(to)}
}

func isSeekable(w io.Writer) bool {
	switch w := w.(type) {
	case interface{ Seekable() bool }:
		return w.Seekable()
	case io.Seeker:
		_, err := w.Seek(0, io.SeekCurrent)
		return err == nil
	}
	return false
}

func (g *stallGuard) limit() { close(g.limited) }

func (g *stallGuard) Write(text []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.err != nil {
		return 0, g.err
	} else if g.isFile {
		return g.to.Write(text)
	}
	g.text = append(g.text[:0], text...)
	var written atomic.Int64
	done := make(chan error, 1)
	go func() { done <- g.writeChunks(&written) }()
	g.err = g.await(done, &written)
	return int(written.Load()), g.err
}

// writeChunks writes the text in pieces, so that await can tell a slow reader from a stalled one.
func (g *stallGuard) writeChunks(written *atomic.Int64) error {
	for rest := g.text; len(rest) > 0; {
		chunk := rest
		if len(chunk) > chunkSize {
			// Ending a write at a newline keeps lines whole if others write to the same file.
			if end := bytes.IndexByte(chunk[chunkSize:], '\n'); end >= 0 {
				chunk = chunk[:chunkSize+end+1]
			}
		}
		if _, err := g.to.Write(chunk); err != nil {
			return err
		}
		rest = rest[len(chunk):]
		written.Add(int64(len(chunk)))
	}
	return nil
}

func (g *stallGuard) await(done <-chan error, written *atomic.Int64) error {
	select {
	case err := <-done:
		return err
	case <-g.limited:
	}
	const checks = 10
	for before, idle := written.Load(), 0; idle < checks; {
		select {
		case err := <-done:
			return err
		case <-time.After(stallLimit / checks):
		}
		if idle++; written.Load() != before {
			before, idle = written.Load(), 0
		}
	}
	return fmt.Errorf("their reader has taken nothing for %v", stallLimit)
}
