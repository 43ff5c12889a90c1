package site

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/binary/symname"
)

// This file resolves the sites in a user program that are not named by a function's symbol:
// inlined copies, source lines, offsets and addresses.

var (
	userLineForm   = regexp.MustCompile(`^([^:*?]+\.[\w+]+):([1-9]\d{0,8})$`)
	userOffsetForm = regexp.MustCompile(`^(?:(.*[^+])\+(0x[[:xdigit:]]+|\d+)|(0x[[:xdigit:]]+))$`)
)

// where returns an address as FUNC+OFFSET, for messages.
func (f *userFinder) where(address uint64) string {
	if around, named := f.program.Around(address); named {
		return fmt.Sprintf("%s+%#x", around.Name(), address-around.Address)
	}
	return fmt.Sprintf("%#x", address)
}

// addInlined adds the inlined copies of the function, and reports whether there are any.
func (f *userFinder) addInlined() bool {
	places, err := f.program.InlinedCopies(f.name)
	if err != nil {
		f.notice("%v; gtr goes by the symbols alone", err)
	}
	var repeating, doubtful []symbol.Place
	for _, place := range places {
		if f.wantsReturn() {
			f.skip(place.Func+" in "+f.where(place.Address), inlinedHasNoReturn)
			continue
		}
		f.addPlace(place.Func, place)
		if probepoint.MayRepeat(f.program.Binary, place.Address, place.Ranges) {
			repeating = append(repeating, place)
		} else if place.Doubtful {
			doubtful = append(doubtful, place)
		}
	}
	f.noticeCopies(repeating, "starts a loop, and may fire at each turn")
	f.noticeCopies(doubtful, "has no instruction of its own, and may fire when its line runs without it")
	return len(places) > 0
}

// addPlace adds a site at an address from the debugging information. That may be wrong, so it
// first checks that an instruction starts there.
func (f *userFinder) addPlace(name string, place symbol.Place) {
	probed, err := probepoint.Probeable(f.program.Binary, place.Address)
	if err = cmp.Or(probepoint.CheckStart(f.program.Binary, place.Address), err); err != nil {
		f.skip(name+" in "+f.where(place.Address), err.Error())
		return
	}
	site := f.intern(userKey{what: name, address: place.Address, inside: true}, name, func(site *target.Site) {
		around, _ := f.program.Extent(probed)
		site.Func, site.Attach.Offsets = place.Func, f.offsets(probed)
		site.Code = target.CodeInfo{AtEntry: around.Address == probed && !f.program.HasFrame(probed), Go: f.program.IsGo(probed)}
		site.Args = sync.OnceValue(func() []target.Arg { return f.movedTo(probed, place) })
		f.placeLoop(site, func() (probepoint.Loop, error) {
			if place.Opens {
				return probepoint.FindLoop(f.program.Binary, around, probed)
			}
			return probepoint.FindBypasses(f.program.Binary, place.Address, probed)
		})
	})
	f.add(site)
}

// movedTo returns a place's variables, adjusted for a probe that may be on a later instruction.
// For a variable that is unavailable, it adds the copy's location to the reason.
func (f *userFinder) movedTo(probed uint64, place symbol.Place) []target.Arg {
	args := slices.Clone(place.Args())
	for i := range args {
		switch loc := &args[i].Loc; {
		case loc.Kind == target.Unavailable:
			loc.Reason += " (at " + f.where(place.Address) + ")"
		case (loc.Kind == target.Sum || loc.Kind == target.Indirect) && loc.Register == f.program.Arch.InstructionPointer:
			loc.Offset -= int64(probed - place.Address)
		}
	}
	return args
}

