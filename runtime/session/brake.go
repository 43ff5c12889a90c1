package session

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/site"
)

// A brake ends tracing from any goroutine, whatever the session's own is doing.
type brake struct {
	pulled chan struct{}
	urged  chan struct{} // closed by a signal
	// hurried says that the events still to be delivered are to be dropped.
	hurried atomic.Bool

	mutex   sync.Mutex
	control loader.Words // nil while there is no Control map
	signal  os.Signal    // the first that came
	links   []*site.Links
	running *handler
	calls   uint64 // of handlers, so far
}

func (b *brake) connect(control loader.Words) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.control = control
	if b.isPulled() {
		b.halt()
	}
}

// pull turns the probes off.
func (b *brake) pull() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.isPulled() {
		close(b.pulled)
		time.AfterFunc(lingerLimit, b.detachAll)
	}
	b.halt()
}

// lingerLimit is how long probes that are off stay attached while the results are
// held up. Even such a probe costs a program its trap.
const lingerLimit = time.Second

func (b *brake) hold(links *site.Links) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.links = append(b.links, links)
}

func (b *brake) detachAll() {
	b.mutex.Lock()
	var links []link
	for _, sites := range b.links {
		links = append(links, link{sites: sites})
	}
	b.mutex.Unlock()
	closeLinks(links, &progress{log: &Log{}}) // which shows nothing
}

func (b *brake) halt() {
	if b.control != nil {
		b.control.At(object.ControlStopped).CompareAndSwap(0, object.ControlHalted)
	}
}

func (b *brake) isPulled() bool { return isClosed(b.pulled) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// setRunning tells which handler runs now, if any.
func (b *brake) setRunning(h *handler) {
	b.mutex.Lock()
	b.running = h
	b.calls++
	b.mutex.Unlock()
}

func (b *brake) signalled() os.Signal {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.signal
}
