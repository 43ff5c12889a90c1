package tracee

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// A Process is a process that gtr did not start. It is held by a pidfd, so that a later
// process with the same pid is never mistaken for it.
type Process struct {
	pid   int
	fd    int
	pidfd *os.File
	done  chan struct{}
}

// Find opens the process with a pid of gtr's own pid namespace.
func Find(pid int) (*Process, error) {
	if pid == os.Getpid() {
		return nil, fmt.Errorf("process %d is gtr itself", pid)
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, cannotFind(pid, err)
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller takes it; this fails only for a bad descriptor
	p := &Process{pid: pid, fd: fd, pidfd: os.NewFile(uintptr(fd), "pidfd"), done: make(chan struct{})}
	if hasEnded(uintptr(fd)) {
		p.Close()
		return nil, fmt.Errorf("process %d has already ended", pid)
	}
	go p.watch()
	return p, nil
}

func cannotFind(pid int, err error) error {
	switch {
	case !Exists(pid):
		return fmt.Errorf("there is no process %d", pid)
	case errors.Is(err, unix.ENOSYS):
		return kernel.TooOld("pidfd_open")
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
		remedy := "give its process's id"
		if proc := openProcfs(); proc.depth == 0 {
			if ids := proc.numbersAfter("Tgid:", fmt.Sprintf("/proc/%d/status", pid)); len(ids) > 0 {
				remedy = fmt.Sprintf("use -p %d, and in a probe test tid() == %d", ids[0], pid)
			}
		}
		return &diag.MachineError{Problem: fmt.Sprintf("%d is a thread, not a process", pid), Remedy: remedy}
	}
	return fmt.Errorf("cannot open process %d: %w", pid, err)
}

// Exists reports whether gtr's pid namespace has a thread with this id.
func Exists(tid int) bool { return tid > 0 && !errors.Is(unix.Kill(tid, 0), unix.ESRCH) }

// HasEnded reports whether a process has ended or is a zombie. It reports false if it cannot tell.
func HasEnded(pid int) bool {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	defer func() { _ = unix.Close(fd) }()
	return hasEnded(uintptr(fd))
}

func hasEnded(pidfd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func (p *Process) watch() {
	if conn, err := p.pidfd.SyscallConn(); err == nil && conn.Read(hasEnded) == nil {
		close(p.done)
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// LivePID returns the pid, or 0 once the process has ended and the pid may belong to another.
func (p *Process) LivePID() int {
	if hasEnded(uintptr(p.fd)) {
		return 0
	}
	return p.pid
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Close releases the pidfd.
func (p *Process) Close() { _ = p.pidfd.Close() }

// Listed returns the pid under which /proc lists the process, or 0 if it does not. That
// differs from PID if /proc belongs to another pid namespace than gtr.
func (p *Process) Listed() int { return new(procfs).listed(p.fd) }

// HidesFiles reports whether gtr lacks the permission to see the process's files.
func (p *Process) HidesFiles() bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/root", p.Listed()))
	return errors.Is(err, os.ErrPermission)
}

// HasHadChildren reports whether the process has a descendant other than gtr, or has ever
// waited for a child.
func (p *Process) HasHadChildren() bool {
	const childFaults = 8 // cminflt, the page faults of children that were waited for; every process has some
	proc := openProcfs()
	listed := proc.listed(p.fd)
	fields := proc.stat(listed)
	return len(fields) > childFaults && fields[childFaults] != "0" || len(proc.descendants(listed, false)) > 0
}

// Others returns all processes except this one and gtr, by their pids in /proc.
func (p *Process) Others() []int {
	proc, listed := openProcfs(), p.Listed()
	return slices.DeleteFunc(proc.numberedEntries("/proc"), func(pid int) bool { return pid == proc.self || pid == listed })
}

// LacksLeader reports whether the process's first thread has ended while others are still
// running. It is safe for concurrent use.
func (p *Process) LacksLeader() bool {
	tasks := fmt.Sprintf("/proc/%d/task", p.Listed())
	hasMemory := func(tid int) bool {
		_, err := os.Readlink(fmt.Sprintf("%s/%d/exe", tasks, tid))
		return !errors.Is(err, os.ErrNotExist)
	}
	return !hasMemory(p.Listed()) && slices.ContainsFunc(new(procfs).numberedEntries(tasks), hasMemory)
}

// Threads returns the process's threads, and if asked those of its descendants.
func (p *Process) Threads(descendants bool) []int {
	return p.threadsIn(openProcfs(), descendants, false)
}

func (p *Process) threadsIn(proc *procfs, descendants, withZombies bool) []int {
	listed := proc.listed(p.fd)
	tids := proc.threads(listed)
	if descendants {
		for _, pid := range proc.descendants(listed, withZombies) {
			tids = append(tids, proc.threads(pid)...)
		}
	}
	return tids
}

// A Marker puts a thread in scope, and reports whether the thread was new to it.
type Marker func(tid int) (fresh bool)

// maxScans bounds the number of scans of a target that keeps starting threads.
const maxScans = 32

// Mark marks the process's threads and, if asked, those of its descendants other than gtr. The
// caller must already have arranged that a marked thread passes its mark on to the tasks that
// it starts. It is then enough to scan again until no unmarked thread turns up.
func (p *Process) Mark(descendants bool, mark Marker) error {
	proc := openProcfs()
	listed := proc.listed(p.fd)
	if hasEnded(uintptr(p.fd)) {
		return nil
	}
	if listed == 0 && proc.shortage == nil {
		return &diag.MachineError{Problem: fmt.Sprintf("cannot list the threads of process %d", p.pid), Remedy: "mount /proc"}
	}
	// Zombies fire no probe, but iterators give them.
	markUntilStable(mark, func() []int { return p.threadsIn(proc, descendants, true) })
	return proc.failure(fmt.Sprint("list the threads of process ", p.pid))
}

// markUntilStable marks the threads that list returns, again and again until none is new.
func markUntilStable(mark Marker, list func() []int) {
	for range maxScans {
		stable := true
		for _, tid := range list() {
			stable = !mark(tid) && stable
		}
		if stable {
			return
		}
	}
}
