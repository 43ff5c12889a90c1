package site

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// The sites in this file are instructions inside functions: inlined copies, offsets and source lines. Only a plain
// kprobe can attach to such a place, and none of them has a return site.

const (
	inlinedHasNoReturn = "an inlined copy has no return"
	inlinedNeedsKprobe = "an inlined copy takes a kprobe"
	optimisedAway      = "%s has inlined copies, and does not fire where the compiler has optimised it away"
)

// addInlined adds the inlined copies of the given functions, and those of the query's name if it has no wildcard. A
// function that is always inlined has no symbol, so a wildcard never finds it.
func (f *finder) addInlined(functions []function) error {
	var names []string
	if !wildcard.In(f.name) {
		names = append(names, f.name)
	}
	for _, fn := range functions {
		names = append(names, fn.source)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) == 0 || strings.Contains(f.name, ".") {
		return nil
	}
	obstacle := ""
	switch {
	case f.wantsReturn():
		obstacle = inlinedHasNoReturn
	case f.kind.entry() == "fentry" || !f.support.kprobes():
		obstacle = inlinedNeedsKprobe
	}
	for _, file := range f.debug {
		places, err := file.Inlined(names)
		if err != nil {
			return &diag.MachineError{Problem: err.Error()}
		}
		f.addPlaces(places, obstacle, func(place symbol.Place) string { return qualified(file.Module, place.Func) })
	}
	return nil
}

// addPlaces adds a site for each place whose code is still in memory. If obstacle is not "", it records each such
// place as skipped for that reason instead.
func (f *finder) addPlaces(places []symbol.Place, obstacle string, name func(symbol.Place) string) {
	isLive := liveCode(f.table)
	added := map[*target.Site]bool{}
	for _, place := range places {
		around, offset, found := f.table.Lookup(place.Address)
		if found {
			around = f.functionAt(around)
		}
		// The compiler moves a function's unlikely paths to a separate symbol, NAME.cold. That code is in memory if
		// the function itself is.
		hot := around
		hot.Name, _, _ = strings.Cut(hot.Name, ".cold")
		if !found || !isLive(hot) {
			continue
		}
		where := fmt.Sprintf("%s+%#x", around.Name, offset)
		if obstacle != "" {
			f.skip(name(place)+" in "+where, obstacle)
			continue
		}
		site := f.insideSite(f.kind.name+":"+name(place), place.Func, around, offset, func() []target.Arg {
			args := slices.Clone(place.Args())
			for i := range args {
				if args[i].Loc.Kind == target.Unavailable {
					args[i].Loc.Reason += " (at " + where + ")"
				}
			}
			return args
		})
		if !added[site] {
			added[site], f.match.Sites = true, append(f.match.Sites, site)
		}
	}
}

// functionAt returns the function that starts at a symbol's address. The symbol itself may be a marker that shares
// the address.
func (f *finder) functionAt(s kallsyms.Symbol) kallsyms.Symbol {
	for _, alias := range f.table.At(s.Address) {
		if !wildcard.MatchesAny(markers, alias.Name) {
			return alias
		}
	}
	return s
}

func (f *finder) insideSite(name, function string, around kallsyms.Symbol, offset uint64, args func() []target.Arg) *target.Site {
	return f.intern(siteKey{name: name, address: around.Address + offset, apart: true}, func() *target.Site {
		return &target.Site{
			Name:    name,
			Func:    function,
			Hook:    target.Kprobe,
			Foreign: wildcard.MatchesAny(foreignFunctions, function),
			Attach:  target.Attachment{Symbol: around.Name, Module: around.Module, Address: around.Address, Offset: offset},
			Args:    sync.OnceValue(args),
		}
	})
}

// addOffsets adds the sites of a pattern kprobe:FUNC+OFFSET, one for each function of that name.
func (f *finder) addOffsets(functions []function) error {
	for _, fn := range functions {
		name := nameOfOffset(f.nameOf(fn), f.offset)
		if size := f.table.End(fn.Symbol) - fn.Address; !f.table.Hidden() && f.offset >= size {
			return &diag.Error{Message: fmt.Sprintf("kprobe:%s is past the function's end: it has %#x bytes", name, size)}
		}
		f.match.Sites = append(f.match.Sites, f.insideSite("kprobe:"+name, fn.source, fn.Symbol, f.offset, func() []target.Arg {
			return withCallTarget(f.variablesAt(fn), f.kernel.Target().Arch, f.kernelCallsites(fn.Symbol), fn.Address+f.offset)
		}))
	}
	f.match.Named = f.match.Sites
	return nil
}

