package space

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/locate"
	"gtr/runtime/perf"
)

// A watcher sleeps until a process in scope maps code, or a program sights some.
type watcher struct {
	epoll, stopper int

	events *perf.Set // nil if the kernel has refused them

	mu    sync.Mutex
	rings []perf.Ring
}

func newWatcher(sightings int) (*watcher, error) {
	epoll, err1 := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	stopper, err2 := unix.Eventfd(0, unix.EFD_CLOEXEC)
	w := &watcher{epoll: epoll, stopper: stopper}
	if err := errors.Join(err1, err2, w.listen(stopper), w.listen(sightings)); err != nil {
		w.close()
		return nil, fmt.Errorf("watching for new code: %w", err)
	}
	return w, nil
}

// listen asks for edges, since the event of a thread that has ended is ready for ever.
func (w *watcher) listen(fd int) error {
	return unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)})
}

// wait returns true when there may be news, and false after stop.
func (w *watcher) wait() bool {
	var ready [16]unix.EpollEvent
	n, err := unix.EpollWait(w.epoll, ready[:], -1)
	if err != nil {
		return errors.Is(err, unix.EINTR)
	}
	return !slices.ContainsFunc(ready[:n], func(e unix.EpollEvent) bool { return int(e.Fd) == w.stopper })
}

func (w *watcher) stop() { _, _ = unix.Write(w.stopper, binary.NativeEndian.AppendUint64(nil, 1)) }

func (w *watcher) close() {
	if w.events != nil {
		w.events.Close()
	}
	_, _ = unix.Close(w.epoll), unix.Close(w.stopper)
}

// maxEvents bounds the perf events, of which a thread needs one for each CPU.
const maxEvents = 2048

// follow asks the kernel to report the code that the scope maps. That only gains
// time, so it goes without what it cannot have: programs report what they meet.
func (w *watcher) follow(config Config, cpus int) {
	scope := perf.Scope{OneProcess: config.Scope == object.OneProcess}
	switch config.Scope {
	case object.WholeSystem:
	case object.Cgroup:
		scope.Cgroup = config.Cgroup.FD()
	default:
		threads := config.threads()
		scope.Threads = func() []int { return threads[:min(len(threads), max(maxEvents/cpus, 1))] }
	}
	events, err := perf.Open(perf.Mappings(), scope, perf.Options{Disabled: true, Hotplug: config.Hotplug, Log: config.Log})
	if err != nil {
		return
	}
	w.events = events
	_ = events.Start(func(e *perf.Event) error {
		if e.Ring.Data == nil {
			return nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.rings = append(w.rings, e.Ring)
		return w.listen(e.FD())
	})
}

// news is what the kernel has reported.
type news struct {
	mapped []processMapping
	forked []int // processes, which have their parents' mappings
	lost   bool  // a ring was full
}

type processMapping struct {
	pid int
	locate.Mapping
}

func (w *watcher) read() (n news) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ring := range w.rings {
		n.parse(ring.Take())
	}
	return n
}

// deletedMark is what the kernel puts after the path of a file that is no longer there.
const deletedMark = " (deleted)"

func (n *news) parse(records []byte) {
	const sizeAt, pidAt = 6, 8
	const parentAt = 12                                                                 // in a PERF_RECORD_FORK
	const startAt, lengthAt, majorAt, minorAt, inodeAt, pathAt = 16, 24, 40, 44, 48, 72 // in a PERF_RECORD_MMAP2
	order := binary.NativeEndian
	for len(records) > 0 {
		record := records[:order.Uint16(records[sizeAt:])]
		records = records[len(record):]
		switch pid := order.Uint32(record[pidAt:]); order.Uint32(record) {
		case unix.PERF_RECORD_LOST:
			n.lost = true
		case unix.PERF_RECORD_FORK:
			if pid != order.Uint32(record[parentAt:]) {
				n.forked = append(n.forked, int(pid))
			}
		case unix.PERF_RECORD_MMAP2:
			m := locate.Mapping{Start: order.Uint64(record[startAt:])}
			m.End = m.Start + order.Uint64(record[lengthAt:])
			m.ID = locate.ID{Device: unix.Mkdev(order.Uint32(record[majorAt:]), order.Uint32(record[minorAt:])), Inode: order.Uint64(record[inodeAt:])}
			if m.Path, m.Deleted = strings.CutSuffix(unix.ByteSliceToString(record[pathAt:]), deletedMark); m.ID.Inode != 0 {
				n.mapped = append(n.mapped, processMapping{int(pid), m})
			}
		}
	}
}