// atLine resolves uprobe:FILE:SRC.c:LINE.
func (f *userFinder) atLine(source, digits string) (Match, error) {
	if err := f.onlyEntries(); err != nil {
		return Match{}, err
	}
	if f.program.Debug() == nil {
		return Match{}, noMatchBecause(&diag.Error{Message: fmt.Sprintf("%s needs DWARF", f), Hint: f.program.NoDWARF().Error()})
	}
	line, _ := strconv.Atoi(digits)
	lines, err := f.program.Debug().Line(source, line)
	if err != nil {
		return Match{}, &diag.Error{Message: fmt.Sprintf("%s: %v", f, err)}
	}
	if err := checkOneSource(f.request, source, lines); err != nil {
		return Match{}, err
	}
	for _, found := range lines {
		for _, place := range found.Places {
			if f.program.IsCode(place.Address) {
				f.addPlace(f.name, f.asEntry(place))
			}
		}
	}
	f.noticeInlining(len(f.match.Sites) > 0 && slices.ContainsFunc(lines, func(found symbol.SourceLine) bool { return found.Inlined }))
	return f.finish(func() string {
		if len(lines) == 0 {
			return fmt.Sprintf("no code of %s comes from a file %s", f.program.Path, source)
		}
		return nearestLines(f.siteName("uprobe", ""), source, lines)
	})
}

// asEntry treats a line at the very start of a function as the function's entry. Unoptimised
// code has not stored its variables there yet, and Go runs that code again after growing the stack.
func (f *userFinder) asEntry(place symbol.Place) symbol.Place {
	around, _ := f.program.Extent(place.Address)
	if around.Address != place.Address || place.Inlined || f.program.HasFrame(place.Address) {
		place.Opens = false
		return place
	}
	entry, err := probepoint.Entry(f.program.Binary, around)
	if err != nil {
		return place
	}
	declared := place.Args
	place.Address, place.Args = entry, func() []target.Arg {
		args := slices.Clone(declared())
		if f.program.IsOptimised(entry) {
			return args
		}
		for i := range args {
			args[i].Loc = target.Nowhere("it has no value yet")
		}
		return append(slices.Clone(f.program.Signature(around, entry).Args), slices.DeleteFunc(args, func(arg target.Arg) bool { return !arg.Unnumbered })...)
	}
	return place
}

// atOffset resolves uprobe:FILE:FUNC+OFFSET. If name is "", it resolves uprobe:FILE:0xADDRESS.
func (f *userFinder) atOffset(name, digits string) (Match, error) {
	offset, err := strconv.ParseUint(digits, 0, 64)
	if err != nil || symname.NewPattern(name).IsWild() {
		return Match{}, f.malformed()
	}
	functions := f.functions(name)
	if name == "" {
		around, found := f.program.Extent(offset)
		if !f.program.IsCode(offset) {
			return Match{}, &diag.Error{Message: fmt.Sprintf("%s: %s has no code at that address", f, f.program.Path), Hint: "give it as nm and objdump print it, not as it is in a process"}
		} else if !found {
			return Match{}, &diag.Error{Message: fmt.Sprintf("%s: %v", f, probepoint.CheckStart(f.program.Binary, offset))}
		}
		functions, offset = []userFunction{{Function: around, source: cmp.Or(around.Name(), digits), shown: digits}}, offset-around.Address
	}
	for _, fn := range functions {
		if offset == 0 && !isCopy(name) {
			f.addFunction(fn, false)
		} else if err := f.addOffset(fn, offset); err != nil {
			return Match{}, err
		}
	}
	f.match.Named = f.match.Sites
	f.name = name
	return f.finish(f.functionHint)
}

func (f *userFinder) addOffset(fn userFunction, offset uint64) error {
	if err := f.onlyEntries(); err != nil {
		return err
	}
	if offset >= fn.Size {
		return &diag.Error{Message: fmt.Sprintf("%s is past the function's end: it has %#x bytes", f, fn.Size)}
	}
	address := fn.Address + offset
	if err := probepoint.CheckStart(f.program.Binary, address); err != nil {
		return &diag.Error{Message: fmt.Sprintf("%s: %v", f, err), Hint: "take the place from objdump -d " + f.program.Path}
	}
	f.addPlace(f.name, symbol.Place{Func: fn.source, Address: address, Args: func() []target.Arg {
		args, err := f.program.InScope(address)
		if err != nil {
			args = f.program.Arch.EntryArgs(nil)
			for i := range args {
				args[i].Loc = target.Nowhere("past a function's entry, only DWARF says where it is; use reg()")
			}
		}
		return withCallTarget(args, f.program.Arch, probepoint.Callsites(f.program.Binary, fn.Function), address)
	}})
	return nil
}
