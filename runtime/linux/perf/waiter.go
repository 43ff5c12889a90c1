package perf

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// A Waiter sleeps until one of a set of descriptors becomes readable, or until it is stopped.
type Waiter struct{ epoll, stopper int }

// NewWaiter returns a Waiter that has no descriptors yet.
func NewWaiter() (*Waiter, error) {
	epoll, err1 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	stopper, err2 := unix.Eventfd(0, unix.EFD_CLOEXEC)
	w := &Waiter{epoll, stopper}
	if err := errors.Join(err1, err2, w.Listen(stopper)); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Listen adds a descriptor. It is edge-triggered, because the perf event of a thread that has
// ended stays ready for ever.
func (w *Waiter) Listen(fd int) error {
	return unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)})
}

// Wait returns true when a descriptor may have become readable, and false after Stop.
func (w *Waiter) Wait() bool { return w.waitFor(-1) }

func (w *Waiter) waitFor(milliseconds int) bool {
	var ready [16]unix.EpollEvent
	n, err := unix.EpollWait(w.epoll, ready[:], milliseconds)
	if err != nil {
		return errors.Is(err, unix.EINTR)
	}
	return !slices.ContainsFunc(ready[:n], func(e unix.EpollEvent) bool { return int(e.Fd) == w.stopper })
}

// Stop ends the current Wait and all later ones. It may be called from any goroutine.
func (w *Waiter) Stop() { _, _ = unix.Write(w.stopper, binary.NativeEndian.AppendUint64(nil, 1)) }

// Close releases the Waiter. It must not be called during a Wait.
func (w *Waiter) Close() { _, _ = unix.Close(w.epoll), unix.Close(w.stopper) }
