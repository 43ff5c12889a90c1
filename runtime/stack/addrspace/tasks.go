package addrspace

import (
	"os"
	"strconv"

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
		return c.Cgroup.Threads()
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
	return process.Threads(c.Scope == object.ProcessTree)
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
	if listed = tracee.ListedPID(pid); listed == 0 {
		return nil, 0
	}
	view, _ = locate.Of(listed)
	return view, listed
}
