package live

import (
	"gtr/compiler"
	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/tracee"
)

// A scope runs the programs that follow a command's or process's threads. They keep a bitmap
// with one bit for each thread id, which probes test.
type scope struct {
	installer *installer
	// batch is nil until start has succeeded, and for other scopes.
	batch *batch
	// cgroups is nil until followCgroups has attached its programs.
	cgroups *batch
	// err is why the programs could not be attached when the command started. It would be too
	// late to try again, so every later probe fails with it.
	err error
}

// start attaches the programs, unless that has been done.
func (s *scope) start(stopped <-chan struct{}) error {
	in := s.installer
	if s.batch != nil || s.err != nil || !in.Target.FollowsProcess() {
		return s.err
	}
	obj, err := compiler.CompileScope(in.setting)
	if err != nil {
		return err
	}
	b, err := in.install(obj, nil, stopped)
	in.mutex.Lock()
	defer in.mutex.Unlock()
	s.batch = b
	return err
}

// startForLater is for a command that is about to run before the first probe is declared. A
// script that never declares one needs no privileges, so a failure is only kept for later.
func (s *scope) startForLater() { s.err = s.start(nil) }

// expectCommand makes the programs put the command in scope when it runs exec.
func (s *scope) expectCommand() {
	if s.batch != nil {
		s.installer.controlWord(object.ControlPending).Store(uint64(s.installer.Target.Command.PID()))
	}
}

// markScope sets the bits of the threads that are in scope already. The programs that keep
// the bits up to date must be attached.
func markScope(target tracee.Target, bits loader.Words) error {
	mark := func(tid int) bool {
		if tid >= object.MaxThreadID {
			return false
		}
		word, bit := &bits[tid/64], uint64(1)<<(tid%64)
		if word.Or(bit)&bit != 0 {
			return false
		}
		// If the thread has just ended, the next thread to get its id would inherit the bit.
		if !tracee.Exists(tid) {
			word.And(^bit)
		}
		return true
	}
	switch {
	case target.Scope == object.Cgroup:
		return target.Cgroup.Mark(mark)
	case target.FollowsProcess() && target.Process != nil:
		return target.Process.Mark(target.Scope == object.ProcessTree, mark)
	}
	return nil
}
