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

// ModuleLoading returns a number that is another each time that a module is loaded,
// and 0 while it is not.
func ModuleLoading(name string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat("/sys/module/"+name, &stat)
	return stat.Ino
}

// Traceable reports whether a function starts with the call to ftrace that
// kprobe events and fentry both require. Where the kernel does not list them,
// every function passes, and attaching tells.
func (k *Kernel) Traceable(function kallsyms.Symbol) bool {
	listed := k.traceable()
	if listed == nil {
		return true
	}
	names := []kallsyms.Symbol{function}
	// The list has only one of the names at an address.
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

func (k *Kernel) kfunc(name string) btf.TypeID {
	if !k.target.KnowsTypes {
		return 0
	}
	found, _ := k.TypesIn("", name)
	for _, typ := range found {
		if _, is := typ.(*btf.Func); is {
			spec, _ := k.types.kernel()
			id, _ := spec.TypeID(typ)
			return id
		}
	}
	return 0
}
