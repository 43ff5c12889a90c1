package provider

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
	"gtr/runtime/locate"
	"gtr/runtime/tracee"
	"gtr/runtime/wildcard"
)

// userSpace is what uprobe: and usdt: sites share: the target, and its files.
type userSpace struct {
	view func() *locate.View
	// only returns the one process that probes go into, or is nil for all.
	only      func() int
	family    *family // nil unless the descendants of that process count too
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

// SetTarget says whose files the user sites are in, and which processes must pay
// for their probes. Either of command and process may be nil.
func (s *Sites) SetTarget(scope object.Scope, command *tracee.Command, process *tracee.Process) {
	u := s.user
	switch {
	case process != nil:
		u.view = sync.OnceValue(func() *locate.View {
			view, _ := locate.Of(process.Listed()) // if it has ended, the run is about to
			return cmp.Or(view, locate.Own())
		})
		if scope == object.OneProcess || scope == object.ProcessTree {
			u.only = process.PID
		}
		if scope == object.ProcessTree {
			u.family = &family{descendants: process.Descendants}
		}
	case command != nil:
		u.view().Program, u.isCommand = command.Path(), scope == object.ProcessTree
		if scope == object.OneProcess {
			u.only = command.PID
		}
	}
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
		u.programs[file.ID] = &program{File: file, types: file.Types(), sites: map[userKey]*target.Site{}}
	} else {
		_ = file.Close()
	}
	u.named[name] = u.programs[file.ID]
	return u.named[name], nil
}

// A userFinder is one pattern for a user program being resolved.
type userFinder struct {
	request
	*userSpace
	program *program
	file    string // as the pattern spells it
	name    string // the rest of the pattern
	match   Match
	added   map[*target.Site]bool
}

func (s *Sites) newUserFinder(r request) (*userFinder, error) {
	f := &userFinder{request: r, userSpace: s.user, added: map[*target.Site]bool{}}
	// A path may have colons in it, and a name of C++ mostly has.
	var failure error
	for at, c := range r.rest {
		if c != ':' || at == 0 || at == len(r.rest)-1 {
			continue
		}
		var err error
		f.file, f.name = r.rest[:at], r.rest[at+1:]
		if f.program, err = f.open(r, f.file); err == nil {
			if _, lack := f.hook(); lack != nil && !r.listing {
				return nil, noMatchError{lack}
			}
			return f, nil
		}
		if failure = cmp.Or(failure, err); !IsNoMatch(err) {
			return nil, err
		}
	}
	if failure == nil && r.listing && !strings.Contains(r.rest, ":") && r.rest != "*" {
		r.rest += ":*"
		return s.newUserFinder(r)
	}
	if failure == nil {
		return nil, r.malformed()
	}
	return nil, failure
}

// intern returns the one Site for a place. complete fills in a new one.
func (f *userFinder) intern(key userKey, name string, complete func(*target.Site)) *target.Site {
	key.everywhere = f.System && f.only != nil
	site := f.program.sites[key]
	if site == nil {
		site = &target.Site{Name: f.siteName(f.kind.entry(), name), Types: f.program.types}
		if !f.listing {
			site.Hook, _ = f.hook()
			f.program.sites[key] = site
		}
		site.Attach = target.Attachment{Path: f.program.KernelPath(), Everywhere: key.everywhere}
		complete(site)
	}
	return site
}

func (f *userFinder) siteName(kind, name string) string {
	return kind + ":" + f.file + ":" + name
}

func (f *userFinder) offsets(addresses ...uint64) (offsets []uint64) {
	for _, address := range addresses {
		offset, _ := f.program.Offset(address)
		offsets = append(offsets, offset)
	}
	return offsets
}

func (f *userFinder) add(site *target.Site) {
	if !f.added[site] {
		f.added[site], f.match.Sites = true, append(f.match.Sites, site)
	}
}

func (f *userFinder) skip(name, reason string) {
	f.match.Skipped = append(f.match.Skipped, Skip{Name: f.siteName(f.kind.name, name), Reason: reason})
}

// notice tells the user something once.
func (f *userFinder) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !f.told[text] && !f.listing {
		f.told[text], f.match.Notices = true, append(f.match.Notices, text)
	}
}

// finish returns the match, or fails if nothing in it can be probed. hint is for
// a pattern that names nothing.
func (f *userFinder) finish(hint func() string) (Match, error) {
	switch {
	case len(f.match.Sites) > 0:
	case len(f.match.Skipped) > 0:
		first := f.match.Skipped[0]
		return Match{}, noMatchError{&diag.Error{Message: fmt.Sprintf("cannot probe %s: %s", first.Name, first.Reason)}}
	default:
		return Match{}, noMatch(f.request, cmp.Or(hint(), fmt.Sprintf("gtr list '%s' shows what there is", f.siteName(f.kind.entry(), "*"))))
	}
	switch {
	case f.System:
	case f.family != nil:
		f.notice("user-space probes are put into each new descendant when gtr sees it, so its first calls may be missing")
	case f.isCommand && f.program.IsLibrary():
		f.notice("probes in %s slow every process that uses it; --no-inherit keeps them to the command", f.program.Path)
	}
	f.match.Means = describeUserMeans(f.match.Sites, f.Span)
	return f.match, nil
}

func describeUserMeans(sites []*target.Site, isSpan bool) string {
	means := choose(sites[0].Hook == target.MultiUprobe, "multi-uprobes", "uprobes")
	atInstructions, replaced := 0, 0
	for _, site := range sites {
		if isSpan {
			site = site.Return
		}
		if isUretprobe(site) || site.Twin != nil {
			replaced++
		}
		if site.Code.BeforeReturn {
			atInstructions++
		}
	}
	switch {
	case replaced > 0 && atInstructions > 0:
		return fmt.Sprintf("%s, at the return instructions of %d and with uretprobes for %d", means, atInstructions, replaced)
	case replaced > 0:
		return means + ", with uretprobes"
	case atInstructions > 0:
		return means + ", at return instructions"
	}
	return means
}
