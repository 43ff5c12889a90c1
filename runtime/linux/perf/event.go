// Package perf opens perf events, attaches BPF programs to them, and maps their rings.
//
// An Event is one descriptor, which is enough for a tracepoint, a kprobe or a timer. A Set
// opens the event that a Spec describes for every thread or CPU in a Scope, and a Hotplug
// keeps it open as CPUs go offline and come back. Devices turns the event names of the perf
// tool into Specs.
//
// It may import kernel, diag and the runtime's internal helpers.
package perf

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// An Event is an open perf event. It starts disabled. A tracepoint or kprobe need never be
// enabled: its BPF program runs on every CPU regardless, and costs less while the event is
// disabled.
type Event struct {
	Opened Call
	Ring   Ring // empty if the event has none

	program *ebpf.Program // as given to Attach
	cookie  uint64
	hotplug *Hotplug // nil except for a timer that is kept running

	mu      sync.Mutex // held while a timer moves to another CPU
	fd, cpu int
	link    link.Link
	gaps    Gaps
}

// OpenTracepoint opens the tracepoint with an ID from its format file.
func OpenTracepoint(id uint64) (*Event, error) {
	return open(&unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: id})
}

// open opens an event for all tasks, on the first CPU that is online.
func open(attr *unix.PerfEventAttr) (*Event, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	attr.Size = uint32(unsafe.Sizeof(*attr))
	attr.Bits |= unix.PerfBitDisabled
	for cpu := 0; ; cpu++ {
		event, err := Log(nil).open(*attr, -1, cpu, 0)
		if !errors.Is(err, unix.ENODEV) || cpu+1 == cpus {
			return event, err
		}
	}
}

// FD returns the event's descriptor.
func (e *Event) FD() int { return e.fd }

// A Kprobe names an instruction of the kernel, or the return of a function.
type Kprobe struct {
	Address uint64 // of the function; if 0, Symbol names it
	Symbol  string // [MODULE:]FUNC
	Offset  uint64
	Return  bool
}

// A KprobePMU creates kprobes that belong to their perf event. They vanish when it is closed,
// unlike those made through tracefs.
type KprobePMU struct {
	kind      uint32
	returnBit uint64
}

// FindKprobePMU fails with fs.ErrNotExist if the kernel has no kprobe events.
func FindKprobePMU() (KprobePMU, error) {
	const dir = "/sys/bus/event_source/devices/kprobe/"
	kind, err := readNumber(dir+"type", "")
	if err != nil {
		return KprobePMU{}, err
	}
	bit, err := readNumber(dir+"format/retprobe", "config:")
	return KprobePMU{uint32(kind), bit}, err
}

// Open sets a kprobe.
func (pmu KprobePMU) Open(probe Kprobe) (*Event, error) {
	attr := &unix.PerfEventAttr{Type: pmu.kind, Ext2: probe.Address + probe.Offset}
	if probe.Return {
		attr.Config = 1 << pmu.returnBit
	}
	if probe.Address == 0 {
		name, err := unix.BytePtrFromString(probe.Symbol)
		if err != nil {
			return nil, err
		}
		var pin runtime.Pinner
		pin.Pin(name)
		defer pin.Unpin()
		attr.Ext1 = uint64(uintptr(unsafe.Pointer(name)))
	}
	return open(attr)
}

func readNumber(path, prefix string) (uint64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(string(text)), prefix), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// Attach makes the event run a program, to which bpf_get_attach_cookie returns cookie. It
// makes the system call itself, because the ebpf library attaches only to events that it has
// opened.
func (e *Event) Attach(prog *ebpf.Program, cookie uint64) error {
	attr := struct {
		prog, target, attachType, flags uint32
		cookie                          uint64
	}{prog: uint32(prog.FD()), target: uint32(e.fd), attachType: unix.BPF_PERF_EVENT, cookie: cookie}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	runtime.KeepAlive(prog)
	if errno != 0 {
		return os.NewSyscallError("linking the program to a perf event", errno)
	}
	var err error
	e.program, e.cookie = prog, cookie
	e.link, err = link.NewFromFD(int(fd))
	return err
}

// Info describes the link that Attach made.
func (e *Event) Info() (*link.Info, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.link.Info()
}

// Enable starts the event.
func (e *Event) Enable() error {
	return os.NewSyscallError("enabling a perf event", unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_ENABLE, 0))
}

func (e *Event) disable() {
	_ = unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_DISABLE, 0) // fails only on a bad descriptor
}

// Close detaches the program and closes the event.
func (e *Event) Close() error {
	e.hotplug.unsubscribe(e)
	var err error
	if e.link != nil {
		err = e.link.Close()
	}
	if e.Ring.memory != nil {
		err, e.Ring = errors.Join(err, unix.Munmap(e.Ring.memory)), Ring{}
	}
	fd := e.fd
	e.fd, e.link = -1, nil
	return errors.Join(err, unix.Close(fd))
}
