package session

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// watchSymbol opens a watchpoint on FILE:SYMBOL. If only the command's exec will
// tell where that is, it leaves the sampler waiting.
func (s *Session) watchSymbol(m *sampler) error {
	if s.subject() == nil || s.Scope == object.WholeSystem || s.Scope == object.Cgroup {
		return diag.Errorf(m.at, "%s has another address in each process", m.event.Symbol).WithHint("name the process, by -p PID or -- COMMAND")
	}
	view, err := s.targetView()
	if err != nil {
		return err
	}
	defer func() { _ = view.Close() }()
	file, err := view.Find(m.event.File)
	if missing, ok := errors.AsType[*locate.NotFoundError](err); ok {
		return diag.Errorf(m.at, "%v", err).WithHint(diag.DidYouMean(m.event.File, missing.Known))
	} else if err != nil {
		return diag.Errorf(m.at, "%v", err)
	}
	defer func() { _ = file.Close() }()
	address, found := addressOf(file, m.event.Symbol)
	if !found {
		return diag.Errorf(m.at, "%s has no variable or function '%s'", file.Path, m.event.Symbol)
	}
	shift, mapped := shiftOf(file, view.Mappings())
	if err := m.event.Watch(address + shift); err != nil {
		return diag.Errorf(m.at, "%v", err)
	}
	switch {
	case s.isHolding() && isProgram(file, view):
		return nil
	case !mapped:
		return diag.Errorf(m.at, "the target has not loaded %s, so %s has no address yet", file.Path, m.event.Symbol).
			WithHint("start the program first, and give gtr -p PID")
	}
	// The address holds in the target and in what it forks, until they run another program.
	scope := s.perfScope()
	scope.Threads, m.event.UntilExec = func() []int { return s.targetThreads(false) }, true
	return s.openSampler(m, scope)
}

func (s *Session) targetView() (view *locate.View, err error) {
	view = locate.Own()
	if s.isHolding() {
		view.Program = s.Command.Path()
	} else {
		s.withTarget(func(p *tracee.Process) { view, err = locate.Of(p.Listed()) })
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

// shiftOf returns how far from its own addresses a file is mapped.
func shiftOf(file *locate.File, mappings []locate.Mapping) (shift uint64, mapped bool) {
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

// releaseWatched calls release, and holds the command at its first instruction
// while the watchpoints that wait for it are set.
func (s *Session) releaseWatched(release func() error) error {
	var waiting []*sampler
	for _, b := range s.batches {
		for _, l := range b.links {
			if l.sampler != nil && l.sampler.set == nil {
				waiting = append(waiting, l.sampler)
			}
		}
	}
	if waiting == nil || s.Command.Thread() == 0 {
		return release()
	}
	stop, err := perf.StopAfterExec(s.Command.PID(), s.Command.Thread(), s.Log.perfLog())
	if err != nil {
		return fmt.Errorf("cannot hold %s for its watchpoints: %w", s.Command.Name, err)
	}
	s.Command.ExpectStop()
	defer s.Command.Signal(syscall.SIGCONT)
	defer func() { _ = stop.Close() }()
	if err := release(); err != nil {
		return err
	}
	if !s.Command.AwaitStop() {
		return fmt.Errorf("%s ended before its watchpoints were set", s.Command.Name)
	}
	for _, m := range waiting {
		err = cmp.Or(err, s.watchSymbol(m))
	}
	if err != nil { // it has not run yet, and is not to run untraced
		s.Command.Signal(syscall.SIGKILL)
	}
	return err
}
