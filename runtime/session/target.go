package session

import (
	"fmt"
	"sync/atomic"

	"gtr/compiler/object"
	"gtr/runtime/linux/tracee"
)

// A subject is the Command or the Process.
type subject interface {
	PID() int
	Done() <-chan struct{}
}

func (s *Session) subject() subject {
	switch {
	case s.Command != nil:
		return s.Command
	case s.Process != nil:
		return s.Process
	}
	return nil
}

// TargetPID returns the pid of the command or process, or 0.
func (s *Session) TargetPID() int {
	if t := s.subject(); t != nil {
		return t.PID()
	}
	return 0
}

// TargetDone is closed when the command or process ends. It is nil if there is none.
func (s *Session) TargetDone() <-chan struct{} {
	if subject := s.subject(); subject != nil {
		return subject.Done()
	}
	return nil
}

func (s *Session) isHolding() bool { return s.Command != nil && !s.Command.Released() }

func (s *Session) targetThreads(descendants bool) (tids []int) {
	s.withTarget(func(p *tracee.Process) { tids = p.Threads(descendants) })
	return tids
}

// withTarget calls use unless the command has ended.
func (s *Session) withTarget(use func(*tracee.Process)) {
	if s.Process != nil {
		use(s.Process)
	} else if process, err := tracee.Find(s.Command.PID()); err == nil {
		defer process.Close()
		if s.Command.Running() { // else the pid may be another's by now
			use(process)
		}
	}
}

func (s *Session) shareControl() {
	s.Sites.ShareControl(func(offset int) *atomic.Uint64 { return s.pool.ByRole(object.Control).Words().At(offset) })
}

// addUntraced adds the processes that have run without their user-space probes.
func (s *Session) addUntraced(losses []Loss) []Loss {
	untraced := s.Sites.Untraced()
	children := object.Counter{
		Cause:  object.Untraced,
		What:   "the target had not forked before, so user-space probes were in it alone, and the first calls of these descendants are missing",
		Remedy: "trace again while the target has a child, or use -a and test pid()",
	}
	leaders := object.Counter{
		Cause:  object.Untraced,
		What:   "the target ran exec from a thread, or its first thread ended, and calls are missing until gtr had put its user-space probes back",
		Remedy: "use -a and test pid()",
	}
	if untraced.Failure != nil {
		children.What, children.Remedy = fmt.Sprintf("user-space probes could not be put into the target's descendants: %v", untraced.Failure), ""
		leaders.What, leaders.Remedy = fmt.Sprintf("user-space probes could not be put back into the target: %v", untraced.Failure), ""
	}
	return addLoss(addLoss(losses, children, untraced.Children), leaders, untraced.Leaders)
}
