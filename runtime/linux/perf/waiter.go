package perf

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// A Waiter sleeps until one of some descriptors has news, or until it is stopped.
type Waiter struct{ epoll, stopper int }

// NewWaiter returns one that listens to nothing yet.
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

// Listen asks for edges, since the event of a thread that has ended is ready for ever.
func (w *Waiter) Listen(fd int) error {
	return unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)})
}

// Wait returns true when there may be news, and false after Stop.
func (w *Waiter) Wait() bool { return w.waitFor(-1) }

func (w *Waiter) waitFor(milliseconds int) bool {
	var ready [16]unix.EpollEvent
	n, err := unix.EpollWait(w.epoll, ready[:], milliseconds)
	if err != nil {
		return errors.Is(err, unix.EINTR)
	}
	return !slices.ContainsFunc(ready[:n], func(e unix.EpollEvent) bool { return int(e.Fd) == w.stopper })
}

// Stop may be called from any goroutine.
func (w *Waiter) Stop() { _, _ = unix.Write(w.stopper, binary.NativeEndian.AppendUint64(nil, 1)) }

// Close must not come during a Wait.
func (w *Waiter) Close() { _, _ = unix.Close(w.epoll), unix.Close(w.stopper) }
