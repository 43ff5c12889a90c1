// Package mapwatch finds out which files the processes in scope have mapped as code. It lists
// the running processes, whose mappings are in /proc, and it reads the kernel's reports of new
// mappings from a perf event.
//
// It may import perf, tracee, runtime/binary and the compiler.
package mapwatch

import (
	"encoding/binary"
	"errors"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// A Watcher sleeps until a process in scope maps code. Listen adds other reasons to wake it.
type Watcher struct {
	*perf.Waiter

	events *perf.Set // nil until Follow has opened them

	mu    sync.Mutex
	rings []perf.Ring
}

// New returns a Watcher that follows nothing yet.
func New() (*Watcher, error) {
	waiter, err := perf.NewWaiter()
	if err != nil {
		return nil, err
	}
	return &Watcher{Waiter: waiter}, nil
}

// Close releases the Watcher. It must not be called during a Wait or a Read.
func (w *Watcher) Close() {
	if w.events != nil {
		w.events.Close()
	}
	w.Waiter.Close()
}

// maxEvents bounds the perf events, of which a thread needs one for each CPU.
const maxEvents = 2048

// Follow asks the kernel to report the code that the target's processes map from now on. If
// the target has more threads than maxEvents allows for, the rest are left out.
func (w *Watcher) Follow(target tracee.Target, cpus int, options perf.Options) error {
	scope := perf.Scope{OneProcess: target.Scope == object.OneProcess}
	switch target.Scope {
	case object.WholeSystem:
	case object.Cgroup:
		scope.Cgroup = target.Cgroup.FD()
	default:
		threads := threadsOf(target)
		scope.Threads = func() []int { return threads[:min(len(threads), max(maxEvents/cpus, 1))] }
	}
	options.Disabled = true
	events, err := perf.Open(perf.Mappings(), scope, options)
	if target.Scope == object.Cgroup && errors.Is(err, unix.ENOENT) {
		return errors.New("the cgroup has no perf_event controller")
	} else if err != nil {
		return err
	}
	w.events = events
	return events.Start(func(e *perf.Event) error {
		if e.Ring.Data == nil {
			return nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.rings = append(w.rings, e.Ring)
		return w.Listen(e.FD())
	})
}

// Reports are what the kernel has reported since the last Read.
type Reports struct {
	Mapped []Mapping
	Forked []int // new processes, which start with their parents' mappings
	Lost   bool  // a ring was full
}

// A Mapping is new code in one process.
type Mapping struct {
	PID int
	locate.Mapping
}

// Read takes the reports that have arrived.
func (w *Watcher) Read() (n Reports) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ring := range w.rings {
		n.parse(ring.Take())
	}
	return n
}

func (n *Reports) parse(records []byte) {
	const sizeAt, pidAt = 6, 8
	const parentAt = 12                                                                 // in a PERF_RECORD_FORK
	const startAt, lengthAt, majorAt, minorAt, inodeAt, pathAt = 16, 24, 40, 44, 48, 72 // in a PERF_RECORD_MMAP2
	order := binary.NativeEndian
	for len(records) > 0 {
		record := records[:order.Uint16(records[sizeAt:])]
		records = records[len(record):]
		switch pid := order.Uint32(record[pidAt:]); order.Uint32(record) {
		case unix.PERF_RECORD_LOST:
			n.Lost = true
		case unix.PERF_RECORD_FORK:
			if pid != order.Uint32(record[parentAt:]) {
				n.Forked = append(n.Forked, int(pid))
			}
		case unix.PERF_RECORD_MMAP2:
			m := locate.Mapping{Start: order.Uint64(record[startAt:])}
			m.End = m.Start + order.Uint64(record[lengthAt:])
			m.ID = locate.ID{Device: unix.Mkdev(order.Uint32(record[majorAt:]), order.Uint32(record[minorAt:])), Inode: order.Uint64(record[inodeAt:])}
			if m.Path, m.Deleted = strings.CutSuffix(unix.ByteSliceToString(record[pathAt:]), locate.DeletedMark); m.ID.Inode != 0 {
				n.Mapped = append(n.Mapped, Mapping{int(pid), m})
			}
		}
	}
}
