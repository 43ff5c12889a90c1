package ring

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/linux/perf"
)

// Tick is the interval at which the reader polls, and so the longest that a record waits to be
// seen.
const Tick = 50 * time.Millisecond

// A Reader reads a set of BPF ring buffers and perf rings as one stream.
type Reader struct {
	merger
	clock    Clock
	epoll    int
	poll     *os.File
	woken    chan struct{}
	doorbell *doorbell // may be nil

	mu    sync.Mutex
	added []*ring // rings from AddOutput that the merger does not have yet
}

// NewReader returns a reader that has no rings yet.
func NewReader(clock Clock) (*Reader, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("watching the event buffers: %w", err)
	}
	// A non-blocking descriptor is waited for by Go's own poller, so watch ties up no thread.
	_ = unix.SetNonblock(epoll, true)
	r := &Reader{clock: clock, epoll: epoll, poll: os.NewFile(uintptr(epoll), "rings"), woken: make(chan struct{}, 1)}
	go r.watch()
	return r, nil
}

// AddRing maps a BPF ring buffer of size bytes.
func (r *Reader) AddRing(source Source, fd, size int) error {
	ring, err := mapRing(fd, size)
	if err != nil {
		return err
	}
	ring.source, ring.scanned = source, ring.consumer.Load()
	r.rings = append(r.rings, ring)
	return r.listen(fd)
}

// AddOutput adds the ring of a perf.Outputs event, which must stay open for as long as the
// reader is used. It may be called from any goroutine.
func (r *Reader) AddOutput(source Source, e *perf.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.added = append(r.added, &ring{
		consumer: e.Ring.Tail, producer: e.Ring.Head, mask: uint64(len(e.Ring.Data) - 1),
		source: source, output: &output{e.Ring, e.Opened.CPU},
	})
	return r.listen(e.FD())
}

func (r *Reader) takeAdded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rings, r.added = append(r.rings, r.added...), nil
}

func (r *Reader) listen(fd int) error {
	err := unix.EpollCtl(r.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
	return os.NewSyscallError("watching an event buffer", err)
}

// watch passes on the kernel's wake-ups until the reader is closed.
func (r *Reader) watch() {
	conn, err := r.poll.SyscallConn()
	if err != nil {
		return
	}
	events := make([]unix.EpollEvent, 256)
	_ = conn.Read(func(epoll uintptr) (done bool) {
		_, _ = unix.EpollWait(int(epoll), events, 0) // only to clear the events, so that the next one is reported
		select {
		case r.woken <- struct{}{}:
		default:
		}
		return false
	})
}

// Woken returns a channel that receives when a ring is filling up, or a program rings the
// doorbell.
func (r *Reader) Woken() <-chan struct{} { return r.woken }

// Read delivers, in time order, the records that no later arrival can precede, until deliver
// returns false. A record is valid only during that call. Read returns how long the caller may
// wait on Woken before it must read again.
func (r *Reader) Read(deliver func(Record) bool) time.Duration {
	// Waiting for late samples risks losing records, so the wait shrinks as the rings fill.
	r.slack = int64(max(minSlack, float64(maxSlack)*(1-2*r.fullest())))
	now := r.clock.Now()
	r.takeAdded()
	delivered := r.pass(now, deliver)
	if delivered > 0 && r.doorbell != nil {
		r.doorbell.quietFrom = 0
	}
	// Programs wake the reader only as a ring crosses their threshold. A ring that is already
	// nearly there or beyond may cause no wake-up, so it is read again at once or soon.
	switch filling := r.fullest() > 1.0/8; {
	case filling && delivered >= releaseEvery:
		return 0
	case filling:
		return time.Millisecond
	case r.isHolding():
		return maxSlack
	case delivered > 0 || r.doorbell == nil || slices.ContainsFunc(r.rings, (*ring).needsPolling):
		return Tick
	}
	return r.doorbell.idleWait(now, r.clock)
}

// The bounds on how long records are held back, in case an older perf sample is still being
// written.
const (
	minSlack = float64(time.Millisecond)
	maxSlack = Tick / 2
)

func (r *Reader) fullest() (share float64) {
	for _, ring := range r.rings {
		share = max(share, float64(ring.used())/float64(ring.mask))
	}
	return share
}

// isHolding reports whether any ring has records that were seen but not yet delivered.
func (r *Reader) isHolding() bool {
	return slices.ContainsFunc(r.rings, func(ring *ring) bool { return ring.head < len(ring.queue) })
}

// ReadRest delivers every remaining record. Call it once no program writes any more.
func (r *Reader) ReadRest(deliver func(Record)) {
	const endOfTime = 1<<63 - 1
	r.takeAdded()
	all := func(record Record) bool {
		deliver(record)
		return true
	}
	r.slack = 0
	r.pass(endOfTime, all)
}

// Close unmaps the rings.
func (r *Reader) Close() {
	_ = r.poll.Close()
	for _, ring := range r.rings {
		ring.unmap()
	}
	if r.doorbell != nil {
		r.doorbell.ring.unmap()
	}
}
