package mapwatch

import (
	"os"
	"strconv"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/tracee"
)

// Tasks returns the ids of the processes in scope. The list may also have the ids of their
// other threads.
func Tasks(target tracee.Target) []int {
	switch {
	case target.Scope == object.WholeSystem:
		return allProcesses()
	case target.Scope == object.Cgroup:
		return target.Cgroup.Threads()
	case target.Command != nil && !target.Command.Running():
		return nil
	}
	return threadsOf(target)
}

// threadsOf returns the threads in scope of the target process or command. Unlike
// Target.Threads, it also serves a command that is still held.
func threadsOf(target tracee.Target) []int {
	process := target.Process
	if target.Command != nil {
		var err error
		if process, err = tracee.Find(target.Command.PID()); err != nil {
			return nil // it has ended
		}
		defer process.Close()
	}
	return process.Threads(target.Scope == object.ProcessTree)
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

// ViewOf returns a process's view, and the pid under which /proc lists it, which may belong to
// another pid namespace. The view is nil for a thread's id, and for a process that has ended.
func ViewOf(pid int) (view *locate.View, listed int) {
	if listed = tracee.ListedPID(pid); listed == 0 {
		return nil, 0
	}
	view, _ = locate.Of(listed)
	return view, listed
}
