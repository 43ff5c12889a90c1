package sema

import "gtr/compiler/capture"

// storedIn falls back on the state's own fields for a host that passes no capture.Stored.
func (b *batch) storedIn(state *capture.State) capture.Stored {
	if stored, passed := b.stored[state]; passed {
		return stored
	}
	return capture.Stored{Shape: state.Shape, Contents: state.Contents}
}
