package live

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gtr/compiler/object"
	"gtr/runtime/cli/output"
)

// A halter turns the probes off from any goroutine, whatever the session's own is doing.
type halter struct {
	mutex  sync.Mutex
	halted bool
	// stopped is the word that every probe checks. It is nil while there is no Control map.
	stopped *atomic.Uint64
	links   []link
}

// detachDelay is how long probes stay attached after they are off, if the results are held up
// by a slow handler or reader. Even a probe that is off costs the traced program a trap.
const detachDelay = time.Second

func (h *halter) halt() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.halted {
		h.halted = true
		time.AfterFunc(detachDelay, h.detachAll)
	}
	h.setWord()
}

func (h *halter) isHalted() bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.halted
}

// connect gives the halter the word to set. If halt came first, it sets the word now.
func (h *halter) connect(stopped *atomic.Uint64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.stopped = stopped
	h.setWord()
}

func (h *halter) setWord() {
	if h.halted && h.stopped != nil {
		h.stopped.CompareAndSwap(0, object.ControlHalted)
	}
}

// add registers a link to be detached detachDelay after the halt.
func (h *halter) add(l link) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.links = append(h.links, l)
}

func (h *halter) detachAll() {
	h.mutex.Lock()
	links := slices.Clone(h.links)
	h.mutex.Unlock()
	detach(links, output.Discard())
}
