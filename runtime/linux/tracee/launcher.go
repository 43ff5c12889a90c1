package tracee

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go cannot run code between fork and exec, so gtr starts itself as a launcher:
// a process whose pid is known, and which becomes the command when told to.
// They talk over a socket. The launcher sends its thread's id when it is ready,
// waits for an order, and then either closes the socket by its exec or sends the
// step that failed and its errno.

const launcherFlag = "--as-launcher"

// The orders.
const (
	justRun byte = iota
	runToBeStopped
)

// The steps that may fail.
const (
	becoming byte = iota
	executing
)

// LaunchIfAsked never returns in a process that Hold started. A program that
// uses Hold calls it first thing.
func LaunchIfAsked(args []string) {
	if len(args) < 6 || args[1] != launcherFlag {
		return
	}
	fd, err := strconv.Atoi(args[2])
	if err != nil {
		return
	}
	// Probes for one process would not outlast an exec from any thread but the first.
	if runtime.LockOSThread(); syscall.Gettid() != os.Getpid() {
		_ = syscall.Exec(ownExecutable(), args, os.Environ())
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "gtr")
	order := []byte{0}
	if _, err = socket.Write(binary.NativeEndian.AppendUint32(nil, uint32(syscall.Gettid()))); err == nil {
		_, err = socket.Read(order)
	}
	if err == nil {
		step, err := launch(order[0], args[3], args[4], args[5:])
		errno, _ := errors.AsType[syscall.Errno](err)
		_, _ = socket.Write([]byte{step, byte(errno)})
	}
	os.Exit(1)
}

// launch returns only if it fails.
func launch(order byte, ids, path string, argv []string) (step byte, err error) {
	if ids != "" {
		if err := become(ids); err != nil {
			return becoming, err
		}
	}
	if order == runToBeStopped { // only now, since a change of user undoes it
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0) // fails only for a bad signal
	}
	err = syscall.Exec(path, argv, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		// As shells do, take a file with no #! line for a shell script.
		_ = syscall.Exec("/bin/sh", append([]string{"sh", path}, argv[1:]...), os.Environ())
	}
	return executing, err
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
