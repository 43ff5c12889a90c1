package site

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/locate"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/linux/tracee"
)

// userSpace holds what all uprobe: and usdt: sites share: the target, and the open files.
type userSpace struct {
	view      func() *locate.View
	family    *family // nil if probes go into all processes
	isCommand bool
	// selected has a view of each container or unit that is chosen by name. The first call of view sets it.
	selected []*locate.View

	debugServers *debuginfod.Client
	builtIn      bool

	target   tracee.Target
	unprobed unprobedFiles

	// named has the programs that each FILE stands for, and programs has each of them once.
	named    map[string][]*program
	programs []*program
	// throws reports whether the target's code may throw exceptions.
	throws func() bool
	hook   func() (target.Hook, error)
	// told has the messages that have been given already.
	told map[string]bool
}

// A program is an executable or a library that has sites.
type program struct {
	*locate.File
	sites map[userKey]*target.Site
	// callGraph may give nil. byCallGraph counts the functions that have a uretprobe because of it.
	callGraph   func() *probepoint.CallGraph
	byCallGraph int
	// copies has the functions that host code has been told of, by their addresses. searched is nil
	// until it is needed, and then has the files in which the program's imports are looked up.
	copies   map[uint64]userFunction
	searched []*program
	// wasInPlace says that its path led to it when it was opened.
	wasInPlace bool
	// foundIn is the process in whose mappings it was found, and view is that process's view,
	// in which its debug files are looked for. They are 0 and nil if it was found in the usual way.
	foundIn int
	view    *locate.View
}

// String gives the path, and whose path it is if that may matter.
func (p *program) String() string {
	if p.foundIn == 0 {
		return p.Path
	}
	return pathIn(p.Path, p.foundIn)
}

// A userKey identifies a site within one program. Patterns that spell the same place
// differently get the same key.
type userKey struct {
	what       string // a function's symbol, a line or a USDT probe
	address    uint64
	inside     bool
	everywhere bool
}

func newUserSpace() *userSpace {
	u := &userSpace{view: sync.OnceValue(locate.Own), named: map[string][]*program{}, told: map[string]bool{}}
	u.throws = sync.OnceValue(u.targetThrows)
	u.hook = sync.OnceValues(chooseUserHook)
	return u
}

// setTarget chooses the view in which files are looked up, and which processes get the probes.
func (u *userSpace) setTarget(run Run) {
	u.target, u.debugServers, u.builtIn = run.Target, run.DebugServers, run.BuiltIn
	switch scope, command, process := run.Target.Scope, run.Target.Command, run.Target.Process; {
	case run.Target.Cgroup.Selection() != nil:
		u.view = sync.OnceValue(func() *locate.View {
			if u.selected = viewsOf(run.Target.Cgroup); u.selected == nil {
				return locate.Own()
			}
			return u.selected[0]
		})
	case process != nil:
		u.view = sync.OnceValue(func() *locate.View {
			view, _ := locate.Of(process.Listed()) // this fails only if the process has ended, and then so will the run
			return cmp.Or(view, locate.Own())
		})
		if run.Target.FollowsProcess() {
			u.family = &family{targetPID: process.LivePID, process: process, control: run.Control}
		}
		if scope == object.ProcessTree {
			u.family.forks = newForkForecast(process, u.view)
		}
	case command != nil:
		u.view().Program, u.isCommand = command.Path(), scope == object.ProcessTree
		if scope == object.OneProcess {
			u.family = &family{targetPID: command.LivePID, control: run.Control}
		}
	}
}

// programAt returns the program whose KernelPath is path, or nil.
func (u *userSpace) programAt(path string) *program {
	for _, p := range u.programs {
		if p.KernelPath() == path {
			return p
		}
	}
	return nil
}

// Close releases the files of user sites.
func (s *Sites) Close() {
	s.user.unprobed.close()
	for _, p := range s.user.programs {
		_ = p.Close() // nothing was written, so nothing can be lost
		if p.view != nil {
			_ = p.view.Close()
		}
	}
	if len(s.user.named) > 0 {
		_ = s.user.view().Close()
	}
	for _, view := range s.user.selected {
		_ = view.Close()
	}
	s.user = newUserSpace()
}

func (u *userSpace) targetThrows() bool {
	paths := u.view().Libraries()
	for _, m := range u.view().Mappings() {
		paths = append(paths, m.Path)
	}
	if slices.ContainsFunc(paths, func(path string) bool {
		return strings.Contains(path, "/libstdc++.") || strings.Contains(path, "/libc++.")
	}) {
		return true
	}
	file, err := u.view().Executable()
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return file.HasExceptions()
}

// open returns the programs that a pattern's FILE stands for. The first is the one that the
// target's own view leads to, if there is one. A bare name also stands for every other file of
// that name which a process in scope has mapped.
func (u *userSpace) open(r request, name string) ([]*program, error) {
	if programs := u.named[name]; programs != nil {
		return programs, nil
	}
	if err := u.checkSomeContainerRuns(r, name); err != nil {
		return nil, err
	}
	var programs []*program
	file, err := u.view().Find(name)
	missing, isMissing := errors.AsType[*locate.NotFoundError](err)
	switch {
	case isMissing:
	case err != nil:
		return nil, &diag.Error{Message: fmt.Sprintf("%s: %v", r, err)}
	case file.Arch == nil || file.Arch.Name != runtime.GOARCH && !r.listing:
		return nil, errors.Join(&diag.Error{Message: fmt.Sprintf("%s: %s is built for another processor", r, file.Path)}, file.Close())
	default:
		programs = append(programs, u.adopt(file))
	}
	if programs = u.addMappedCopies(u.addSelectedCopies(programs, name), name); programs == nil {
		hint := cmp.Or(diag.DidYouMean(name, missing.Known), "FILE is a path, a program on PATH, or a library such as libc")
		if selection := u.target.Cgroup.Selection(); selection != nil && selection.Selector.NamesContainers() {
			hint = "nor has a selected container that file; give its path in there, or the bare name of a file that its processes have loaded"
		}
		return nil, noMatchBecause(&diag.Error{Message: fmt.Sprintf("%s: %v", r, err), Hint: hint})
	}
	u.named[name] = programs
	return programs, nil
}

// adopt takes ownership of a file, and returns its program. If the same file is open already,
// it closes the new one, since two probes on one file would count each call twice.
func (u *userSpace) adopt(file *locate.File) *program {
	if i := slices.IndexFunc(u.programs, func(p *program) bool { return p.Identity.Is(file.Identity) }); i >= 0 {
		_ = file.Close()
		return u.programs[i]
	}
	p := &program{File: file, sites: map[userKey]*target.Site{}, copies: map[uint64]userFunction{}, wasInPlace: u.inodeAt(file.Path) == file.ID.Inode}
	p.callGraph = sync.OnceValue(func() *probepoint.CallGraph { return u.readCallGraph(p) })
	u.programs = append(u.programs, p)
	return p
}
