package tracee

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/runtime/linux/kernel"
)

// A command whose system calls may be overridden runs under a seccomp filter that passes those calls
// to a supervisor. The supervisor answers with the verdict that a probe has left in a BPF map. A filter
// cannot be removed, and its calls would all fail without a listener. So the supervisor is a process of
// its own, which outlives gtr if the command does, and ends with the filter's last user.

const supervisorFlag = "--as-supervisor"

// The descriptors that the supervisor inherits.
const (
	listenerFD = 3 + iota
	verdictsFD
)

// Supervise makes the kernel ask a supervisor before the command, or any descendant, makes one of these
// system calls. verdicts is the descriptor of the map that has the answers. It must come before Release.
func (c *Command) Supervise(calls []int, verdicts int) error {
	order := binary.NativeEndian.AppendUint16([]byte{installFilter}, uint16(len(calls)))
	for _, number := range calls {
		order = binary.NativeEndian.AppendUint32(order, uint32(number))
	}
	var next [4]byte
	c.Thread()
	_, err := c.socket.Write(order)
	if err == nil {
		_, err = io.ReadFull(c.socket, next[:])
	}
	var listener int
	if err == nil {
		listener, err = c.takeDescriptor(int(binary.NativeEndian.Uint32(next[:])))
	}
	if err == nil {
		defer func() { _ = unix.Close(listener) }()
		err = startSupervisor(listener, verdicts)
	}
	if err != nil {
		return fmt.Errorf("cannot put %s under a seccomp filter: %w", c.Name, err)
	}
	return nil
}

// takeDescriptor waits until the launcher has a descriptor, and copies it. The launcher cannot send it,
// because any of its system calls may already wait for the supervisor.
func (c *Command) takeDescriptor(number int) (int, error) {
	process, err := unix.PidfdOpen(c.PID(), 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(process) }()
	for {
		if fd, err := unix.PidfdGetfd(process, number, 0); !errors.Is(err, unix.EBADF) && !errors.Is(err, unix.ESRCH) {
			return fd, err
		}
		select {
		case <-c.done:
			return 0, errors.New("the kernel refused it; that needs CAP_SYS_ADMIN, and no other supervisor")
		case <-time.After(100 * time.Microsecond):
		}
	}
}

func startSupervisor(listener, verdicts int) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer func() { _ = null.Close() }()
	pid, err := syscall.ForkExec(ownExecutable(), []string{os.Args[0], supervisorFlag}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(listener), uintptr(verdicts)},
		Sys: &syscall.SysProcAttr{Setsid: true}, // Ctrl-C must not reach it.
	})
	if err == nil {
		go func() { _, _ = unix.Wait4(pid, nil, 0, nil) }()
	}
	return err
}

// filterCalls is the launcher's side of Supervise. The filter is for the calling thread, which will exec.
func filterCalls(socket *os.File) error {
	var count uint16
	err := binary.Read(socket, binary.NativeEndian, &count)
	calls := make([]uint32, count)
	if err = cmp.Or(err, binary.Read(socket, binary.NativeEndian, calls)); err != nil {
		return err
	}
	program := filterFor(calls)
	// The listener gets the lowest free descriptor.
	next, err := unix.Dup(int(socket.Fd()))
	if err = cmp.Or(err, unix.Close(next), binary.Write(socket, binary.NativeEndian, uint32(next))); err != nil {
		return err
	}
	// The last flag keeps a signal from interrupting a call whose verdict has been taken. The one
	// before it leaves out the defence against speculation, which would slow the command down.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return errno
	}
	return nil
}

func filterFor(calls []uint32) []unix.SockFilter {
	const numberOffset, archOffset = 0, 4
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	const ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	program := []unix.SockFilter{load(archOffset), {Code: ifEqual, K: arch, Jt: 1}, answer(unix.SECCOMP_RET_ALLOW), load(numberOffset)}
	for _, number := range calls {
		program = append(program, unix.SockFilter{Code: ifEqual, K: number, Jf: 1}, answer(unix.SECCOMP_RET_USER_NOTIF))
	}
	return append(program, answer(unix.SECCOMP_RET_ALLOW))
}

// A notification is the kernel's struct seccomp_notif, and a response its struct seccomp_notif_resp.
type (
	notification struct {
		id            uint64
		thread, flags uint32
		_             [64]byte
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// supervise answers the filter's notifications until no process has the filter.
func supervise() error {
	// Whoever ends all processes of gtr's name would otherwise break the command.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	handle, err := ebpf.NewMapFromFD(verdictsFD)
	if err != nil {
		return err
	}
	verdicts := kernel.Map{Map: handle}
	for {
		// A signal that comes while the kernel waits for the filter's lock shows as POLLERR, not as EINTR.
		waiting := []unix.PollFd{{Fd: listenerFD, Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, -1); err != nil || waiting[0].Revents == unix.POLLERR {
			continue
		} else if waiting[0].Revents&unix.POLLIN == 0 {
			return nil
		}
		// Either request fails if a signal has taken the thread out of its call.
		var call notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listenerFD, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			continue
		}
		var verdict [2]int64
		answer := response{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if verdicts.LookupAndDelete(uint64(call.thread), &verdict) == nil && verdict[0] != 0 {
			answer.errno, answer.flags = int32(verdict[0]), 0
		}
		// The kernel does not restart this request, and without an answer the thread would wait for ever.
		for errno := unix.EINTR; errno == unix.EINTR; {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, listenerFD, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		}
	}
}
