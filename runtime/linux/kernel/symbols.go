package kernel

import (
	"os"
	"slices"
	"strings"

	"gtr/dsl/diag"
	"gtr/runtime/binary/kallsyms"
)

// Kallsyms returns the symbols of the kernel and its modules, as they were at the first call.
func (k *Kernel) Kallsyms() (*kallsyms.Table, error) {
	return k.kallsyms()
}

func readKallsyms() (*kallsyms.Table, error) {
	text, err := os.ReadFile("/proc/kallsyms")
	if short := Shortage("read the kernel's symbols", err, ""); short != nil {
		return nil, short
	} else if err != nil {
		return nil, &diag.MachineError{
			Problem: "cannot read the kernel's symbols: " + err.Error(),
			Remedy:  "gtr needs /proc, and a kernel built with CONFIG_KALLSYMS",
		}
	}
	return kallsyms.Parse(string(text))
}

// HiddenAddresses returns the error for a kernel that shows its addresses as 0.
func HiddenAddresses() error {
	return &diag.MachineError{
		Problem: "the kernel hides the addresses of its symbols",
		Remedy:  "run as root or with CAP_SYSLOG, with the sysctl kernel.kptr_restrict at 0 or 1",
	}
}

// symbols implements target.Symbols.
type symbols struct{ kernel *Kernel }

// Address returns the address of a symbol. If several have the name, it prefers a global
// symbol to a static one, and then the kernel's own to a module's.
func (s symbols) Address(name string) (uint64, bool, error) {
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return 0, false, err
	}
	candidates := table.Named(name)
	if len(candidates) == 0 {
		return s.unlisted(name, table)
	}
	if table.Hidden() {
		return 0, false, HiddenAddresses()
	}
	best := slices.MaxFunc(candidates, func(a, b kallsyms.Symbol) int { return rank(a) - rank(b) })
	return best.Address, true, nil
}

// unlisted looks for a symbol that kallsyms lacks. A kernel built without CONFIG_KALLSYMS_ALL
// lists no variables, not even init_task, and the DWARF file is then searched instead.
func (s symbols) unlisted(name string, table *kallsyms.Table) (uint64, bool, error) {
	if len(table.Named("init_task")) > 0 {
		return 0, false, nil
	}
	files, err := s.kernel.DebugFiles()
	if err != nil {
		return 0, false, err
	}
	if len(files) > 0 && files[0].Module == "" {
		return files[0].Address(name)
	}
	return 0, false, &diag.MachineError{
		Problem: "no function is named " + name + ", and this kernel does not list its variables: it is built without CONFIG_KALLSYMS_ALL",
		Remedy:  strings.TrimSuffix("for a variable, install the kernel's debug package or give --vmlinux FILE; "+diag.DidYouMean(name, s.Names()), "; "),
	}
}

func rank(s kallsyms.Symbol) int {
	rank := 0
	if 'A' <= s.Kind && s.Kind <= 'Z' {
		rank += 2
	}
	if s.Module == "" {
		rank++
	}
	return rank
}

func (s symbols) Names() []string {
	table, err := s.kernel.Kallsyms()
	if err != nil {
		return nil
	}
	names := make([]string, len(table.All()))
	for i, entry := range table.All() {
		names[i] = entry.Name
	}
	return names
}
