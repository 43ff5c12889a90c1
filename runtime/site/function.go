package site

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gtr/dsl/diag"
	"gtr/runtime/binary/kallsyms"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// A query is a pattern for kernel functions, taken apart.
type query struct {
	request
	module string // a pattern; "" for any
	name   string // a pattern, or a source file
	offset uint64
	line   int
}

// vmlinux is what patterns call the kernel proper.
const vmlinux = "vmlinux"

var (
	functionForm = regexp.MustCompile(`^(?:([\w*?-]+):)?([\w.*?$]+)(?:\+(\w+))?$`)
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
	q.module, q.name = kernel.ModuleName(parts[1]), parts[2]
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

func (q query) takesModule(module string) bool {
	return q.module == "" || wildcard.Matches(q.module, module) && module != "" || module == "" && wildcard.Matches(q.module, vmlinux)
}

// wantsReturn reports whether the query is of no use at a place that has no return.
func (q query) wantsReturn() bool {
	return q.Span || q.kind.instead != ""
}

// A function is one copy of a kernel function that has code of its own.
type function struct {
	kallsyms.Symbol
	// source is its name in C. A compiler's clone has a suffix after that.
	source string
	// unique says that no other symbol has its name, and twin that another
	// function of its module has, so that BTF may describe either.
	unique, twin bool
}

func (f function) isClone() bool {
	return f.source != f.Name
}

// cloneSuffix matches the copies that stand in for a whole function. A ".part"
// is only its tail, which the function itself calls.
var cloneSuffix = regexp.MustCompile(`(\.(isra|constprop|llvm|lto_priv)\.\d+)+$`)

func sourceName(name string) string {
	if !strings.Contains(name, ".") {
		return name
	}
	return cloneSuffix.ReplaceAllString(name, "")
}

// takesName leaves out the pieces of functions, unless the pattern has a dot.
func (q query) takesName(name string) bool {
	if strings.Contains(q.name, ".") || q.offset != 0 {
		return wildcard.Matches(q.name, name)
	}
	first, _, _ := strings.Cut(name, ".")
	return wildcard.Matches(q.name, first) && sourceName(name) == first
}

// markers are symbols among the code that start no function of the running kernel.
const markers = `__pfx_* __cfi_* __SCT__* __kvm_nvhe_* __efistub_* __pi_* *.cold *.cold.*
	_text _stext _etext _sinittext _einittext __*_text_start __*_text_end`

// liveCode returns a test for symbols that are functions, and are still in memory.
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
		return s.IsCode() && !generated && !beyond && (s.Address < initStart || initEnd <= s.Address) && !matchesAny(markers, s.Name)
	}
}

// findFunctions returns what a query matches, each address once.
func findFunctions(table *kallsyms.Table, q query) []function {
	isLive := liveCode(table)
	inKernel, inModule := map[string]int{}, map[string]int{}
	var found []function
	for _, s := range table.All() {
		if !q.takesName(s.Name) {
			continue
		}
		inKernel[s.Name]++
		if s.IsCode() {
			inModule[qualified(s.Module, s.Name)]++
		}
		if q.takesModule(s.Module) && isLive(s) {
			found = append(found, function{Symbol: s, source: sourceName(s.Name)})
		}
	}
	for i, f := range found {
		found[i].unique, found[i].twin = inKernel[f.Name] == 1, inModule[qualified(f.Module, f.Name)] > 1
	}
	return slices.CompactFunc(found, func(a, b function) bool { return a.Address == b.Address && a.Address != 0 })
}

// functions resolves kernel:, kprobe:, kretprobe:, fentry: and fexit: patterns.
func (s *Sites) functions(r request) (Match, error) {
	q, err := parseQuery(r)
	if err != nil {
		return Match{}, err
	}
	// The kernel takes long to list its symbols, and the types are read meanwhile.
	var table *kallsyms.Table
	var reading sync.WaitGroup
	reading.Go(func() { table, err = s.kernel.Kallsyms() })
	lack := s.checkMeans(r)
	_ = s.kernel.CheckTypes() // without them, arguments go by position
	reading.Wait()
	if err := cmp.Or(lack, err); err != nil {
		return Match{}, err
	}
	debug, err := s.debugFiles(q)
	if err != nil {
		return Match{}, err
	}
	f := &finder{Sites: s, query: q, table: table, debug: debug}
	switch {
	case q.line != 0:
		err = f.addLine()
	case q.offset != 0:
		err = f.addOffsets(findFunctions(table, q))
	default:
		err = f.addCopies(findFunctions(table, q))
	}
	if err != nil {
		return Match{}, err
	}
	return f.result()
}

// debugFiles returns those of the query's modules. A list of names needs none.
func (s *Sites) debugFiles(q query) ([]kernel.DebugFile, error) {
	if q.listing && wildcard.In(q.name) {
		return nil, nil
	}
	files, err := s.kernel.DebugFiles()
	return slices.DeleteFunc(slices.Clone(files), func(file kernel.DebugFile) bool { return !q.takesModule(file.Module) }), err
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
		return Match{}, noMatch(f.request, f.hint())
	}
	if len(match.Sites) == 0 {
		problem := &diag.Error{Message: fmt.Sprintf("cannot probe %s: %s", match.Skipped[0].Name, match.Skipped[0].Reason)}
		switch {
		case match.Skipped[0].Reason == inlinedHasNoReturn:
			problem.Hint = "probe() takes kprobe:" + f.rest
		case f.kind.entry() == "fentry" && match.Skipped[0].Reason != untraceable && f.means.kprobes():
			problem.Hint = fmt.Sprintf("use %s:%s", f.kind.asKprobe(), f.rest)
		}
		return Match{}, noMatchError{problem}
	}
	match.Means = describeMeans(match.Sites)
	if !f.listing && f.kind.entry() != "kprobe" && f.means.shunsTrampolines(f.wantsReturn()) {
		match.Means += ", since this kernel preempts fentry programs"
	}
	return match, nil
}

// hint explains why nothing has the query's name.
func (f *finder) hint() string {
	prefix, modules := f.kind.name+":", kernel.LoadedModules()
	if !slices.ContainsFunc(append(modules, ""), f.takesModule) {
		return strings.TrimSuffix(fmt.Sprintf("no module %s is loaded; %s", f.module, diag.DidYouMean(f.module, modules)), "; ")
	}
	isLive := liveCode(f.table)
	var names []string
	for _, s := range f.table.All() {
		stem, _, _ := strings.Cut(s.Name, ".")
		switch {
		case stem == f.name && (!s.IsCode() || s.Name == "jiffies"):
			return fmt.Sprintf("%s is a variable; kvar(%q) reads it", s.Name, s.Name)
		case stem == f.name && isLive(s) && !f.takesModule(s.Module):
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
	if misses := suggest(prefix, f.name, names); misses != "" || wildcard.In(f.name) {
		return misses
	}
	if len(f.debug) > 0 {
		return "its module may not be loaded"
	}
	return "its module may not be loaded, or the compiler has inlined it; with --vmlinux FILE gtr finds inlined copies"
}
