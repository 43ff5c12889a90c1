package debugfile

import (
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/internal/guard"
)

// Fetch asks the servers for the DWARF that is not on this machine, and does not wait. It returns nil if nothing
// is missing. The Finder uses the file from the moment at which it has arrived.
func (f *Finder) Fetch(servers *debuginfod.Client) *debuginfod.Request {
	if servers == nil || f.open == nil || f.request.Load() != nil {
		return f.request.Load()
	}
	id := f.program.BuildID()
	if debug := f.DWARF(); debug != nil {
		if _, id, _ = debug.SharedLink(); f.Shared() != nil {
			return nil
		}
	}
	f.request.Store(servers.Request(id, f.program.Path))
	return f.request.Load()
}

// IsFetching reports whether a file that Fetch has asked for may still arrive.
func (f *Finder) IsFetching() bool { return f.request.Load().IsPending() }

// Once is guard.Once for what depends on the debug files. It reads once more if one has been fetched since.
func Once[T any](f *Finder, read func() T) func() T {
	before, after := guard.Once(read), guard.Once(read)
	return func() T {
		if f.request.Load().Arrived() {
			return after()
		}
		return before()
	}
}

// openFetched returns the file with a build ID from the cache of fetched files, or nil.
func (f *Finder) openFetched(id []byte) *elffile.File {
	if f.open == nil {
		return nil
	}
	return f.keep(debuginfod.Open(id))
}
