package site

import (
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/runtime/binary/symname"
	"gtr/runtime/internal/wildcard"
	"gtr/runtime/linux/kernel"
)

// This file decides which sites wait for a debug file to be fetched. Without the wait, the first run of a script
// would have other sites and other types than the second.

// A Need says how much a script depends on a pattern.
type Need uint8

// The needs. The zero Need is for a mere question, which never waits for a debug file.
const (
	Optional Need = iota + 1
	Required
)

// awaitDebugFile waits for the debug file of a program in which a uprobe goes. The built-in tools are written for
// stripped files, so they need none for a function that a library exports.
func (f *userFinder) awaitDebugFile() {
	if f.debugServers == nil || f.Need == 0 || strings.Contains(f.name, addressMark) {
		return
	}
	isExported := func() bool {
		return f.program.IsLibrary() && !symname.NewPattern(f.name).IsWild() && len(f.program.Matching(f.name)) > 0
	}
	if !f.builtIn || f.Need == Required && !isExported() {
		f.program.FetchDebugFile(f.debugServers).Wait()
	}
}

// awaitDebugFileOf is for the types and variables that a script reads by name.
func (u *userSpace) awaitDebugFileOf(p *program) {
	if !u.builtIn {
		p.FetchDebugFile(u.debugServers).Wait()
	}
}

// programTypes are a program's own types. A USDT probe needs its debug file only if the script names one.
type programTypes struct {
	*userSpace
	program *program
}

func (t programTypes) Named(name string) ([]btf.Type, error) {
	t.awaitDebugFileOf(t.program)
	return t.program.Types().Named(name)
}

func (t programTypes) Names() []string { return t.program.Types().Names() }

func (t programTypes) Enumerator(name string) (int64, bool, error) {
	return t.program.Types().Enumerator(name)
}

// awaitKernelDWARF waits for the DWARF of some modules, where "" is the kernel. The kernel's has hundreds of megabytes, so
// this is only for a site that needs it.
func (f *finder) awaitKernelDWARF(modules ...string) {
	if f.Need == Required && f.kernel.FetchDebugFiles(f.run.DebugServers, modules) {
		if debug, err := f.debugFiles(f.query); err == nil { // Otherwise the site goes on as if none had come.
			f.debug = debug
		}
	}
}

// likelyModules returns the modules that may have the query's code. Unless the query names some, those are
// the kernel and the modules that a part of a source file's path is named after.
func (f *finder) likelyModules() []string {
	parts := strings.FieldsFunc(kernel.ModuleName(f.name), func(r rune) bool { return r == '/' || r == '.' })
	return slices.DeleteFunc(append(kernel.LoadedModules(), ""), func(module string) bool {
		return !f.matchesModule(module) || f.module == "" && module != "" && (f.line == 0 || !slices.Contains(parts, module))
	})
}

// mayBeInlined reports whether a name that no function has may be that of one which is always inlined. A name that
// is close to a function's is more likely misspelt.
func (f *finder) mayBeInlined() bool {
	if f.run.DebugServers == nil || f.run.BuiltIn || f.Need != Required || wildcard.In(f.name) || f.wantsReturn() || f.kind.entry() == "fentry" {
		return false
	}
	// If the compiler has inlined only a function's start, the rest has a symbol such as NAME.part.0.
	return len(f.table.Named(f.name+".part.0")) > 0 || f.plainMistake() == ""
}
