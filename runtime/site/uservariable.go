package site

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/binary/symbol"
)

// Variables finds the variables of user programs for one probe. It implements target.Variables.
type Variables struct {
	sites *Sites
	// found saves searching a file's symbols again for each site, and in each round of checking.
	found map[variableKey]*target.Variable
}

type variableKey struct {
	// sitePath is the path of the site's file, or "" for a site that is not in user code.
	sitePath, name string
}

// Variables returns a new finder.
func (s *Sites) Variables() *Variables { return &Variables{s, map[variableKey]*target.Variable{}} }

// Variable returns the variable that "[FILE:]NAME" means at a site.
func (v *Variables) Variable(at *target.Site, name string) (_ *target.Variable, err error) {
	key := variableKey{at.Attach.Path, name}
	if v.found[key] == nil {
		v.found[key], err = v.sites.user.variable(v.sites.user.programAt(at.Attach.Path), name)
	}
	return v.found[key], err
}

// variable looks for a variable. own is the site's program, or nil.
func (u *userSpace) variable(own *program, text string) (*target.Variable, error) {
	file, name, hasFile := strings.Cut(text, ":")
	if !hasFile || strings.HasPrefix(name, ":") { // The colon is part of a C++ name.
		file, name = "", text
	}
	programs, err := u.programsFor(file, own)
	if err != nil {
		return nil, err
	}
	var paths, known []string
	for _, p := range programs {
		found := p.Variables(name)
		if len(found) == 0 && p.IsStripped() {
			u.awaitDebugFileOf(p)
			found = p.Variables(name)
		}
		if len(found) > 0 {
			return u.describeVariable(p, name, found)
		}
		paths, known = append(paths, p.Path), append(known, p.VariableNames()...)
	}
	hint := cmp.Or(diag.DidYouMean(name, known), "a library's variable is named as in libc:errno; one that the compiler has optimised out has no address")
	if last := programs[len(programs)-1]; last.IsStripped() && file != "" {
		hint = last.Path + " is stripped, and names only what it exports; " + last.DebugFileAdvice()
	}
	return nil, &diag.Error{Message: fmt.Sprintf("there is no variable '%s' in %s", name, diag.List(paths, "or")), Hint: hint}
}

// programsFor returns the programs in which to look for a variable of a FILE, which may be "".
func (u *userSpace) programsFor(file string, own *program) ([]*program, error) {
	// A bare name may stand for a copy of the file in each container. The site's is the one that counts.
	if own != nil && slices.Contains(u.named[file], own) {
		return []*program{own}, nil
	}
	if file != "" {
		found, err := u.view().Find(file)
		if missing, isMissing := errors.AsType[*locate.NotFoundError](err); isMissing {
			return nil, &diag.Error{Message: err.Error(), Hint: cmp.Or(diag.DidYouMean(file, missing.Known), "FILE is a path, a program on PATH, or a library such as libc")}
		} else if err != nil {
			return nil, &diag.Error{Message: err.Error()}
		}
		return []*program{u.adopt(found)}, nil
	}
	programs := []*program{own}
	if executable, err := u.view().Executable(); err == nil {
		programs = append(programs, u.adopt(executable))
	}
	if programs = slices.Compact(slices.DeleteFunc(programs, func(p *program) bool { return p == nil })); len(programs) == 0 {
		return nil, &diag.Error{Message: "neither the site nor a target says which program has the variable", Hint: `name its file, as in "libc:errno", or trace a command or -p PID`}
	}
	return programs, nil
}

func (u *userSpace) describeVariable(p *program, name string, found []symbol.Variable) (*target.Variable, error) {
	if len(found) > 1 {
		return nil, &diag.Error{
			Message: fmt.Sprintf("%s has %d variables named '%s'", p.Path, len(found), name),
			Hint:    "take the address of a neighbour that nm shows with uaddr, add the distance, and cast that",
		}
	}
	storage, err := p.StorageOf(found[0].Address, found[0].ThreadLocal)
	if err != nil {
		return nil, &diag.Error{Message: fmt.Sprintf("cannot find '%s' of %s: %v", name, p.Path, err)}
	}
	image := target.Image{Path: p.Path, Inode: uint32(p.ID.Inode), Size: p.Identity.Size(), PageSize: int64(os.Getpagesize()), UsesMusl: p.UsesMusl()}
	if i := slices.IndexFunc(p.Segments(), func(s symbol.Segment) bool { return s.IsCode }); i >= 0 {
		code := p.Segments()[i]
		image.CodeEnd, image.CodeShift = int64(code.Offset+code.Size), int64(code.Address-code.Offset)
	}
	return &target.Variable{
		File: image, Storage: storage.Kind, Slot: storage.Slot, Offset: storage.Offset, Size: int64(found[0].Size),
		Type: sync.OnceValue(func() btf.Type {
			u.awaitDebugFileOf(p)
			return p.VariableType(name, found[0])
		}),
	}, nil
}
