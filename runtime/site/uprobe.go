package site

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gtr/compiler/target"
	"gtr/dsl/diag"
	"gtr/runtime/binary/probepoint"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/binary/symname"
)

// uprobes resolves uprobe: and uretprobe:.
func (s *Sites) uprobes(r request) (Match, error) {
	return s.inMatchingFiles(r, (*userFinder).findUprobes)
}

func (f *userFinder) checkGo() error {
	if err := f.program.CheckGo(); err != nil {
		return &diag.Error{Message: fmt.Sprintf("%s: cannot use %s: %v", f.request, f.program.Path, err), Hint: "gtr reads programs from Go 1.18 to 1.27"}
	}
	return nil
}

func (f *userFinder) findUprobes() (Match, error) {
	if err := f.checkGo(); err != nil {
		return Match{}, err
	}
	f.awaitDebugFile()
	if parts := userLineForm.FindStringSubmatch(f.name); parts != nil {
		return f.atLine(parts[1], parts[2])
	}
	if parts := userOffsetForm.FindStringSubmatch(f.name); parts != nil {
		return f.atOffset(parts[1], cmp.Or(parts[2], parts[3]))
	}
	isWild := symname.NewPattern(f.name).IsWild()
	functions := f.functions(f.name)
	if err := CheckCount(len(functions)); err != nil && !f.listing { // checked early, since reading each function's code is slow
		return Match{}, err
	}
	for _, fn := range functions {
		f.addFunction(fn, isWild || isCopy(f.name))
	}
	if !isWild {
		f.match.Named = slices.Clone(f.match.Sites)
	}
	if isCopy(f.name) {
		return f.finish(func() string { return "no function starts at that address" })
	}
	// A listing shows only names, so it needs inlined copies only if no function has the name.
	if !f.SymbolsOnly && (!f.listing || !isWild && len(functions) == 0) {
		// A return probe has already reported the inlined copies as skipped.
		if isInlined := f.addInlined(); !isInlined || !f.wantsReturn() {
			f.noticeInlining(isInlined)
		}
	}
	if !isWild && !f.listing && len(functions) > 0 {
		f.noticeSharing(functions)
	}
	return f.finish(f.functionHint)
}

// A userFunction is one copy of a function, and the name by which it was found.
type userFunction struct {
	symbol.Function
	source string // without parameters
	shown  string // with them, if it is overloaded
	chosen bool   // it is one of the implementations that an IFUNC chooses from
}

// functions returns each piece of code that a pattern names, once.
func (f *userFinder) functions(pattern string) (found []userFunction) {
	if isCopy(pattern) {
		return f.program.copyAt(pattern)
	}
	matched := withoutGoWrappers(f.program.Binary, f.program.Matching(pattern))
	var symbols []string
	matched = slices.DeleteFunc(matched, func(named symbol.Function) bool {
		original, suffix := f.program.SplitClone(named)
		// These run as part of a call that has begun elsewhere.
		isPart := strings.Contains(suffix, ".cold") || strings.Contains(suffix, ".part")
		if (isPart || f.SymbolsOnly && !strings.HasSuffix(pattern, "*")) && !strings.HasSuffix(pattern, suffix) {
			return true
		}
		symbols = append(symbols, choose(isPart, named.Symbol, original))
		return false
	})
	sources, shown := symname.Distinguish(symbols, strings.Contains(pattern, "("))
	found = make([]userFunction, 0, len(matched))
	seen := map[uint64]bool{}
	for i, named := range matched {
		choices := f.program.Choices(named)
		if len(choices) == 0 {
			f.skip(sources[i], "it is an IFUNC, and gtr cannot tell which functions it chooses from")
		}
		for _, choice := range choices {
			if !seen[choice.Address] {
				found = append(found, userFunction{choice, sources[i], shown[i], named.Indirect})
			}
			if !f.listing {
				seen[choice.Address] = true
			}
		}
	}
	return found
}

// withoutGoWrappers drops the Go functions that only call another function of the same name in
// the list, since a call would be counted twice. These are adapters between ABIs, and instances
// of generic functions that call the shared code.
func withoutGoWrappers(b *symbol.Binary, functions []symbol.Function) []symbol.Function {
	isWrapper := func(fn symbol.Function) bool {
		return b.IsGoWrapper(fn.Address) || b.IsGo(fn.Address) && strings.Contains(fn.Symbol, "[") && !strings.Contains(fn.Symbol, "[go.shape.")
	}
	wrapped := map[string]bool{}
	for _, fn := range functions {
		if b.IsGo(fn.Address) && !isWrapper(fn) {
			wrapped[symname.WithoutTypeArguments(fn.Symbol)] = true
		}
	}
	return slices.DeleteFunc(functions, func(fn symbol.Function) bool {
		return len(wrapped) > 0 && isWrapper(fn) && wrapped[symname.WithoutTypeArguments(fn.Symbol)]
	})
}

