package site

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/binary/symname"
)

// This file warns of the ways in which a program's code can make a count of calls too high or
// too low.

// noticeSharing warns if other functions share their code with a named one, since the probe
// then fires for their calls too.
func (f *userFinder) noticeSharing(functions []userFunction) {
	var others []string
	named := f.program.Matching(f.name)
	anyChosen := slices.ContainsFunc(functions, func(fn userFunction) bool { return fn.chosen })
	isProbed := func(code symbol.Function) bool {
		return slices.ContainsFunc(functions, func(fn userFunction) bool { return fn.Address == code.Address })
	}
	// A library's aliases, such as open64, are other spellings of one function. A program's
	// come from a compiler or linker that has merged functions with the same code.
	mayBeMerged := !f.program.IsLibrary()
	for _, other := range f.program.Functions() {
		shares := !other.Indirect && !anyChosen && mayBeMerged && isProbed(other)
		if other.Indirect && anyChosen {
			isAlias := slices.ContainsFunc(named, func(fn symbol.Function) bool { return fn.Address == other.Address })
			shares = !isAlias && slices.ContainsFunc(f.program.Choices(other), isProbed)
		}
		if shares && !slices.Contains(named, other) {
			original, _ := f.program.SplitClone(other)
			if name := symname.Demangle(original); !strings.HasPrefix(name, "_") && name != functions[0].source {
				others = append(others, name)
			}
		}
	}
	slices.Sort(others)
	const maxNamed = 4
	if others = slices.Compact(others); len(others) > maxNamed+1 {
		others = append(others[:maxNamed], fmt.Sprintf("%d more", len(others)-maxNamed))
	}
	if len(others) > 0 {
		f.notice("%s also fires for calls of %s, which %s the same code", f, diag.List(others, "and"), choose(len(others) == 1, "runs", "run"))
	}
}

// noticeInlining warns that calls may be missed, if a function is inlined or if there is no
// DWARF to show whether it is.
func (f *userFinder) noticeInlining(isInlined bool) {
	switch {
	case isInlined:
		f.notice(optimisedAway, f)
	// Libraries are left out, because their users cannot inline the functions that they export.
	case f.program.Debug() == nil && !f.program.HasGo() && !f.program.IsLibrary() && len(f.match.Sites) > 0:
		f.notice("%s has no DWARF, so any calls that were inlined do not fire", f.program.Path)
	}
}

// noticeCopies warns of a fault that some inlined copies share. It names only the first.
func (f *userFinder) noticeCopies(copies []symbol.Place, fault string) {
	if len(copies) > 1 {
		fault += fmt.Sprintf("; so it is with %d more", len(copies)-1)
	}
	if len(copies) > 0 {
		f.notice("the inlined copy of %s at %s %s", copies[0].Func, f.where(copies[0].Address), fault)
	}
}

// Replaced returns the paths of probed files that now lead to a different file.
func (s *Sites) Replaced() (paths []string) {
	for _, p := range s.user.programs {
		if inode := s.user.inodeAt(p.Path); len(p.sites) > 0 && p.wasInPlace && inode != 0 && inode != p.ID.Inode {
			paths = append(paths, p.Path)
		}
	}
	slices.Sort(paths)
	return paths
}

// inodeAt returns the inode number of the file that the target sees at a path, or 0 if it sees none.
func (u *userSpace) inodeAt(path string) uint64 {
	file, err := u.view().Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	var status unix.Stat_t
	_ = unix.Fstat(int(file.Fd()), &status) // this cannot fail, since Open has just made the same call
	return status.Ino
}
