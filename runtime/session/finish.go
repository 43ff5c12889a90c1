package session

import (
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/perf"
	"gtr/runtime/state"
)

// finish turns the probes off and brings out all results. If tracing never
// began, and that because of an error, there are none.
func (s *Session) finish(began bool) {
	s.phase = ending
	s.brake.pull()
	if !began && len(s.failures) > 0 {
		return
	}
	for _, c := range s.counters {
		c.each((*perf.Set).Disable)
	}
	for _, o := range s.objects {
		o.Detach()
	}
	if len(s.batches) > 0 || s.attachedObjects > 0 {
		s.succeeds(s.pool.WaitOutPrograms())
	}
	s.State.ProbesStopped()
	s.final = s.kernelLosses()
	if s.reader != nil {
		s.reader.ReadRest(s.deliver)
	}
	for _, t := range slices.Clone(s.timers) {
		if began && t.repeats {
			s.call(&t.handler)
		}
	}
	for len(s.exits) > 0 { // one may add another
		next := s.exits[0]
		s.exits = s.exits[1:]
		s.call(next)
	}
	s.printUnusedObjects()
	s.printUnread()
	s.reportLosses()
}

func (s *Session) printUnread() {
	var reports state.Reports
	for _, aggregation := range s.State.Unread() {
		snapshot, err := aggregation.Snapshot()
		if !s.succeeds(err) || s.Export != nil && s.Export.ShowSnapshot(snapshot) {
			continue
		}
		done := s.Log.Busy("naming the results")
		text := reports.Next(s.State.Report(snapshot))
		done()
		_, _ = io.WriteString(s.Output, text)
	}
}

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
		status, _ := command.Status()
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

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
