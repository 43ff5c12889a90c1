package perf

import (
	"encoding/binary"
	"errors"
	"math"

	"golang.org/x/sys/unix"
)

// A cpuListener sleeps until a CPU may have gone offline or come online, which the kernel
// announces by a uevent. A system suspend takes CPUs offline without one. But it also freezes
// all tasks, and that interrupts the sleep.
type cpuListener struct {
	*Waiter
	uevents int // a netlink socket, or -1 if gtr may not have one and must poll
}

func newCPUListener() (*cpuListener, error) {
	waiter, err := NewWaiter()
	if err != nil {
		return nil, err
	}
	l := &cpuListener{waiter, openUevents()}
	if l.uevents >= 0 {
		err = waiter.Listen(l.uevents)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func openUevents() int {
	const fromKernel = 1
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return -1
	}
	// A machine that runs containers has bursts of other uevents. A socket filter passes only
	// those that start with "online@" or "offline@".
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

// wait returns true when the CPUs may have changed, and false after Stop.
func (l *cpuListener) wait() bool {
	if l.uevents < 0 {
		const milliseconds = 500
		return l.waitFor(milliseconds)
	}
	running := l.Wait()
	for {
		if _, err := unix.Read(l.uevents, make([]byte, 1)); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return running
		}
	}
}

func (l *cpuListener) close() {
	l.Close()
	_ = unix.Close(l.uevents)
}
