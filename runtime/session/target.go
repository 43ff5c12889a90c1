package session

import (
	"time"

	"gtr/compiler/object"
	"gtr/runtime/tracee"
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

// leaderTick is how often an idle session looks for a new leader.
const leaderTick = 100 * time.Millisecond

// followNewLeader mends what an exec from a thread does to the probes in one process.
func (s *Session) followNewLeader() {
	if s.controlWord(object.ControlNewLeader) == 0 {
		return
	}
	pid := int(s.pool.ByRole(object.Control).Words().At(object.ControlNewLeader).Swap(0))
	if s.Sites.Reattach(pid) {
		s.Log.Printf("gtr: process %d ran exec from a thread, which took its user-space probes out; the new program's first calls are missing", pid)
	}
}

func (s *Session) reportUnfollowed() {
	if err := s.Sites.Unfollowed(); err != nil {
		s.Log.Printf("gtr: calls in some of the target's descendants are missing: %v", err)
	}
}
