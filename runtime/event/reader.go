package event

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Tick is the longest that a record waits for the reader to look.
const Tick = 50 * time.Millisecond

// A Reader reads a set of BPF ring buffers as one stream.
type Reader struct {
	merger
	clock Clock
	poll  *os.File
	woken chan struct{}
}

// NewReader maps ring buffers of size bytes each, which must be empty.
func NewReader(clock Clock, fds []int, size int) (*Reader, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("watching the event buffers: %w", err)
	}
	// A descriptor that does not block is waited for by Go's own poller.
	_ = unix.SetNonblock(epoll, true)
	r := &Reader{clock: clock, poll: os.NewFile(uintptr(epoll), "rings"), woken: make(chan struct{}, 1)}
	for _, fd := range fds {
		ring, err := mapRing(fd, size)
		if err == nil {
			r.rings = append(r.rings, ring)
			err = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET})
		}
		if err != nil {
			r.Close()
			return nil, err
		}
	}
	go r.watch(len(fds))
	return r, nil
}

// watch passes on the kernel's wake-ups until the reader is closed.
func (r *Reader) watch(rings int) {
	conn, err := r.poll.SyscallConn()
	if err != nil {
		return
	}
	events := make([]unix.EpollEvent, rings)
	_ = conn.Read(func(epoll uintptr) (done bool) {
		_, _ = unix.EpollWait(int(epoll), events, 0) // only to rearm the edges
		select {
		case r.woken <- struct{}{}:
		default:
		}
		return false
	})
}

// Woken receives when a ring is filling up.
func (r *Reader) Woken() <-chan struct{} { return r.woken }

// Read delivers the records whose turn has come, until deliver returns false.
// A record is valid only during that call. Read returns how long the caller may
// wait for Woken before it reads again.
func (r *Reader) Read(deliver func(Record) bool) time.Duration {
	delivered := r.pass(r.clock.Now(), deliver)
	for _, ring := range r.rings {
		// A ring that is already past the programs' threshold gets no wake-up.
		if ring.used() > ring.mask/8 {
			if delivered > 0 {
				return 0
			}
			return time.Millisecond
		}
	}
	return Tick
}

// ReadRest delivers all that is left, once no program writes any more.
func (r *Reader) ReadRest(deliver func(Record)) {
	const endOfTime = 1<<63 - 1
	r.pass(endOfTime, func(record Record) bool {
		deliver(record)
		return true
	})
}

// Close unmaps the rings.
func (r *Reader) Close() {
	_ = r.poll.Close()
	for _, ring := range r.rings {
		ring.unmap()
	}
}