// variablesAt returns the variables at the query's offset in a function.
func (f *finder) variablesAt(fn function) []target.Arg {
	if f.address == 0 { // A script that has found the place by code.calls needs no variables to be fetched.
		f.awaitKernelDWARF(fn.Module)
	}
	if debug := f.debugOf(fn.Module); debug != nil {
		if args, found := debug.Variables(fn.Address + f.offset); found {
			return args
		}
	}
	args := f.kernel.Target().Arch.EntryArgs(f.prototype(fn))
	for i := range args {
		args[i].Loc = target.Nowhere("past a function's entry, only DWARF says where it is; use reg(), or --vmlinux FILE")
	}
	return args
}

// addLine adds the sites of a pattern kprobe:FILE.c:LINE.
func (f *finder) addLine() error {
	if f.awaitKernelDWARF(f.likelyModules()...); len(f.debug) == 0 {
		return noMatchBecause(kernel.NoDWARF(f.String()))
	}
	var lines []symbol.SourceLine
	for _, file := range f.debug {
		found, err := file.Line(f.name, f.line)
		if err != nil {
			return &diag.MachineError{Problem: err.Error()}
		}
		lines = append(lines, found...)
	}
	if err := checkOneSource(f.request, f.name, lines); err != nil {
		return err
	}
	var places []symbol.Place
	for _, line := range lines {
		places = append(places, line.Places...)
	}
	f.addPlaces(places, "", func(symbol.Place) string { return fmt.Sprintf("%s:%d", f.name, f.line) })
	if len(f.match.Sites) == 0 {
		return noMatch(f.request, func() string { return f.lineHint(lines) })
	}
	if slices.ContainsFunc(lines, func(line symbol.SourceLine) bool { return line.Inlined }) {
		f.match.Notices = append(f.match.Notices, fmt.Sprintf(optimisedAway, f))
	}
	return nil
}

// checkOneSource fails if the file name in a pattern matches more than one source file.
func checkOneSource(r request, source string, lines []symbol.SourceLine) error {
	var files []string
	for _, line := range lines {
		files = append(files, line.File)
	}
	slices.Sort(files)
	if files = slices.Compact(files); len(files) < 2 {
		return nil
	}
	// Strip the folder that all the paths share, which is usually where they were built.
	common := files[0]
	for !strings.HasPrefix(files[len(files)-1], common) || common != "" && !strings.HasSuffix(common, "/") {
		common = common[:len(common)-1]
	}
	const maxNamed = 6
	var names []string
	for _, file := range files[:min(len(files), maxNamed)] {
		names = append(names, strings.TrimPrefix(file, common))
	}
	return &diag.Error{
		Message: fmt.Sprintf("%s: %d source files are named %s", r, len(files), source),
		Hint:    "give more of the path, as in " + diag.List(names, "or"),
	}
}

func (f *finder) lineHint(lines []symbol.SourceLine) string {
	if len(lines) == 0 {
		return fmt.Sprintf("no code of the kernel or of a loaded module comes from a file %s", f.name)
	}
	if slices.ContainsFunc(lines, func(line symbol.SourceLine) bool { return len(line.Places) > 0 }) {
		return "that line is only in code for booting, which has been freed"
	}
	return nearestLines("kprobe:", f.name, lines)
}

// nearestLines returns a hint that offers the closest lines, before and after, on which a statement starts.
func nearestLines(prefix, source string, lines []symbol.SourceLine) string {
	before, after := 0, 0
	for _, line := range lines {
		before = max(before, line.Before)
		if after == 0 || line.After != 0 && line.After < after {
			after = line.After
		}
	}
	var near []string
	for _, line := range []int{before, after} {
		if line != 0 {
			near = append(near, fmt.Sprintf("%s:%d", source, line))
		}
	}
	return strings.TrimSuffix("no statement starts on that line; "+offer(prefix, near), "; ")
}
