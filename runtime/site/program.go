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
	"gtr/runtime/binary/locate"
	"gtr/runtime/internal/wildcard"
)

// userSpace is what uprobe: and usdt: sites share: the target, and its files.
type userSpace struct {
	view      func() *locate.View
	family    *family // nil if probes go into all processes
	isCommand bool

	named    map[string]*program
	programs map[locate.ID]*program
	// throws reports whether the target has exceptions.
	throws func() bool
	hook   func() (target.Hook, error)
	told   map[string]bool
}

// A program is an executable or a library that has sites.
type program struct {
	*locate.File
	types target.Types
	sites map[userKey]*target.Site
	// wasInPlace says that its path named it when it was opened.
	wasInPlace bool
}

// A userKey tells apart the sites of one program, however a pattern spells them.
type userKey struct {
	what       string // a function's symbol, a line or a USDT probe
	address    uint64
	inside     bool
	everywhere bool
}

func newUserSpace() *userSpace {
	u := &userSpace{view: sync.OnceValue(locate.Own), named: map[string]*program{}, programs: map[locate.ID]*program{}, told: map[string]bool{}}
	u.throws = sync.OnceValue(u.targetThrows)
	u.hook = sync.OnceValues(chooseUserHook)
	return u
}

// setTarget says whose files the user sites are in, and which processes get their probes.
func (u *userSpace) setTarget(run Run) {
	switch scope, command, process := run.Target.Scope, run.Target.Command, run.Target.Process; {
	case process != nil:
		u.view = sync.OnceValue(func() *locate.View {
			view, _ := locate.Of(process.Listed()) // if it has ended, the run is about to
			return cmp.Or(view, locate.Own())
		})
		if run.Target.FollowsProcess() {
			u.family = &family{head: process.LivePID, process: process, control: run.Control}
		}
		if scope == object.ProcessTree {
			u.family.forks = newForkForecast(process, u.view)
		}
	case command != nil:
		u.view().Program, u.isCommand = command.Path(), scope == object.ProcessTree
		if scope == object.OneProcess {
			u.family = &family{head: command.LivePID, control: run.Control}
		}
	}
}

// programAt returns the program that has a KernelPath.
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
	for _, p := range s.user.programs {
		_ = p.Close() // they are only read
	}
	if len(s.user.named) > 0 {
		_ = s.user.view().Close()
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

// open returns the program that a pattern's FILE names.
func (u *userSpace) open(r request, name string) (*program, error) {
	if p := u.named[name]; p != nil {
		return p, nil
	}
	file, err := u.view().Find(name)
	if missing, is := errors.AsType[*locate.NotFoundError](err); is {
		hint := cmp.Or(diag.DidYouMean(name, missing.Known), "FILE is a path, a program on PATH, or a library such as libc")
		if wildcard.In(name) {
			hint = "FILE takes no wildcard"
		}
		return nil, noMatchError{&diag.Error{Message: fmt.Sprintf("%s: %v", r, err), Hint: hint}}
	}
	if err != nil {
		return nil, &diag.Error{Message: fmt.Sprintf("%s: %v", r, err)}
	}
	if file.Arch == nil || file.Arch.Name != runtime.GOARCH && !r.listing {
		return nil, errors.Join(&diag.Error{Message: fmt.Sprintf("%s: %s is built for another processor", r, file.Path)}, file.Close())
	}
	if u.programs[file.ID] == nil {
		u.programs[file.ID] = &program{File: file, types: file.Types(), sites: map[userKey]*target.Site{}, wasInPlace: u.inodeAt(file.Path) == file.ID.Inode}
	} else {
		_ = file.Close()
	}
	u.named[name] = u.programs[file.ID]
	return u.named[name], nil
}
