package site

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// A query is a parsed pattern for kernel functions.
type query struct {
	request
	module string // a pattern; "" matches every module
	name   string // a pattern for functions, or a source file if line is set
	// address is where the function starts, if the pattern names a single copy, and otherwise 0.
	address uint64
	offset  uint64
	line    int
}

// vmlinux is the module name by which a pattern selects the kernel itself.
const vmlinux = "vmlinux"

var (
	functionForm = regexp.MustCompile(`^(?:([\w*?-]+):)?([\w.*?$]+(?:@0x[[:xdigit:]]{1,16})?)(?:\+(\w+))?$`)
	lineForm     = regexp.MustCompile(`^(?:([\w*?-]+):)?([^:*?]+\.[chS]):([1-9]\d{0,8})$`)
)

func parseQuery(r request) (query, error) {
	q := query{request: r}
	parts := lineForm.FindStringSubmatch(r.rest)
	if parts != nil {
		q.line, _ = strconv.Atoi(parts[3])
	} else if parts = functionForm.FindStringSubmatch(r.rest); parts == nil {
		return q, r.malformed()
	} else if parts[3] != "" {
		var err error
		if q.offset, err = strconv.ParseUint(parts[3], 0, 32); err != nil || wildcard.In(parts[2]) {
			return q, r.malformed()
		}
	}
	q.module = kernel.ModuleName(parts[1])
	q.name, q.address = splitCopy(parts[2])
	switch {
	case q.line == 0 && q.offset == 0:
		return q, nil
	case r.Span:
		return q, cannotPair(r)
	case r.kind.name != "kprobe":
		return q, &diag.Error{Message: fmt.Sprintf("%s: only a kprobe goes inside a function", r), Hint: "use kprobe:" + r.rest}
	}
	return q, nil
}

func (q query) matchesModule(module string) bool {
	return q.module == "" || wildcard.Matches(q.module, module) && module != "" || module == "" && wildcard.Matches(q.module, vmlinux)
}

// wantsReturn reports whether the query needs a function's return, as spans and return sites do.
func (q query) wantsReturn() bool {
	return q.Span || q.kind.entryKind != ""
}

// A function is one copy of a kernel function that has code of its own.
type function struct {
	kallsyms.Symbol
	// source is the function's name in the C source. The symbol of a clone that the compiler made has a suffix
	// after that name.
	source string
	// unique says that no other symbol in the kernel or any module has this name. ambiguous says that another
	// function in the same module has it, so that BTF's entry for the name may describe either.
	unique, ambiguous bool
}

func (f function) isClone() bool {
	return f.source != f.Name
}

// cloneSuffix matches the suffixes of clones, which are specialised copies that replace a whole function. It leaves
// out ".part", which is only the tail of a function and is called by the function itself. Probing both would count
// a call twice.
var cloneSuffix = regexp.MustCompile(`(\.(isra|constprop|llvm|lto_priv)\.\d+)+$`)

func sourceName(name string) string {
	if !strings.Contains(name, ".") {
		return name
	}
	return cloneSuffix.ReplaceAllString(name, "")
}

// matchesName reports whether a symbol is a whole function, or a clone of one, that the query names. To match a
// fragment such as f.part.0, the pattern must itself contain a dot.
func (q query) matchesName(name string) bool {
	if strings.Contains(q.name, ".") || q.offset != 0 {
		return wildcard.Matches(q.name, name)
	}
	if q.SymbolsOnly && !wildcard.Matches(q.name, name) {
		return false
	}
	first, _, _ := strings.Cut(name, ".")
	return wildcard.Matches(q.name, first) && sourceName(name) == first
}

// markers are symbols that lie among the code but are not the start of a function in the running kernel, such as
// padding, section boundaries and cold paths.
const markers = `__pfx_* __cfi_* __SCT__* __kvm_nvhe_* __efistub_* __pi_* *.cold *.cold.*
	_text _stext _etext _sinittext _einittext __*_text_start __*_text_end`

