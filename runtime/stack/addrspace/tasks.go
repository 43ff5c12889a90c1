package addrspace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/tracee"
)

// tasks returns the ids of the processes in scope whose code is worth reading. The list may
// also have ids of their other threads.
func (c Config) tasks() []int {
	switch {
	case c.Scope == object.WholeSystem:
		return allProcesses()
	case c.Scope == object.Cgroup:
		return collect(func(mark tracee.Marker) { _ = c.Cgroup.Mark(mark) }) // the scope has reported any failure
	case c.Command != nil && !c.Command.Running():
		return nil
	}
	return c.threads()
}

// threads returns the threads of the target process or command that are in scope.
func (c Config) threads() []int {
	process := c.Process
	if c.Command != nil {
		var err error
		if process, err = tracee.Find(c.Command.PID()); err != nil {
			return nil // it has ended
		}
		defer process.Close()
	}
	return collect(func(mark tracee.Marker) {
		_ = process.Mark(c.Scope == object.ProcessTree, mark) // the scope has reported any failure
	})
}

func collect(scan func(tracee.Marker)) (ids []int) {
	scan(func(id int) bool {
		ids = append(ids, id)
		return false // one pass is enough
	})
	return ids
}

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	self, _ := os.Readlink("/proc/self")
	if self != strconv.Itoa(os.Getpid()) {
		return nil // this /proc belongs to another pid namespace
	}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && entry.Name() != self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// viewOf returns a process's view, and the pid under which /proc lists it, which may belong to
// another pid namespace. The view is nil for a thread's id, and for a process that has ended.
func viewOf(pid int) (view *locate.View, listed int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, 0
	}
	defer func() { _ = unix.Close(fd) }()
	listed = lastNumberAfter("Pid:", fmt.Sprint("/proc/self/fdinfo/", fd))
	view, _ = locate.Of(listed)
	return view, listed
}

// hasEnded reports whether a process has ended or is a zombie. It reports false if it cannot
// tell.
func hasEnded(pid int) bool {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	defer func() { _ = unix.Close(fd) }()
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// innermostPID returns the pid that a process has in its own pid namespace.
func innermostPID(listed, fallback int) int {
	return cmp.Or(lastNumberAfter("NSpid:", fmt.Sprintf("/proc/%d/status", listed)), fallback)
}

func lastNumberAfter(label, path string) int {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == label {
			n, _ := strconv.Atoi(fields[len(fields)-1])
			return n
		}
	}
	return 0
}
