package addrspace

import (
	"context"
	"time"

	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/symbol"
)

// The debug file of a program is asked for when one of its frames first becomes part of a result. Events do not
// wait for it, since the queue would fill meanwhile. The results at the end of the run wait a little.

const fetchingFile Unnamed = "their debug file had not been fetched yet"

// EndTracing lets frames wait for debug files from now on, for a short time in all.
func (s *Space) EndTracing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waitsUntil.IsZero() {
		s.waitsUntil = time.Now().Add(debuginfod.LastWait())
	}
}

// fetchDebugFile asks for a file's debug file, and does not wait.
func (s *Space) fetchDebugFile(c *code) {
	if c.file != nil && s.config.DebugServers != nil {
		c.binary.FetchDebugFile(s.config.DebugServers)
	}
}

// awaitDebugFile waits for a debug file that naming needs, as long as the run allows. It reports whether that file
// may still arrive. The caller holds the lock, and has borrowed the binary.
func (s *Space) awaitDebugFile(binary *symbol.Binary, withSource bool) (isLate bool) {
	if s.config.DebugServers == nil {
		return false
	}
	ctx := s.ctx
	if s.programs != nil { // A recording can wait.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, s.waitsUntil)
		defer cancel()
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	if !binary.IsStripped() && (!withSource || binary.HasGo()) {
		return false
	}
	request := binary.FetchDebugFile(s.config.DebugServers)
	request.WaitUntil(ctx)
	return request.IsPending()
}
