package session

import (
	"math/bits"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/linux/tracee"
)

// commandGrace is how long a command has to act on a signal.
const commandGrace = time.Second

// endCommand returns the command's exit status. A command that is still running
// gets the signal that gtr got, and failing that SIGTERM. It is never killed.
func (s *Session) endCommand() int {
	command := s.Command
	if command == nil {
		return 0
	}
	signal := s.brake.signalled()
	if signal != nil && command.Running() {
		if signal != syscall.SIGINT || !inForeground() { // else the terminal has sent it
			command.Signal(signal)
		}
		command.Wait(commandGrace)
	}
	if !command.Running() {
		status, ran := command.Status()
		if ran && signal == nil {
			s.tellOfSurvivors()
		}
		return status
	}
	if signal != syscall.SIGTERM {
		command.Signal(syscall.SIGTERM)
		command.Wait(commandGrace)
	}
	if command.Running() {
		s.Log.Printf("gtr: %s has not ended on SIGTERM, and goes on as process %d", command.Name, command.PID())
	}
	return 0
}

// tellOfSurvivors explains a run that ends at once, as that of a daemon does.
func (s *Session) tellOfSurvivors() {
	if s.Log.Quiet || s.scope == nil || s.Scope != object.ProcessTree {
		return
	}
	marks := s.pool.ByRole(object.ScopeBits).Words()
	// A helper often ends just after its parent, as at the end of a pipe.
	const moment = 300 * time.Millisecond
	late := time.After(moment)
	outlives := func(process *tracee.Process) bool {
		defer process.Close()
		select {
		case <-process.Done():
			return false
		case <-late:
			return true
		}
	}
	for i := range marks {
		for word := marks[i].Load(); word != 0; word &= word - 1 {
			if process, err := tracee.Find(64*i + bits.TrailingZeros64(word)); err == nil && outlives(process) {
				s.Log.Notice("%s has ended, but process %d, which it started, goes on untraced; -p %[2]d traces that", s.Command.Name, process.PID())
				return
			}
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