// liveCode returns a function that reports whether a symbol is a function that is still in memory. The kernel frees
// the code between _sinittext and _einittext after booting, but keeps its symbols.
func liveCode(table *kallsyms.Table) func(kallsyms.Symbol) bool {
	var initStart, initEnd, textEnd uint64
	for _, s := range table.All() {
		switch s.Name {
		case "_sinittext":
			initStart = s.Address
		case "_einittext":
			initEnd = s.Address
		case "_etext":
			textEnd = s.Address
		}
	}
	return func(s kallsyms.Symbol) bool {
		generated := s.Module == "bpf" || strings.HasPrefix(s.Module, "__builtin__")
		// The linker script defines some variables, such as jiffies, as symbols of code.
		beyond := s.Module == "" && textEnd != 0 && s.Address > textEnd
		return s.IsCode() && !generated && !beyond && (s.Address < initStart || initEnd <= s.Address) && !wildcard.MatchesAny(markers, s.Name)
	}
}

// findFunctions returns the functions that a query matches. Of several names for one address, it keeps the first.
func findFunctions(table *kallsyms.Table, q query) []function {
	isLive := liveCode(table)
	inKernel, inModule := map[string]int{}, map[string]int{}
	var found []function
	for _, s := range table.All() {
		if !q.matchesName(s.Name) {
			continue
		}
		inKernel[s.Name]++
		if s.IsCode() {
			inModule[qualified(s.Module, s.Name)]++
		}
		if q.matchesModule(s.Module) && isLive(s) {
			found = append(found, function{Symbol: s, source: sourceName(s.Name)})
		}
	}
	for i, f := range found {
		found[i].unique, found[i].ambiguous = inKernel[f.Name] == 1, inModule[qualified(f.Module, f.Name)] > 1
	}
	return slices.CompactFunc(found, func(a, b function) bool { return a.Address == b.Address && a.Address != 0 })
}

// matchFunctions is findFunctions for a query of any form.
func (s *Sites) matchFunctions(table *kallsyms.Table, q query) ([]function, error) {
	if q.address == 0 {
		return findFunctions(table, q), nil
	}
	x, err := s.kernelIndex()
	if err != nil {
		return nil, err
	}
	return x.copyOf(q), nil
}

// nameOf returns how the name of a site spells one of the query's functions.
func (q query) nameOf(fn function) string {
	if q.address != 0 {
		return nameOfCopy(qualified(fn.Module, fn.Name), fn.Address)
	}
	return qualified(fn.Module, fn.Name)
}

// functions resolves kernel:, kprobe:, kretprobe:, fentry: and fexit: patterns.
func (s *Sites) functions(r request) (Match, error) {
	q, err := parseQuery(r)
	if err != nil {
		return Match{}, err
	}
	// Reading /proc/kallsyms is slow, so load the kernel's types at the same time.
	if s.support.kprobes() {
		s.kernel.PreloadFunctions(wildcard.In(q.name))
	}
	if err := s.checkSupport(r); err != nil {
		return Match{}, err
	}
	_ = s.kernel.CheckTypes() // Without types, probes can still read arguments by position.
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return Match{}, err
	}
	debug, err := s.debugFiles(q)
	if err != nil {
		return Match{}, err
	}
	f := &finder{Sites: s, query: q, table: table, debug: debug}
	var matched []function
	if q.line == 0 {
		matched, err = s.matchFunctions(table, q)
	}
	switch {
	case err != nil:
	case q.line != 0:
		err = f.addLine()
	case q.offset != 0:
		err = f.addOffsets(matched)
	default:
		if len(matched) == 0 && q.address == 0 && f.mayBeInlined() {
			f.awaitKernelDWARF(f.likelyModules()...)
		}
		err = f.addCopies(matched)
	}
	if err != nil {
		return Match{}, err
	}
	return f.result()
}

