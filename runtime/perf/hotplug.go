package perf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Hotplug tells perf events of CPUs that come and go. The kernel refuses an
// event for a CPU that is offline, and ends a CPU's events for good when it goes
// offline, so they must be opened anew. The zero Hotplug starts to listen when it
// gets its first follower.
type Hotplug struct {
	// Log is told of the events that are opened late, on another goroutine.
	Log Log

	mu        sync.Mutex
	followers []follower
	online    []int
	listener  *cpuListener
	done      chan struct{}
}

// A follower is called on the Hotplug's goroutine.
type follower interface{ cpuChanged(cpu int, online bool) }

// follow does nothing on a nil Hotplug.
func (h *Hotplug) follow(f follower) error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener == nil {
		listener, err := newCPUListener()
		if err != nil {
			return fmt.Errorf("watching for CPUs that come online: %w", err)
		}
		h.listener, h.online, h.done = listener, OnlineCPUs(), make(chan struct{})
		go h.run()
	}
	h.followers = append(h.followers, f)
	return nil
}

// forget returns once f is no longer called.
func (h *Hotplug) forget(f follower) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.followers = slices.DeleteFunc(h.followers, func(other follower) bool { return other == f })
	}
}

func (h *Hotplug) run() {
	defer close(h.done)
	for h.listener.wait() {
		if missed := h.listener.read(h.change); missed {
			// Any CPU may have gone and come back.
			for _, cpu := range slices.Clone(h.online) {
				h.change(cpu, false)
			}
		} else if h.listener.uevents >= 0 {
			continue
		}
		now := OnlineCPUs()
		for _, cpu := range slices.Concat(h.online, now) {
			h.change(cpu, slices.Contains(now, cpu))
		}
	}
}

func (h *Hotplug) change(cpu int, online bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch i := slices.Index(h.online, cpu); {
	case online == (i >= 0):
		return
	case online:
		h.online = append(h.online, cpu)
	default:
		h.online = slices.Delete(h.online, i, i+1)
	}
	for _, f := range h.followers {
		f.cpuChanged(cpu, online)
	}
}

// Close stops listening. It must come after the last event has been opened.
func (h *Hotplug) Close() {
	if h.listener != nil {
		_, _ = unix.Write(h.listener.stopper, binary.NativeEndian.AppendUint64(nil, 1))
		<-h.done
		h.listener.close()
		h.listener = nil
	}
}

// A cpuListener hears the kernel's uevents. A suspend takes CPUs offline without
// any, so it also has a timer that the kernel cancels when the machine resumes.
type cpuListener struct {
	uevents          int // -1 where gtr may not have netlink sockets
	resumes, stopper int
	slept            time.Duration
}

func newCPUListener() (*cpuListener, error) {
	stopper, err1 := unix.Eventfd(0, unix.EFD_CLOEXEC)
	resumes, err2 := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	l := &cpuListener{uevents: openUevents(), resumes: resumes, stopper: stopper, slept: timeSuspended()}
	never := &unix.ItimerSpec{Value: unix.NsecToTimespec(math.MaxInt64)}
	if err := errors.Join(err1, err2); err != nil {
		l.close()
		return nil, err
	}
	_ = unix.TimerfdSettime(resumes, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, never, nil) // fails only if the clock was set just now
	return l, nil
}

func openUevents() int {
	const fromKernel = 1
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return -1
	}
	// A host of containers has bursts of other uevents, which would overflow the socket.
	// Those that are wanted start with "online@" or "offline@".
	startsWith := func(text string, skipIfSo, skipIfNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, Jt: skipIfSo, Jf: skipIfNot, K: binary.BigEndian.Uint32([]byte(text))}
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, startsWith("onli", 1, 0), startsWith("offl", 0, 1),
		{Code: unix.BPF_RET | unix.BPF_K, K: math.MaxInt32}, {Code: unix.BPF_RET | unix.BPF_K},
	}
	_ = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	if unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: fromKernel}) != nil {
		_ = unix.Close(fd)
		return -1
	}
	return fd
}

// timeSuspended errs low, by the time between its two looks at the clocks.
func timeSuspended() time.Duration {
	var boot, awake unix.Timespec
	_, _ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot), unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake)
	return max(time.Duration(boot.Nano()-awake.Nano()), 0)
}

// wait returns true when there may be news, and false once it is told to stop.
func (l *cpuListener) wait() bool {
	milliseconds := -1
	if l.uevents < 0 {
		milliseconds = 100
	}
	ready := []unix.PollFd{{Fd: int32(l.stopper), Events: unix.POLLIN}, {Fd: int32(l.resumes), Events: unix.POLLIN}, {Fd: int32(l.uevents), Events: unix.POLLIN}}
	_, err := unix.Poll(ready, milliseconds)
	return (err == nil || errors.Is(err, unix.EINTR)) && ready[0].Revents == 0
}

// read passes on the uevents of CPUs, and reports whether there may have been other changes.
func (l *cpuListener) read(change func(cpu int, online bool)) (missed bool) {
	const shortestSuspend = 10 * time.Millisecond
	var buffer [256]byte
	if _, err := unix.Read(l.resumes, buffer[:]); errors.Is(err, unix.ECANCELED) {
		slept := timeSuspended()
		missed, l.slept = slept > l.slept+shortestSuspend, slept
	}
	for {
		n, err := unix.Read(l.uevents, buffer[:])
		if errors.Is(err, unix.ENOBUFS) {
			missed = true
			continue
		} else if err != nil {
			return missed
		}
		summary, _, _ := bytes.Cut(buffer[:n], []byte{0})
		action, digits, _ := bytes.Cut(summary, []byte("@/devices/system/cpu/cpu"))
		if cpu, err := strconv.Atoi(string(digits)); err == nil && (string(action) == "online" || string(action) == "offline") {
			change(cpu, string(action) == "online")
		}
	}
}

func (l *cpuListener) close() {
	for _, fd := range []int{l.uevents, l.resumes, l.stopper} {
		_ = unix.Close(fd)
	}
}

// OnlineCPUs returns the CPUs that are running, whatever gtr's own affinity.
func OnlineCPUs() []int { return listedCPUs("online") }

func listedCPUs(list string) []int {
	return parseRanges(Devices{os.DirFS("/sys/devices/system/cpu")}.read(list))
}

// Gaps are the times that events missed the first moments of a CPU that came
// online, or that a timer had to leave a CPU that went offline.
type Gaps struct {
	Count int64
	// Failure is why the events could not be opened anew, if that ever happened.
	Failure error
}

func (g *Gaps) add(failure error) {
	if g.Count++; g.Failure == nil {
		g.Failure = failure
	}
}
