package space

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/locate"
	"gtr/runtime/perf"
)

// A watcher sleeps until a process in scope maps code, or a program sights some.
type watcher struct {
	epoll, stopper int

	mu     sync.Mutex
	events []int
	rings  []mappingRing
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
	for _, ring := range w.rings {
		_ = unix.Munmap(ring)
	}
	for _, fd := range append(w.events, w.epoll, w.stopper) {
		_ = unix.Close(fd)
	}
}

// maxEvents bounds the perf events, of which a thread needs one for each CPU.
const maxEvents = 2048

// follow asks the kernel to report the code that the scope maps. That only gains
// time, so it goes without what it cannot have: programs report what they meet.
func (w *watcher) follow(config Config, cpus int) {
	attr := &unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Bits: unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitWatermark, Wakeup: 1,
	}
	subjects, flags := []int{-1}, unix.PERF_FLAG_FD_CLOEXEC
	switch config.Scope {
	case object.WholeSystem:
	case object.Cgroup:
		subjects, flags = []int{config.Cgroup.FD()}, flags|unix.PERF_FLAG_PID_CGROUP
	default:
		const inheritThread = 1 << 35
		if subjects, attr.Bits = config.threads(), attr.Bits|unix.PerfBitInherit; config.Scope == object.OneProcess {
			attr.Bits |= inheritThread
		}
	}
	for cpu := range cpus {
		owner := -1
		for _, subject := range subjects[:min(len(subjects), max(maxEvents/cpus, 1))] {
			fd, err := unix.PerfEventOpen(attr, subject, cpu, -1, flags)
			if config.Log != nil {
				config.Log(perf.Call{Attr: *attr, PID: subject, CPU: cpu, Flags: flags, FD: fd, Err: err})
			}
			if err == nil {
				owner = w.add(fd, owner)
			}
		}
	}
}

// add sends an event's records to the ring of owner, or to a new one, and returns that ring's owner.
func (w *watcher) add(event, owner int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
	if owner >= 0 {
		_ = unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_OUTPUT, owner)
		return owner
	}
	const dataPages = 8
	ring, err := unix.Mmap(event, 0, (1+dataPages)*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return -1
	}
	w.rings, _ = append(w.rings, ring), w.listen(event)
	return event
}

func (w *watcher) readMappings(visit func(pid int, m locate.Mapping)) {
	w.mu.Lock()
	rings := w.rings
	w.mu.Unlock()
	for _, ring := range rings {
		parseMappings(ring.take(), visit)
	}
}

// deletedMark is what the kernel puts after the path of a file that is no longer there.
const deletedMark = " (deleted)"

// A mappingRing is the memory of a perf ring.
type mappingRing []byte

// take empties the ring, and returns its records.
func (r mappingRing) take() []byte {
	page := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r[0]))
	data, head := r[page.Data_offset:][:page.Data_size], atomic.LoadUint64(&page.Data_head)
	records := make([]byte, head-page.Data_tail)
	copied := copy(records, data[page.Data_tail%page.Data_size:])
	copy(records[copied:], data)
	atomic.StoreUint64(&page.Data_tail, head)
	return records
}

// parseMappings visits those of the kernel's records that say that a file was mapped.
func parseMappings(records []byte, visit func(pid int, m locate.Mapping)) {
	// The offsets in a PERF_RECORD_MMAP2.
	const sizeAt, pidAt, startAt, lengthAt, inodeAt, pathAt = 6, 8, 16, 24, 48, 72
	order := binary.NativeEndian
	for len(records) > 0 {
		record := records[:order.Uint16(records[sizeAt:])]
		if records = records[len(record):]; order.Uint32(record) != unix.PERF_RECORD_MMAP2 {
			continue
		}
		m := locate.Mapping{Start: order.Uint64(record[startAt:]), Inode: order.Uint64(record[inodeAt:])}
		m.End = m.Start + order.Uint64(record[lengthAt:])
		if m.Path, m.Deleted = strings.CutSuffix(unix.ByteSliceToString(record[pathAt:]), deletedMark); m.Inode != 0 {
			visit(int(order.Uint32(record[pidAt:])), m)
		}
	}
}
