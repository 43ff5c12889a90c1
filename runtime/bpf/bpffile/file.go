// Package bpffile loads and attaches BPF object files that another compiler made, and gives
// scripts access to their maps.
//
// cilium/ebpf does the loading and the CO-RE relocations. Programs are attached by libbpf's
// conventions for section names. Keys, values and records are converted to and from script
// values by the BTF in the file.
//
// It may import runtime/linux, runtime/binary, the compiler's capture package, diag and the
// runtime's internal helpers.
package bpffile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// A File is a BPF object file that has been loaded into the kernel.
type File struct {
	Path string
	Maps []*Map // sorted by name

	kernel *kernel.Kernel
	spec   *ebpf.CollectionSpec
	loaded *ebpf.Collection
	links  []io.Closer
}

// Load creates a file's maps and loads its programs, relocated for this kernel's types.
func Load(path string, k *kernel.Kernel) (*File, error) {
	spec, err := ebpf.LoadCollectionSpec(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(spec.Programs) == 0 {
		return nil, &diag.MachineError{Problem: path + " has no BPF programs", Remedy: `give each a section, such as SEC("tracepoint/sched/sched_switch")`}
	}
	// By libbpf's convention, a question mark keeps a program from being loaded.
	maps.DeleteFunc(spec.Programs, func(_ string, p *ebpf.ProgramSpec) bool { return strings.HasPrefix(p.SectionName, "?") })
	for name, program := range spec.Programs {
		if program.Type == ebpf.UnspecifiedProgram {
			return nil, fmt.Errorf("%s: the section %q of %s names no kind of program", path, program.SectionName, name)
		}
	}
	for _, m := range spec.Maps {
		m.Pinning = ebpf.PinNone // a pinned map would outlive the run
	}
	if err := kernel.CheckPrivileges(); err != nil {
		return nil, err
	}
	loaded, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: k.BTFCache()})
	if err != nil {
		return nil, refused(path, err)
	}
	f := &File{Path: path, kernel: k, spec: spec, loaded: loaded}
	for _, name := range slices.Sorted(maps.Keys(loaded.Maps)) {
		f.Maps = append(f.Maps, &Map{Name: name, spec: spec.Maps[name], handle: kernel.Map{Map: loaded.Maps[name]}})
	}
	return f, nil
}

func unreadable(path string, err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read %s: %w", path, missing.Err)
	}
	return &diag.MachineError{
		Problem: fmt.Sprintf("%s is not a BPF object that gtr can read: %s", path, strings.TrimPrefix(err.Error(), "file "+path+": ")),
		Remedy:  "build it by clang -target bpf -g -O2 -c, with its maps in the section .maps",
	}
}

// refused explains a failed load. It gives the verifier's reason, but not its whole log.
func refused(path string, err error) error {
	problem := &diag.MachineError{Problem: fmt.Sprintf("cannot load %s: %v", path, err)}
	if _, rejected := errors.AsType[*ebpf.VerifierError](err); rejected {
		problem.Remedy = "bpftool prog loadall shows the verifier's whole log"
	}
	return problem
}

// Type returns one of the file's types, by a name such as "struct event".
func (f *File) Type(name string) (btf.Type, error) {
	if f.spec.Types == nil {
		return nil, diag.Errorf(diag.Span{}, "%s has no types", f.Path).WithHint("compile it with -g")
	}
	var names []string
	for typ := range f.spec.Types.All() {
		var spelt string
		switch typ.(type) {
		case *btf.Struct:
			spelt = "struct " + typ.TypeName()
		case *btf.Union:
			spelt = "union " + typ.TypeName()
		case *btf.Typedef, *btf.Int:
			spelt = typ.TypeName()
		default:
			continue
		}
		if spelt == name {
			return typ, nil
		}
		names = append(names, spelt)
	}
	return nil, diag.Errorf(diag.Span{}, "%s has no type '%s'", f.Path, name).
		WithHint(cmp.Or(diag.DidYouMean(name, names), "clang keeps only the types of maps and global variables; declare a global pointer to this one"))
}

// Detach stops the programs. Their maps stay.
func (f *File) Detach() {
	for _, link := range f.links {
		_ = link.Close() // even a close that fails releases the descriptor
	}
	f.links = nil
}

// Close detaches the programs, and releases them and the maps.
func (f *File) Close() {
	f.Detach()
	f.loaded.Close()
}
