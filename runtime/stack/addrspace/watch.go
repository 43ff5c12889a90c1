package addrspace

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/perf"
)

// A watcher sleeps until a process in scope maps code, or a BPF program reports a sighting.
type watcher struct {
	*perf.Waiter

	events *perf.Set // nil if the kernel has refused them

	mu    sync.Mutex
	rings []perf.Ring
}

func newWatcher(sightings int) (*watcher, error) {
	waiter, err := perf.NewWaiter()
	if err == nil {
		if err = waiter.Listen(sightings); err == nil {
			return &watcher{Waiter: waiter}, nil
		}
		waiter.Close()
	}
	return nil, fmt.Errorf("watching for new code: %w", err)
}

func (w *watcher) close() {
	if w.events != nil {
		w.events.Close()
	}
	w.Close()
}

// maxEvents bounds the perf events, of which a thread needs one for each CPU.
const maxEvents = 2048

// follow asks the kernel to report the code that processes in scope map. This only lets gtr
// read a file earlier, since BPF programs report any file that they find unknown. So failures
// are ignored, and threads beyond the limit are left out.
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
		return w.Listen(e.FD())
	})
}

// mappingReports is what the kernel has reported since the last read.
type mappingReports struct {
	mapped []processMapping
	forked []int // new processes, which start with their parents' mappings
	lost   bool  // a ring was full
}

type processMapping struct {
	pid int
	locate.Mapping
}

func (w *watcher) read() (n mappingReports) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ring := range w.rings {
		n.parse(ring.Take())
	}
	return n
}

func (n *mappingReports) parse(records []byte) {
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
			if m.Path, m.Deleted = strings.CutSuffix(unix.ByteSliceToString(record[pathAt:]), locate.DeletedMark); m.ID.Inode != 0 {
				n.mapped = append(n.mapped, processMapping{int(pid), m})
			}
		}
	}
}
