// Package tracee represents the target of a run: a command that gtr starts, a process that is
// already running, or a cgroup.
//
// A command is started in two steps, so that probes can be attached to its pid before its
// first instruction runs. A running process is held by a pidfd. The package also lists a
// target's threads from /proc, in order to put them in scope.
//
// It may import kernel, sysdecode, diag and the runtime's internal helpers.
package tracee

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Command is a child process of gtr, which waits until it is released and then runs the
// user's command.
type Command struct {
	Name string

	path     string
	user     *User // nil for gtr's own
	order    byte
	thread   int // the launcher's thread that will exec; 0 until it is ready
	process  *os.Process
	socket   *os.File
	released bool
	done     chan struct{}
	status   int
}

// Hold starts the process that will run argv once it is released. If as is nil, the command
// runs as gtr's own user, and also gets the open files that gtr itself inherited.
func Hold(argv []string, attributes os.ProcAttr, as *User) (*Command, error) {
	path, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, cannotRun(argv[0], err)
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, cannotRun(argv[0], err)
	}
	if as != nil {
		attributes.Env = as.environment(os.Environ())
	}
	attributes.Env = withoutPreemption(attributes.Env)
	// The launcher inherits its end of the socket under the same number. Passing it through
	// attributes would renumber it, and could replace an inherited file.
	unix.CloseOnExec(fds[0])
	defer func() { _ = unix.Close(fds[1]) }()
	c := &Command{Name: argv[0], path: path, user: as, socket: os.NewFile(uintptr(fds[0]), "launcher"), done: make(chan struct{})}
	args := append([]string{os.Args[0], launcherFlag, strconv.Itoa(fds[1]), as.idText(), path}, argv...)
	c.process, err = os.StartProcess(ownExecutable(), args, &attributes)
	if err != nil {
		_ = c.socket.Close()
		return nil, fmt.Errorf("cannot start a process for %s: %w", argv[0], err)
	}
	go c.reap()
	return c, nil
}

func ownExecutable() string {
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err == nil {
		return link
	}
	path, _ := exec.LookPath(os.Args[0])
	return path
}

func (c *Command) reap() {
	defer close(c.done)
	state, err := c.process.Wait()
	if err != nil {
		return
	}
	c.status = state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		c.status = 128 + int(status.Signal())
	}
}

// PID returns the pid that the command has, or will have.
func (c *Command) PID() int { return c.process.Pid }

// LivePID waits until the held process is ready, and returns its pid. It returns 0 once the
// process has ended, because the pid may then belong to another.
func (c *Command) LivePID() int {
	if c.Thread() == 0 || errors.Is(c.process.Signal(syscall.Signal(0)), os.ErrProcessDone) {
		return 0
	}
	return c.PID()
}

// Path returns the program's file, as it was found on PATH.
func (c *Command) Path() string { return c.path }

// Released reports whether the command has been started.
func (c *Command) Released() bool { return c.released }

// Thread waits until the held process is ready, and returns the thread whose next
// exec is the command's, or 0 if the process was killed.
func (c *Command) Thread() int {
	var id [4]byte
	if c.thread == 0 {
		if _, err := io.ReadFull(c.socket, id[:]); err == nil {
			c.thread = int(binary.NativeEndian.Uint32(id[:]))
		}
	}
	return c.thread
}

// Done is closed when the process has ended.
func (c *Command) Done() <-chan struct{} { return c.done }

// Release runs the command. It calls arm first, at a time when the process's
// next exec is certain to be the command's.
func (c *Command) Release(arm func()) error {
	defer func() { _ = c.socket.Close() }()
	err := io.EOF
	if c.Thread() != 0 {
		arm()
		_, err = c.socket.Write([]byte{c.order})
	}
	if err != nil {
		return fmt.Errorf("cannot run %s: its process was killed while it waited to start", c.Name)
	}
	var failure [2]byte
	if _, err := io.ReadFull(c.socket, failure[:]); err == nil {
		return c.explain(failure[0], syscall.Errno(failure[1]))
	}
	c.released = true
	return nil
}

// ExpectStop announces, before Release, that gtr is going to stop the command. The kernel will
// then continue the command if gtr is killed, so that it is not left stopped.
func (c *Command) ExpectStop() { c.order = runToBeStopped }

// Status returns the command's exit status as a shell gives it, if it has run and ended.
func (c *Command) Status() (status int, ended bool) {
	select {
	case <-c.done:
		if c.released {
			return c.status, true
		}
	default:
	}
	return 0, false
}

// Running reports whether the command was released and has not ended.
func (c *Command) Running() bool {
	_, ended := c.Status()
	return c.released && !ended
}

// Signal sends a signal to the command's process, if it is still there.
func (c *Command) Signal(signal os.Signal) { _ = c.process.Signal(signal) }

// Wait waits for the process to end, but no longer than limit.
func (c *Command) Wait(limit time.Duration) {
	select {
	case <-c.done:
	case <-time.After(limit):
	}
}

// AwaitStop waits until a signal has stopped the process, and reports false if it ends first.
func (c *Command) AwaitStop() bool {
	const stopped = 5 // CLD_STOPPED
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, c.PID(), &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return err == nil && info.Code == stopped
		}
	}
}

// Close ends a process that was never released.
func (c *Command) Close() {
	if !c.released {
		_ = c.socket.Close()
		c.Signal(unix.SIGKILL)
		<-c.done
	}
}
