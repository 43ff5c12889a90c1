package workload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The steps in this file make the kernel look older, or short of resources, to the program in their brackets. They
// intercept its bpf system calls with a seccomp filter, and fail some of them. The workload exits with the
// program's status.

// A bpfCall is an intercepted bpf system call that is waiting for its answer.
type bpfCall struct {
	command    uint64
	attributes int64 // the address of its bpf_attr
	memory     *os.File
}

func (c bpfCall) word(offset int64) uint64 {
	var word [8]byte
	_, _ = c.memory.ReadAt(word[:], offset) // If the address is bad, the kernel will refuse the call anyway.
	return binary.LittleEndian.Uint64(word[:])
}

// exhausted returns an answer that fails the nth call with one of the commands, and all such calls after it.
func exhausted(n int64, errno unix.Errno, commands ...uint64) func(bpfCall) unix.Errno {
	return func(call bpfCall) unix.Errno {
		if slices.Contains(commands, call.command) {
			if n--; n <= 0 {
				return errno
			}
		}
		return 0
	}
}

// older returns an answer that imitates a kernel with helpers and map types only up to the given numbers. To get
// the verifier's real error for a later helper, it changes that helper's number in the program to one that no
// kernel has.
func older(lastHelper, lastMapType uint64) func(bpfCall) unix.Errno {
	const callHelper, unknown = 0x85, 1000
	return func(call bpfCall) unix.Errno {
		first := call.word(call.attributes)
		switch {
		case lastHelper == 0:
			return unix.ENOSYS
		case call.command == unix.BPF_MAP_CREATE && uint64(uint32(first)) > lastMapType:
			return unix.EINVAL
		case call.command == unix.BPF_PROG_LOAD:
			start := int64(call.word(call.attributes + 8))
			for at := start; at < start+8*int64(first>>32); at += 8 {
				if ins := call.word(at); uint32(ins) == callHelper && ins>>32 > lastHelper && ins>>32 < unknown {
					_, _ = call.memory.WriteAt(binary.LittleEndian.AppendUint32(nil, uint32(ins>>32)*unknown), at+4)
				}
			}
		}
		return 0
	}
}

// runIntercepted runs a program, and calls answer for each of its bpf system calls. If answer returns 0, the kernel
// carries out the call. Otherwise the call fails with that error.
func runIntercepted(argv []string, answer func(bpfCall) unix.Errno) error {
	runtime.LockOSThread() // The filter applies only to this thread and its children.
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_BPF, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	go func() {
		for {
			answerNext(listener, answer)
		}
	}()
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	err := child.Run()
	if exit, is := errors.AsType[*exec.ExitError](err); is {
		os.Exit(exit.ExitCode())
	}
	return err
}

// answerNext answers one intercepted call. If a signal has interrupted the call, it does nothing, since the call
// will be restarted.
func answerNext(listener uintptr, answer func(bpfCall) unix.Errno) {
	var asked struct { // struct seccomp_notif
		id     uint64
		pid, _ uint32
		_, _   uint32
		_      uint64
		args   [6]uint64
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&asked))); errno != 0 {
		return
	}
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", asked.pid), os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = memory.Close() }()
	reply := struct { // struct seccomp_notif_resp
		id, _ uint64
		errno int32
		flags uint32
	}{id: asked.id, errno: -int32(answer(bpfCall{asked.args[0], int64(asked.args[1]), memory}))}
	if reply.errno == 0 {
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
	}
}
