package recording

import (
	"os"
	"sync"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value"
)

// A Machine is where a run took place: this one, or the one in a recording.
type Machine interface {
	value.Names
	// KernelMapping returns where a module was loaded, or for "" the kernel itself. It
	// returns the same pointer each time, which is nil if the place is not known.
	KernelMapping(module string) *trace.Mapping
}

type thisMachine struct {
	value.Names
	mappings func() map[string]*trace.Mapping
}

// ThisMachine returns the machine that gtr runs on.
func ThisMachine(names value.Names, k *kernel.Kernel) Machine {
	return thisMachine{names, sync.OnceValue(func() map[string]*trace.Mapping { return kernelMappings(k) })}
}

func (m thisMachine) KernelMapping(module string) *trace.Mapping { return m.mappings()[module] }

func kernelMappings(k *kernel.Kernel) map[string]*trace.Mapping {
	table, err := k.Kallsyms()
	if err != nil || table.Hidden() {
		return nil
	}
	mappings := map[string]*trace.Mapping{}
	for _, s := range table.All() {
		m := mappings[s.Module]
		// The kernel's own mapping starts at _text. Code that it generates at run time is
		// scattered among the modules, and gets no mapping.
		if !s.IsCode() || m == nil && s.Module == "" && s.Name != "_text" || s.Module == "bpf" || s.Module == "__builtin__ftrace" {
			continue
		}
		if m == nil {
			m = &trace.Mapping{Path: pathOfModule(s.Module), BuildID: runningBuildID(s.Module), Start: s.Address, Kernel: true}
			mappings[s.Module] = m
		}
		m.Limit = table.End(s)
	}
	return mappings
}

func pathOfModule(module string) string {
	if module == "" {
		return trace.KernelPath
	}
	return "[" + module + "]"
}

func runningBuildID(module string) []byte {
	file := "/sys/kernel/notes"
	if module != "" {
		file = "/sys/module/" + module + "/notes/.note.gnu.build-id"
	}
	notes, _ := os.ReadFile(file) // without them there is no id
	return elffile.BuildID(notes)
}
