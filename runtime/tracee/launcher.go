package tracee

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
)

// Go cannot run code between fork and exec, so gtr starts itself as a launcher:
// a process whose pid is known, and which becomes the command when told to.
// They talk over a socket. The launcher sends its thread's id when it is ready,
// waits for a byte, and then either closes the socket by its exec or sends the errno.

const launcherFlag = "--as-launcher"

// LaunchIfAsked never returns in a process that Hold started. A program that
// uses Hold calls it first thing.
func LaunchIfAsked(args []string) {
	if len(args) < 5 || args[1] != launcherFlag {
		return
	}
	fd, err := strconv.Atoi(args[2])
	if err != nil {
		return
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "gtr")
	message := []byte{0}
	runtime.LockOSThread()
	if _, err = socket.Write(binary.NativeEndian.AppendUint32(nil, uint32(syscall.Gettid()))); err == nil {
		_, err = socket.Read(message)
	}
	if err == nil {
		message[0] = byte(execute(args[3], args[4:]))
		_, _ = socket.Write(message)
	}
	os.Exit(1)
}

// execute returns only if it fails.
func execute(path string, argv []string) syscall.Errno {
	err := syscall.Exec(path, argv, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		// As shells do, take a file with no #! line for a shell script.
		_ = syscall.Exec("/bin/sh", append([]string{"sh", path}, argv[1:]...), os.Environ())
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}

func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 80)
	n, _ := file.Read(start)
	return !slices.Contains(start[:n], 0)
}