// debugFiles returns the DWARF files of the modules that the query matches. Listing a wildcard's matches needs only
// their names, so it opens none.
func (s *Sites) debugFiles(q query) ([]kernel.DebugFile, error) {
	if q.listing && wildcard.In(q.name) {
		return nil, nil
	}
	files, err := s.kernel.DebugFiles()
	return slices.DeleteFunc(slices.Clone(files), func(file kernel.DebugFile) bool { return !q.matchesModule(file.Module) }), err
}

// A finder gathers the sites of one query.
type finder struct {
	*Sites
	query
	table *kallsyms.Table
	debug []kernel.DebugFile
	match Match
}

func (f *finder) skip(name, reason string) {
	f.match.Skipped = append(f.match.Skipped, Skip{f.kind.name + ":" + name, reason})
}

func (f *finder) result() (Match, error) {
	match := f.match
	if len(match.Sites) == 0 && len(match.Skipped) == 0 {
		return Match{}, noMatch(f.request, f.hint)
	}
	if len(match.Sites) == 0 {
		problem := &diag.Error{Message: fmt.Sprintf("cannot probe %s: %s", match.Skipped[0].Name, match.Skipped[0].Reason)}
		switch {
		case match.Skipped[0].Reason == inlinedHasNoReturn:
			problem.Hint = "probe() takes kprobe:" + f.rest
		case f.kind.entry() == "fentry" && match.Skipped[0].Reason != untraceable && f.support.kprobes():
			problem.Hint = fmt.Sprintf("use %s:%s", f.kind.asKprobe(), f.rest)
		}
		return Match{}, noMatchBecause(problem)
	}
	match.Method = describeHooks(match.Sites)
	if !f.listing && f.kind.entry() != "kprobe" && f.support.avoidsTrampolines(f.wantsReturn()) {
		match.Method += ", since this kernel preempts fentry programs"
	}
	return match, nil
}

// hint explains to the user why no function matches the query.
func (f *finder) hint() string {
	if mistake := f.plainMistake(); mistake != "" || wildcard.In(f.name) {
		return mistake
	}
	if len(f.debug) > 0 {
		return "its module may not be loaded"
	}
	return "its module may not be loaded, or the compiler has inlined it; with --vmlinux FILE gtr finds inlined copies"
}

// plainMistake returns the hint for a name that the kernel's symbols show to be wrong, or "".
func (f *finder) plainMistake() string {
	prefix, modules := f.kind.name+":", kernel.LoadedModules()
	if !slices.ContainsFunc(append(modules, ""), f.matchesModule) {
		return strings.TrimSuffix(fmt.Sprintf("no module %s is loaded; %s", f.module, diag.DidYouMean(f.module, modules)), "; ")
	}
	if f.address != 0 {
		return "no function of that name starts at that address; addresses change at each boot"
	}
	isLive := liveCode(f.table)
	var names []string
	for _, s := range f.table.All() {
		stem, _, _ := strings.Cut(s.Name, ".")
		switch {
		case stem == f.name && (!s.IsCode() || s.Name == "jiffies"):
			return fmt.Sprintf("in the kernel %s is a variable, which kvar(%[1]q) reads; a program's function is uprobe:FILE:%[1]s", s.Name)
		case stem == f.name && isLive(s) && !f.matchesModule(s.Module):
			return offer(prefix, []string{qualified(s.Module, s.Name)})
		case stem == f.name && isLive(s):
			return fmt.Sprintf("the compiler has inlined its start; %s%s is the rest, and --vmlinux finds the inlined copies", prefix, s.Name)
		case s.Name == f.name:
			return "it starts no function of the running kernel: the code for booting is freed"
		case s.IsCode() && stem == sourceName(s.Name) && !strings.HasPrefix(stem, "__pfx_"):
			names = append(names, stem)
		}
	}
	if call := syscallOfEntryPoint(f.name); slices.Contains(syscallNames(f.kernel.Target().Arch.Name), call) {
		return "for the system call, use syscall:" + call
	}
	return suggest(prefix, f.name, names)
}