func (f *userFinder) wantsReturn() bool {
	return f.Span || f.kind.entryKind != ""
}

func (f *userFinder) addFunction(fn userFunction, isWild bool) {
	b := f.program.Binary
	probed, err := fn.Address, error(nil)
	if !f.listing {
		probed, err = probepoint.Entry(b, fn.Function)
	}
	if err != nil {
		f.skip(fn.shown, err.Error())
		return
	}
	signature := sync.OnceValue(func() symbol.Signature { return b.Signature(fn.Function, probed) })
	site := f.intern(userKey{what: fn.source, address: fn.Address}, fn.shown, func(site *target.Site) {
		site.Func, site.Attach.Offsets = fn.source, f.offsets(probed)
		site.Code = target.CodeInfo{AtEntry: true, Go: b.IsGo(probed) && !b.IsGoAssembly(probed)}
		site.Args = func() []target.Arg { return signature().Args }
		pair(site, f.siteName("uretprobe", fn.shown), func() target.Arg { return signature().Result })
		f.placeLoop(site, func() (probepoint.Loop, error) { return probepoint.FindLoop(b, fn.Function, probed) })
		// placeReturn finds the return's offsets later, and only if a probe needs them.
		site.Return.Attach.Offsets = nil
	})
	if f.wantsReturn() && !f.listing && site.Return.Attach.Offsets == nil {
		if err := f.placeReturn(site, fn, probed, isWild); err != nil {
			f.skip(fn.shown, err.Error())
			return
		}
	}
	if f.kind.entryKind != "" {
		site = site.Return
	}
	f.add(site)
	switch {
	case fn.chosen && (fn.source == "time" || fn.source == "gettimeofday"):
		f.notice("%s mostly runs in the kernel's vDSO, where no probe can go", site.Name)
	case isWild || f.listing:
	case fn.IsAltered() && b.Debug() == nil:
		f.notice("%s is a copy that the compiler made, and may have dropped or changed arguments; only DWARF tells where they are", fn.Symbol)
	case f.wantsReturn() && strings.Contains(fn.Symbol, ".isra"):
		f.notice("%s is a copy that the compiler made, which returns nothing if no caller uses the result", fn.Symbol)
	}
}

func (f *userFinder) functionHint() string {
	if strings.HasPrefix(f.name, "0x") {
		return "an address is in hexadecimal, as nm and objdump print it"
	}
	var names []string
	last := f.name[strings.LastIndexAny(f.name, ":.")+1:]
	var qualified []string
	for _, fn := range f.program.Functions() {
		original, _ := f.program.SplitClone(fn)
		name := symname.Demangle(original)
		if bare, _, hasParameters := strings.Cut(f.name, "("); hasParameters && bare == name {
			qualified = append(qualified, symname.WithParameters(original))
		} else if strings.HasSuffix(name, "::"+last) || strings.HasSuffix(name, "."+last) {
			qualified = append(qualified, name)
		}
		names = append(names, name)
	}
	prefix := f.siteName(f.kind.name, "")
	slices.SortFunc(qualified, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	qualified = slices.Compact(qualified)
	const maxOffered = 3
	if library := f.definer(); library != "" {
		return fmt.Sprintf("a library that %s loads has it: use %s:%s:%s", f.file, f.kind.name, library, f.name)
	}
	if hint := cmp.Or(offer(prefix, qualified[:min(len(qualified), maxOffered)]), suggest(prefix, f.name, names)); hint != "" {
		return hint
	}
	if f.program.IsStripped() {
		return f.program.Path + " is stripped, and names only what it exports; give an address, or " + f.program.DebugFileAdvice()
	}
	if f.program.Debug() == nil {
		return "if it is always inlined, only DWARF tells where: " + f.program.NoDWARF().Error()
	}
	return ""
}

// definer returns the name of a library that the program loads and that defines the function, or "".
func (f *userFinder) definer() string {
	for _, path := range f.view().Needed(f.program.Path) {
		library, err := f.view().Find(path)
		if err != nil {
			continue
		}
		defines := len(library.Matching(f.name)) > 0 && !symname.NewPattern(f.name).IsWild()
		if _ = library.Close(); defines {
			name, _, _ := strings.Cut(path[strings.LastIndexByte(path, '/')+1:], ".so")
			return name
		}
	}
	return ""
}

// onlyEntries is called for a place inside a function. It fails if the pattern needs a return,
// which only a function's entry has.
func (f *userFinder) onlyEntries() error {
	switch {
	case f.Span:
		return cannotPair(f.request)
	case f.wantsReturn():
		return &diag.Error{Message: fmt.Sprintf("%s: only a uprobe goes inside a function", f), Hint: "use uprobe:" + f.rest}
	}
	return nil
}
