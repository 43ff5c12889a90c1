package tracee

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Go cannot run code between fork and exec. So gtr starts a second copy of itself as a
// launcher: a process whose pid is known, and which execs the command when it is told to.
//
// The two talk over a socket. The launcher sends its thread's id when it is ready, and waits
// for an order. If the exec succeeds, that closes the socket. Otherwise the launcher sends the
// step that failed and its errno.

const launcherFlag = "--as-launcher"

// The orders that gtr sends to the launcher.
const (
	justRun byte = iota
	runToBeStopped
	// installFilter comes before one of the others.
	installFilter
)

// The steps that may fail.
const (
	switchingUser byte = iota
	executing
)

// LaunchIfAsked acts as the launcher or the supervisor if this process was started as one, and
// then never returns. A program that uses Hold must call it before anything else.
func LaunchIfAsked(args []string) {
	if len(args) == 2 && args[1] == supervisorFlag {
		if supervise() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	if len(args) < 6 || args[1] != launcherFlag {
		return
	}
	fd, err := strconv.Atoi(args[2])
	if err != nil {
		return
	}
	// Probes for one process are tied to its first thread, which an exec from any other thread
	// replaces. So if this goroutine is on another thread, the launcher starts over.
	if runtime.LockOSThread(); syscall.Gettid() != os.Getpid() {
		_ = syscall.Exec(ownExecutable(), args, os.Environ())
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "gtr")
	order := []byte{0}
	if _, err = socket.Write(binary.NativeEndian.AppendUint32(nil, uint32(syscall.Gettid()))); err == nil {
		_, err = socket.Read(order)
	}
	if err == nil && order[0] == installFilter {
		if err = filterCalls(socket); err == nil {
			_, err = socket.Read(order)
		}
	}
	if err == nil {
		step, err := launch(order[0], args[3], args[4], args[5:])
		errno, _ := errors.AsType[syscall.Errno](err)
		_, _ = socket.Write([]byte{step, byte(errno)})
	}
	os.Exit(1)
}

// Go's runtime sends SIGURG to a thread that has run for 10 ms, as it may in an exec. The signal
// would then reach the command. So the launcher runs with this setting at the end of GODEBUG.
const noPreemption = "asyncpreemptoff=1"

// withoutPreemption returns the launcher's environment, given the command's. nil stands for gtr's own.
func withoutPreemption(environment []string) []string {
	if environment == nil {
		environment = os.Environ()
	}
	i := slices.IndexFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, "GODEBUG=") })
	if environment = slices.Clone(environment); i < 0 {
		return append(environment, "GODEBUG="+noPreemption)
	}
	environment[i] += "," + noPreemption
	return environment
}

// commandEnvironment undoes withoutPreemption in the launcher.
func commandEnvironment() (environment []string) {
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "GODEBUG=") {
			entry = strings.TrimSuffix(entry, ","+noPreemption)
		}
		environment = append(environment, entry)
	}
	if os.Getenv("GODEBUG") == noPreemption {
		return slices.DeleteFunc(environment, func(entry string) bool { return entry == "GODEBUG="+noPreemption })
	}
	return environment
}

// launch returns only if it fails.
func launch(order byte, ids, path string, argv []string) (step byte, err error) {
	if ids != "" {
		if err := switchUser(ids); err != nil {
			return switchingUser, err
		}
	}
	if order == runToBeStopped { // only now, because a change of user clears the setting
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0) // fails only for a bad signal
	}
	err = syscall.Exec(path, argv, commandEnvironment())
	if errors.Is(err, syscall.ENOEXEC) && isText(path) {
		// As shells do, take a file with no #! line for a shell script.
		_ = syscall.Exec("/bin/sh", append([]string{"sh", path}, argv[1:]...), commandEnvironment())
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
