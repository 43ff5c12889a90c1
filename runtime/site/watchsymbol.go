package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// watchSymbol opens a watchpoint on FILE:SYMBOL. If the file is the program of a command
// that has not started, the address is not known yet, and it opens nothing.
func (m *sampler) watchSymbol() error {
	t := m.run.Target
	if !t.FollowsProcess() {
		return diag.Errorf(m.at, "%s has another address in each process", m.event.symbol).WithHint("name the process, by -p PID or -- COMMAND")
	}
	view, err := viewOf(t)
	if err != nil {
		return err
	}
	defer func() { _ = view.Close() }()
	file, err := view.Find(m.event.file)
	if missing, ok := errors.AsType[*locate.NotFoundError](err); ok {
		return diag.Errorf(m.at, "%v", err).WithHint(diag.DidYouMean(m.event.file, missing.Known))
	} else if err != nil {
		return diag.Errorf(m.at, "%v", err)
	}
	defer func() { _ = file.Close() }()
	address, found := addressOf(file, m.event.symbol)
	if !found && file.IsStripped() {
		file.FetchDebugFile(m.run.DebugServers).Wait()
		address, found = addressOf(file, m.event.symbol)
	}
	if !found {
		return diag.Errorf(m.at, "%s has no variable or function '%s'", file.Path, m.event.symbol)
	}
	bias, mapped := loadBias(file, view.Mappings())
	if err := m.event.watch(address + bias); err != nil {
		return diag.Errorf(m.at, "%v", err)
	}
	switch {
	case t.IsHeld() && isProgram(file, view):
		return nil
	case !mapped:
		return diag.Errorf(m.at, "the target has not loaded %s, so %s has no address yet", file.Path, m.event.symbol).
			WithHint("start the program first, and give gtr -p PID")
	}
	// The address is valid in the target and in the processes that it forks, until they run exec.
	scope := m.run.perfScope()
	scope.Threads, m.event.UntilExec = func() []int { return t.Threads(false) }, true
	return m.open(scope)
}

func viewOf(t tracee.Target) (view *locate.View, err error) {
	view = locate.Own()
	if t.IsHeld() {
		view.Program = t.Command.Path()
	} else {
		t.WithProcess(func(p *tracee.Process) { view, err = locate.Of(p.Listed()) })
	}
	return view, err
}

func addressOf(file *locate.File, symbol string) (address uint64, found bool) {
	if functions := file.Matching(symbol); len(functions) > 0 {
		return functions[0].Address, true
	}
	address, _, found = file.Variable(symbol)
	return address, found
}

// loadBias returns the load bias: the difference between a file's own addresses and those
// at which it is mapped.
func loadBias(file *locate.File, mappings []locate.Mapping) (bias uint64, mapped bool) {
	for _, m := range mappings {
		for _, segment := range file.Segments() {
			if m.ID.Inode == file.ID.Inode && segment.IsCode && m.Offset <= segment.Offset && segment.Offset < m.Offset+m.End-m.Start {
				return m.Start + segment.Offset - m.Offset - segment.Address, true
			}
		}
	}
	return 0, false
}

func isProgram(file *locate.File, view *locate.View) bool {
	program, err := view.Executable()
	if err != nil {
		return false
	}
	defer func() { _ = program.Close() }()
	return program.ID == file.ID
}

// ReleaseCommand lets the command run, and calls arm just before its exec. If watchpoints
// are waiting for their addresses, it stops the command at its first instruction to set them.
func (s *Sites) ReleaseCommand(arm func()) error {
	command := s.run.Target.Command
	waiting := slices.DeleteFunc(s.awaitingExec, func(m *sampler) bool { return m.closed.Load() })
	if s.awaitingExec = nil; len(waiting) == 0 || command.Thread() == 0 {
		return command.Release(arm)
	}
	stop, err := perf.StopAfterExec(command.PID(), command.Thread(), PerfLog(s.run.Log))
	if err != nil {
		return fmt.Errorf("cannot hold %s for its watchpoints: %w", command.Name, err)
	}
	command.ExpectStop()
	defer command.Signal(unix.SIGCONT)
	defer func() { _ = stop.Close() }()
	if err := command.Release(arm); err != nil {
		return err
	}
	if !command.AwaitStop() {
		return fmt.Errorf("%s ended before its watchpoints were set", command.Name)
	}
	for _, m := range waiting {
		err = cmp.Or(err, m.watchSymbol())
	}
	// The command has not executed anything yet, and must not run without its watchpoints.
	if err != nil {
		command.Signal(unix.SIGKILL)
	}
	return err
}
