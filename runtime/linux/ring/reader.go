package ring

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/linux/perf"
)

// Tick is the interval at which the reader polls, and so the longest that a record waits to be
// seen.
const Tick = 50 * time.Millisecond

// A Reader reads a set of BPF ring buffers and perf rings as one stream. One goroutine reads, and
// any may add rings.
type Reader struct {
	merger
	clock Clock
	// epoll watches the rings, and the eventfd interrupter.
	epoll, interrupter int
	events             [64]unix.EpollEvent
	doorbell           atomic.Pointer[doorbell] // may be nil

	mu    sync.Mutex
	added []*ring // rings that the merger does not have yet
}

// NewReader returns a reader that has no rings yet.
func NewReader(clock Clock) (_ *Reader, err error) {
	r := &Reader{clock: clock, interrupter: -1}
	if r.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		r.interrupter, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	}
	if err == nil {
		err = r.listen(r.interrupter)
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("watching the event buffers: %w", err)
	}
	return r, nil
}

// AddRing maps a BPF ring buffer of size bytes.
func (r *Reader) AddRing(source Source, fd, size int) error {
	ring, err := mapRing(fd, size)
	if err != nil {
		return err
	}
	ring.source, ring.scanned = source, ring.consumer.Load()
	return r.add(ring, fd)
}

// AddOutput adds the ring of a perf.Outputs event, which must stay open for as long as the
// reader is used.
func (r *Reader) AddOutput(source Source, e *perf.Event) error {
	return r.add(&ring{
		consumer: e.Ring.Tail, producer: e.Ring.Head, mask: uint64(len(e.Ring.Data) - 1),
		source: source, output: &output{e.Ring, e.Opened.CPU},
	}, e.FD())
}

func (r *Reader) add(ring *ring, fd int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.added = append(r.added, ring)
	r.interrupt() // The reader may be asleep, and this ring may need polling.
	return r.listen(fd)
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

// wait returns after a time, or earlier if a ring is filling up, a program rings the doorbell,
// or interrupt is called. It blocks its thread, so that the kernel wakes that thread directly.
func (r *Reader) wait(limit time.Duration) {
	milliseconds := -1
	if limit <= 0 {
		return
	} else if limit < time.Hour {
		milliseconds = int((limit + time.Millisecond - 1) / time.Millisecond)
	}
	_, _ = unix.EpollWait(r.epoll, r.events[:], milliseconds) // A signal only causes an early poll.
}

// interrupt ends the wait that is under way, or else the next one. Each write to an eventfd is a
// new edge for epoll, so the counter is never read.
func (r *Reader) interrupt() {
	_, _ = unix.Write(r.interrupter, binary.NativeEndian.AppendUint64(nil, 1))
}

// read delivers, in time order, the records that no later arrival can precede, until deliver
// refuses one. A record is valid only during that call. It returns a time before which all
// records have been delivered, and how long the caller may wait before it must read again.
func (r *Reader) read(deliver func(Record) bool) (complete int64, wait time.Duration) {
	// Waiting for late samples risks losing records, so the wait shrinks as the rings fill.
	r.slack = int64(max(minSlack, float64(maxSlack)*(1-2*r.fullest())))
	now := r.clock.Now()
	r.takeAdded()
	delivered, complete := r.merge(r.scan(now), deliver)
	doorbell := r.doorbell.Load()
	if delivered > 0 && doorbell != nil {
		doorbell.quietFrom = 0
	}
	// A ring that is still filling after a pass has records that are held back, or is written
	// about as fast as it is read. Neither should wait for the next wake-up.
	switch {
	case r.fullest() > 1.0/8:
		return complete, time.Millisecond
	case r.indexed() > 0:
		return complete, maxSlack
	case delivered > 0 || doorbell == nil || slices.ContainsFunc(r.rings, (*ring).needsPolling):
		return complete, Tick
	}
	return complete, doorbell.idleWait(now, r.clock)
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

// endOfTime is the watermark once no program writes any more.
const endOfTime = math.MaxInt64

func (r *Reader) scanRest() {
	r.takeAdded()
	r.scan(r.clock.Now())
}

// ReadRest delivers every remaining record. Call it once no program writes any more.
func (r *Reader) ReadRest(deliver func(Record)) {
	r.scanRest()
	r.merge(endOfTime, func(record Record) bool {
		deliver(record)
		return true
	})
}

// Close unmaps the rings.
func (r *Reader) Close() {
	r.mu.Lock()
	_, _ = unix.Close(r.epoll), unix.Close(r.interrupter)
	r.epoll, r.interrupter = -1, -1 // A CPU that comes online may still add a ring.
	r.mu.Unlock()
	r.takeAdded()
	for _, ring := range r.rings {
		ring.unmap()
	}
	if doorbell := r.doorbell.Load(); doorbell != nil {
		doorbell.ring.unmap()
	}
}
