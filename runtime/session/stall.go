package session

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// stallLimit is how long after a signal a reader may take nothing.
	stallLimit = 2 * time.Second
	// stallPiece is how much a reader must take in that time.
	stallPiece = 16 << 10
)

// A stallGuard waits for a reader as long as it takes, but after a signal only
// while it reads. It is safe for concurrent use.
type stallGuard struct {
	to    io.Writer
	urged <-chan struct{}

	mutex sync.Mutex
	piece []byte // a copy, since a write that is given up may yet go through
	err   error
}

func (g *stallGuard) Write(text []byte) (written int, err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for written < len(text) && g.err == nil {
		piece := text[written:]
		if len(piece) > stallPiece {
			// Lines stay whole among those of others who write to the same file.
			if end := bytes.IndexByte(piece[stallPiece:], '\n'); end >= 0 {
				piece = piece[:stallPiece+end+1]
			}
		}
		g.piece = append(g.piece[:0], piece...)
		if g.err = g.writePiece(); g.err == nil {
			written += len(piece)
		}
	}
	return written, g.err
}

func (g *stallGuard) writePiece() error {
	done := make(chan error, 1)
	go func() {
		_, err := g.to.Write(g.piece)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-g.urged:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallLimit):
		return fmt.Errorf("their reader has taken nothing for %v", stallLimit)
	}
}
