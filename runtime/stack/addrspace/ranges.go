package addrspace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/mapwatch"
)

// kernelFile is the file name that stands for the kernel and its modules in a pattern.
const kernelFile = "vmlinux"

// Ranges returns the code of the functions that a pattern of the form [FILE:]FUNC names. It
// implements target.Code. With no FILE, it searches the target's program and then the kernel.
func (s *Space) Ranges(pattern string) (ranges []target.CodeRange, err error) {
	// The compiler asks again for each site.
	if ranges = s.ranges[pattern]; ranges == nil {
		ranges, err = s.findRanges(pattern)
		s.ranges[pattern] = ranges
	}
	return ranges, err
}

func (s *Space) findRanges(pattern string) ([]target.CodeRange, error) {
	name, function := splitPattern(pattern)
	if name == kernelFile {
		return s.kernelRanges(function, "the kernel", nil)
	}
	view, program := s.targetView()
	defer func() { _ = view.Close() }()
	if name == "" && program == "" {
		return s.kernelRanges(function, "the kernel", nil)
	}
	file, err := view.Find(cmp.Or(name, program))
	if err != nil && name == "" { // the command may be a script
		return s.kernelRanges(function, "the kernel", nil)
	}
	if missing, ok := errors.AsType[*locate.NotFoundError](err); ok {
		return nil, diag.Errorf(diag.Span{}, "%v", err).WithHint(diag.DidYouMean(name, missing.Known))
	} else if err != nil {
		return nil, diag.Errorf(diag.Span{}, "%v", err)
	}
	module, found := filepath.Base(file.Path), file.Ranges(function)
	if len(found) == 0 && name != "" && file.IsStripped() {
		file.FetchDebugFile(s.config.DebugServers).Wait()
		found = file.Ranges(function)
	}
	if len(found) == 0 {
		var known []string
		for _, f := range file.Functions() {
			known = append(known, f.Name())
		}
		_ = file.Close()
		if name == "" {
			return s.kernelRanges(function, module+" or the kernel", known)
		}
		return nil, noFunction(function, module, known)
	}
	number := s.pin(file)
	if number == 0 {
		return nil, diag.Errorf(diag.Span{}, "gtr cannot keep track of %s: it has met too many files", module)
	}
	ranges := make([]target.CodeRange, len(found))
	for i, r := range found {
		ranges[i] = target.CodeRange{Start: uint64(number.Frame(r.Start)), End: uint64(number.Frame(r.End))}
	}
	return ranges, nil
}

// splitPattern splits FILE:FUNC at the first colon, unless that is part of a C++ "::".
func splitPattern(pattern string) (file, function string) {
	if file, function, found := strings.Cut(pattern, ":"); found && !strings.HasPrefix(function, ":") {
		return file, function
	}
	return "", pattern
}

// targetView returns the target's view and its program, or gtr's own view and "".
func (s *Space) targetView() (view *locate.View, program string) {
	if s.config.Process != nil {
		if view, listed := mapwatch.ViewOf(s.config.Process.PID()); view != nil {
			program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", listed))
			return view, strings.TrimSuffix(program, locate.DeletedMark)
		}
	}
	view = locate.Own()
	if len(s.config.Argv) > 0 {
		if path, _ := exec.LookPath(s.config.Argv[0]); path != "" {
			view.Program, _ = filepath.Abs(path)
		}
	}
	return view, view.Program
}

// kernelRanges returns the code of the kernel functions that match. If there is none, the
// error names searched as the place where gtr looked, and suggests a name from known or from
// the kernel.
func (s *Space) kernelRanges(function, searched string, known []string) (ranges []target.CodeRange, err error) {
	symbols, err := s.config.Kernel.Kallsyms()
	if err != nil {
		return nil, err
	}
	for _, symbol := range symbols.All() {
		if !symbol.IsCode() {
			continue
		}
		// The compiler's clones and parts, such as f.isra.0 and f.cold, are f's code too.
		name, _, _ := strings.Cut(symbol.Name, ".")
		if !wildcard.Matches(function, name) && !wildcard.Matches(function, symbol.Name) {
			if ranges == nil {
				known = append(known, name)
			}
		} else if last := len(ranges) - 1; last >= 0 && ranges[last].End >= symbol.Address {
			ranges[last].End = symbols.End(symbol)
		} else {
			ranges = append(ranges, target.CodeRange{Start: symbol.Address, End: symbols.End(symbol)})
		}
	}
	switch {
	case ranges == nil:
		return nil, noFunction(function, searched, known)
	case symbols.Hidden():
		return nil, &diag.MachineError{
			Problem: "the kernel hides its functions' addresses from this user",
			Remedy:  "run as root, with kernel.kptr_restrict below 2",
		}
	}
	return ranges, nil
}

func noFunction(pattern, searched string, known []string) error {
	hint := cmp.Or(diag.DidYouMean(pattern, known), "a library's function is named as in libc:malloc; one that was inlined everywhere has no code of its own")
	return diag.Errorf(diag.Span{}, "no function in %s matches '%s'", searched, pattern).WithHint(hint)
}
