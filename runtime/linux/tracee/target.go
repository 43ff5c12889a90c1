package tracee

import (
	"fmt"
	"os"
	"strings"

	"gtr/compiler/object"
)

// A Target is what a run traces. The zero Target is the whole system.
type Target struct {
	Scope object.Scope
	// At most one of Command and Process is set. The run ends when it does, whatever the Scope.
	Command *Command
	Process *Process
	// Cgroup is set for the scope object.Cgroup.
	Cgroup *Cgroup
}

// Program returns a path that leads to the program of the command or process, or "" if there is none.
func (t Target) Program() string {
	switch {
	case t.Command != nil:
		return t.Command.Path()
	case t.Process != nil:
		return fmt.Sprintf("/proc/%d/exe", t.PID())
	}
	return ""
}

// ProcessName returns the command name of a process that was running before the run, or "" if the target is
// no such process or has ended.
func (t Target) ProcessName() string {
	if t.Process == nil {
		return ""
	}
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", t.PID()))
	return strings.TrimSuffix(string(name), "\n")
}

// PID returns the id of the command or process, or 0 if there is none.
func (t Target) PID() int {
	switch {
	case t.Command != nil:
		return t.Command.PID()
	case t.Process != nil:
		return t.Process.PID()
	}
	return 0
}

// Done is closed when the command or process ends. It is nil if there is none.
func (t Target) Done() <-chan struct{} {
	switch {
	case t.Command != nil:
		return t.Command.Done()
	case t.Process != nil:
		return t.Process.Done()
	}
	return nil
}

// FollowsProcess reports whether the scope is the command or process, with or without
// its descendants.
func (t Target) FollowsProcess() bool {
	return t.Scope == object.ProcessTree || t.Scope == object.OneProcess
}

// IsHeld reports whether there is a command that has not been allowed to run yet.
func (t Target) IsHeld() bool { return t.Command != nil && !t.Command.Released() }

// WithProcess calls use with the process or the running command, unless that has ended.
func (t Target) WithProcess(use func(*Process)) {
	if t.Process != nil {
		use(t.Process)
	} else if process, err := Find(t.Command.PID()); err == nil {
		defer process.Close()
		// Once the command has ended, its id may belong to another process.
		if t.Command.Running() {
			use(process)
		}
	}
}

// Threads returns the threads of the command or process, and optionally of its descendants.
func (t Target) Threads(descendants bool) (tids []int) {
	t.WithProcess(func(p *Process) { tids = p.Threads(descendants) })
	return tids
}

// Close releases whichever of the command, process and cgroup are set.
func (t Target) Close() {
	if t.Command != nil {
		t.Command.Close()
	}
	if t.Process != nil {
		t.Process.Close()
	}
	if t.Cgroup != nil {
		t.Cgroup.Close()
	}
}
