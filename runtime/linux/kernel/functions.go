package kernel

import (
	"strings"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"gtr/runtime/binary/kallsyms"
)

// ModuleName spells a module's name as the kernel does.
func ModuleName(name string) string {
	return strings.ReplaceAll(name, "-", "_")
}

// LoadedModules returns the names of the loaded modules, for hints and reports. It returns
// none if the list cannot be read.
func LoadedModules() []string {
	names, _ := readModules()
	return names
}

func readModules() (names []string, err error) {
	table, err := readOptional("/proc/modules") // absent from a kernel built without modules
	for line := range strings.Lines(table) {
		name, _, _ := strings.Cut(line, " ")
		names = append(names, name)
	}
	return names, err
}

// ModuleInstance returns a number that identifies the current load of a module, and that
// changes if the module is loaded again. It returns 0 if the module is not loaded. The number
// is the inode of the module's folder in sysfs.
func ModuleInstance(name string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat("/sys/module/"+name, &stat)
	return stat.Ino
}

// Traceable reports whether a function starts with the ftrace call that both kprobe events and
// fentry require. If the kernel's list of such functions cannot be read, every function counts
// as traceable, and attaching finds out the truth.
func (k *Kernel) Traceable(function kallsyms.Symbol) bool {
	listed := k.traceable()
	if listed == nil {
		return true
	}
	names := []kallsyms.Symbol{function}
	// The list has only one of the aliases at an address, so all of them are tried.
	if table, err := k.Kallsyms(); err == nil && !table.Hidden() {
		names = table.At(function.Address)
	}
	for _, alias := range names {
		if listed[alias.Name] && alias.Module == "" || listed[alias.Name+" ["+alias.Module+"]"] {
			return true
		}
	}
	return false
}

// PreloadFunctions starts to read the kernel's symbols, and optionally the list behind Traceable. The
// kernel takes tens of milliseconds to write out each, which can overlap.
func (k *Kernel) PreloadFunctions(traceable bool) {
	k.preloading.Go(func() { _, _ = k.Kallsyms() }) // a later call gets the same error
	if traceable {
		k.preloading.Go(func() { k.traceable() })
	}
}

func (k *Kernel) readTraceable() map[string]bool {
	text, err := k.tracefs.read("available_filter_functions")
	if err != nil || text == "" {
		return nil
	}
	listed := make(map[string]bool, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		listed[strings.TrimSuffix(line, "\n")] = true
	}
	return listed
}

// kfunc returns the BTF ID of a kernel function, or 0.
func (k *Kernel) kfunc(name string) btf.TypeID {
	if !k.target.KnowsTypes {
		return 0
	}
	_, id := findWithID[*btf.Func](k, name)
	return id
}

// findWithID returns the first of the kernel's own types that has a name and is a T, with its
// BTF ID. The ID is 0 if there is none.
func findWithID[T btf.Type](k *Kernel, name string) (none T, _ btf.TypeID) {
	found, _ := k.TypesIn("", name)
	for _, typ := range found {
		if wanted, is := typ.(T); is {
			spec, _ := k.types.kernel()
			id, _ := spec.TypeID(typ)
			return wanted, id
		}
	}
	return none, 0
}
