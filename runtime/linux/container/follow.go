package container

import (
	"encoding/binary"
	"errors"
	"os"
	"path"
	"runtime"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/perf"
)

// A Table is the map that has the role object.Cgroups.
type Table interface {
	Put(key, value []byte) error
	Delete(key []byte) error
}

// A follower reads the kernel's reports of cgroups, and keeps the kernel's table of them up to date.
type follower struct {
	table   Table
	ring    *ebpf.Map
	reports *ringbuf.Reader
	waiter  *perf.Waiter
	running sync.WaitGroup
	// unstored counts the entries that the table has refused.
	unstored int64
}

// Follow fills the table, and from then on adds each cgroup that is reported in the ring. The programs that write
// the reports must be attached already, so that no cgroup falls between the two. It takes ownership of ring.
func (d *Directory) Follow(table Table, ring *ebpf.Map) (err error) {
	f := &follower{table: table, ring: ring}
	if f.reports, err = ringbuf.NewReader(ring); err != nil {
		return errors.Join(err, ring.Close())
	}
	f.reports.SetDeadline(time.Now()) // The waiter does the waiting.
	if f.waiter, err = perf.NewWaiter(); err != nil {
		return errors.Join(err, f.reports.Close(), ring.Close())
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.follower = f
	for _, e := range d.entries {
		f.store(e)
	}
	d.scan()
	f.running.Go(func() {
		// A container is on its way to its first instruction while this thread finds its name. The thread ends
		// with the goroutine, so nothing else gets its priority. Without CAP_SYS_NICE it keeps the usual one.
		const highestPriority = -20
		runtime.LockOSThread()
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), highestPriority)
		for f.waiter.Wait() {
			d.mutex.Lock()
			d.catchUp()
			d.mutex.Unlock()
		}
	})
	return f.waiter.Listen(ring.FD())
}

// Unfollow undoes Follow, if that has been called.
func (d *Directory) Unfollow() {
	f := d.follower
	if f == nil {
		return
	}
	f.waiter.Stop()
	f.running.Wait()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.follower = nil
	f.waiter.Close()
	_, _ = f.reports.Close(), f.ring.Close() // They have only been read.
}

// catchUp handles the reports that have arrived. The caller holds the mutex.
func (d *Directory) catchUp() {
	if d.follower == nil {
		return
	}
	reports := d.follower.reports
	mayHaveOverflowed := reports.AvailableBytes() > reports.BufferSize()/2
	for record := new(ringbuf.Record); ; {
		if err := reports.ReadInto(record); errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, os.ErrClosed) {
			break
		} else if err == nil {
			d.handle(record.RawSample)
		}
	}
	if mayHaveOverflowed {
		d.scan()
	}
}

func (d *Directory) handle(report []byte) {
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(report[offset:]) }
	switch id := word(object.CgroupReportID); word(object.CgroupReportKind) {
	case object.CgroupMade:
		if parent := d.entries[word(object.CgroupReportParent)]; parent != nil && parent.Path != "" {
			name := path.Join(parent.Path, unix.ByteSliceToString(report[object.CgroupReportName:]))
			state := d.host.newState()
			state.isLive, state.creator = true, int(word(object.CgroupReportPID))
			d.add(id, name, parent, state)
		}
	case object.CgroupRemoved:
		d.remove(id)
	case object.CgroupStarted:
		// The runtime has written all its state by now.
		if e := d.entries[id]; e != nil && !e.settled {
			d.scan()
		}
		if e := d.entries[id]; e != nil && e.selected {
			d.late++
		}
	}
}

func (f *follower) store(e *entry) {
	if f == nil || e.removed {
		return
	}
	value := make([]byte, object.CgroupEntrySize)
	set := func(offset int, word uint64) { binary.LittleEndian.PutUint64(value[offset:], word) }
	if set(object.CgroupContainer, e.id); e.settled {
		set(object.CgroupContainer, e.Container.Cgroup)
		set(object.CgroupSettled, 1)
	}
	if e.selected || e.passesOn {
		set(object.CgroupScope, object.Selected)
	}
	if f.table.Put(binary.LittleEndian.AppendUint64(nil, e.id), value) != nil && e.selected {
		f.unstored++
	}
	if name := path.Base(e.Path); e.outermost && idIn(name) != "" {
		_ = f.table.Put(binary.LittleEndian.AppendUint64(nil, object.CgroupNameKey(name)), value) // The host can still select it.
	}
}

func (f *follower) forget(key uint64) {
	if f != nil {
		_ = f.table.Delete(binary.LittleEndian.AppendUint64(nil, key)) // An entry that stays does no harm.
	}
}

// AddLosses reports the containers that were in the scope, or may have been, and were not traced throughout.
func (d *Directory) AddLosses(losses *loss.List) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.catchUp(); d.follower == nil {
		return
	}
	add := func(count int64, what, remedy string) {
		losses.Add(object.Counter{Cause: object.Skipped, What: what, Remedy: remedy}, count)
	}
	add(d.late, "that many programs began in a container before gtr had read its name, and their first moments were not traced",
		"trace the whole system with --by-container, which needs no name in advance")
	add(d.nameless, "that many containers were left out, because gtr could not read their names",
		"that needs root, and a container that outlasts any stop of gtr; --container also takes the id, and --by-container needs no name in advance")
	add(d.follower.unstored, "that many cgroups were left out, because the kernel's table of them was full", "")
}
