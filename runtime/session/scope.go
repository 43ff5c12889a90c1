package session

import (
	"gtr/compiler"
	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/tracee"
)

// startScope attaches the programs that follow a target's threads, once.
func (s *Session) startScope() error {
	if s.scope != nil || s.scopeErr != nil || s.Scope != object.ProcessTree && s.Scope != object.OneProcess {
		return s.scopeErr
	}
	obj, err := compiler.CompileScope(s.setting)
	if err == nil {
		s.scope, err = s.install(obj, newSkips(nil))
	}
	return err
}

// markScope marks the threads that are in scope already. The programs that keep
// the marks must be attached.
func (s *Session) markScope(bits loader.Words) error {
	mark := func(tid int) bool {
		if tid >= object.MaxThreadID {
			return false
		}
		word, bit := &bits[tid/64], uint64(1)<<(tid%64)
		if word.Or(bit)&bit != 0 {
			return false
		}
		// A thread that ended just now would leave the mark to the next with its id.
		if !tracee.Exists(tid) {
			word.And(^bit)
		}
		return true
	}
	switch {
	case s.Scope == object.Cgroup:
		return s.Cgroup.Mark(mark)
	case s.Scope != object.WholeSystem && s.Process != nil:
		return s.Process.Mark(s.Scope == object.ProcessTree, mark)
	}
	return nil
}

// release lets the command run, in scope from its exec on.
func (s *Session) release() error {
	// A timer may add the first probe when it is too late to follow the command.
	// Until one does, the script needs no privileges.
	if len(s.timers) > 0 {
		s.scopeErr = s.startScope()
	}
	_ = s.Output.Flush() // reported when the run ends
	return s.releaseWatched(func() error { return s.Command.Release(s.armScope) })
}

func (s *Session) armScope() {
	if s.scope != nil {
		s.pool.ByRole(object.Control).Words().At(object.ControlPending).Store(uint64(s.Command.PID()))
	}
}
