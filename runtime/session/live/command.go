package live

import (
	"math/bits"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/linux/tracee"
)

// Announce tells the user what is being traced, if anything is.
func (s *Source) Announce() {
	if !s.awaitsFirings() {
		return
	}
	t := s.Target
	if t.Process != nil && t.Process.HidesFiles() {
		s.Log.Notice("cannot look into process %d without CAP_SYS_PTRACE: its user stacks will lack names, and files are looked for among gtr's own", t.PID())
	}
	s.announceSelection()
	switch {
	case s.Log.NoBanner:
	case t.Command != nil:
		s.Log.Notice("tracing %s as process %d", t.Command.Name, t.PID())
	case s.Duration > 0:
		s.Log.Notice("tracing for %v", s.Duration)
	default:
		s.Log.Notice("tracing until Ctrl-C")
	}
}

// Start lets the command run, unless the source is interactive.
func (s *Source) Start(hasTimers bool) error {
	if s.Target.Command == nil || s.Interactive {
		return nil
	}
	return s.StartCommand(hasTimers)
}

// StartCommand lets the command run, and puts it in scope from its exec on. probesMayFollow
// says that host code may declare its first probe later, when it would be too late to start
// following the command's threads.
func (s *Source) StartCommand(probesMayFollow bool) error {
	if probesMayFollow {
		s.scope.startForLater()
	}
	if calls := s.overriddenCalls(); len(calls) > 0 {
		if err := s.Target.Command.Supervise(calls, s.pool.ByRole(object.Verdicts).FD()); err != nil {
			return err
		}
	}
	return s.Sites.ReleaseCommand(s.scope.expectCommand)
}

// overriddenCalls returns the numbers of the system calls that probes may make fail.
func (s *Source) overriddenCalls() (numbers []int) {
	for _, probe := range s.Probes.all {
		for _, site := range probe.Sites {
			if probe.IsOn() && site.Overrides == target.BySeccomp && !slices.Contains(numbers, site.Call.Number) {
				numbers = append(numbers, site.Call.Number)
			}
		}
	}
	return numbers
}

// Done is closed when the command or process ends, unless the source is interactive.
func (s *Source) Done() <-chan struct{} {
	if s.Interactive {
		return nil
	}
	return s.Target.Done()
}

// commandGrace is how long a command has to act on a signal.
const commandGrace = time.Second

// End returns the command's exit status. A command that is still running gets the signal
// that gtr got, and then SIGTERM if that does not end it. gtr never kills it.
func (s *Source) End(signal os.Signal) int {
	command := s.Target.Command
	if command == nil {
		return 0
	}
	if signal != nil && !command.Released() && !s.Interactive {
		s.Log.Printf("gtr: the signal came before tracing began, so %s was not started", command.Name)
	}
	if signal != nil && command.Running() {
		// A terminal sends Ctrl-C to the whole foreground group, so the command has had it already.
		if signal != syscall.SIGINT || !inForeground() {
			command.Signal(signal)
		}
		command.Wait(commandGrace)
	}
	if !command.Running() {
		status, ran := command.Status()
		if ran && signal == nil {
			s.reportSurvivor()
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

// reportSurvivor names a descendant that outlives the command. That explains why the run
// of a program which forks into the background ends at once.
func (s *Source) reportSurvivor() {
	if s.Log.Quiet || s.scope.batch == nil || s.Target.Scope != object.ProcessTree {
		return
	}
	marks := s.pool.ByRole(object.ScopeBits).Words()
	// A child often ends just after its parent, as the last process of a pipeline does.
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
				s.Log.Notice("%s has ended, but process %d, which it started, goes on untraced; -p %[2]d traces that", s.Target.Command.Name, process.PID())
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
