package session

import (
	"sync"

	"gtr/compiler/capture"
)

// A roster lists a run's probes, attached or once attached. Its mutex lets the
// watch on their cost read it from another goroutine.
type roster struct {
	mutex   sync.Mutex
	members []*member
}

// A member is a probe and its place in a batch.
type member struct {
	*capture.Probe
	batch    *batch
	index    int
	detached bool
}

// enrol takes note of a batch that has just been attached.
func (r *roster) enrol(b *batch, probes []Probe) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for i, probe := range probes {
		r.members = append(r.members, &member{Probe: probe.Probe, batch: b, index: i})
	}
}

// A Console is where a person, or a pipe, gives the session more to do while it traces.
type Console interface {
	// Requests gives work to do between handlers. An error from it ends the run.
	Requests() <-chan func() error
	// HandlerFailed is told of an error in a handler, which is not called again.
	HandlerFailed(error)
}
