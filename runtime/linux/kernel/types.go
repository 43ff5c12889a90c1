package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
)

// types implements target.Types.
type types struct {
	cache  *btf.Cache
	kernel func() (*btf.Spec, error)

	// mu is held over all decoding. The library decodes the kernel's types on a
	// module's behalf without taking its own lock on them.
	mu      sync.Mutex
	indexes map[*btf.Spec]*typeIndex
}

// A typeIndex holds what only a walk over all of a Spec can tell.
type typeIndex struct {
	names       []string
	enumerators map[string]int64
}

func newTypes(options Options) *types {
	t := &types{cache: btf.NewCache(), indexes: map[*btf.Spec]*typeIndex{}}
	t.kernel = sync.OnceValues(func() (*btf.Spec, error) { return t.load(options) })
	return t
}

func (t *types) load(options Options) (*btf.Spec, error) {
	var cause error
	if options.BTF == "" {
		spec, err := t.cache.Kernel()
		if err == nil {
			return spec, nil
		}
		if short := Shortage("read the kernel's types", err, ""); short != nil {
			return nil, short
		}
		cause = err
	}
	file := cmp.Or(options.BTF, options.Vmlinux)
	if file == "" {
		problem := "cannot read the kernel's types: " + cause.Error()
		if errors.Is(cause, btf.ErrNotSupported) {
			problem = "this kernel does not describe its types: there is no /sys/kernel/btf/vmlinux"
		}
		return nil, &diag.MachineError{
			Problem: problem,
			Remedy:  "use a kernel built with CONFIG_DEBUG_INFO_BTF, or give this kernel's BTF with --btf FILE",
		}
	}
	spec, err := btf.LoadSpec(file)
	if err != nil {
		return nil, &diag.MachineError{
			Problem: fmt.Sprintf("cannot read BTF from %s: %v", file, err),
			Remedy:  "make it with: pahole --btf_encode_detached=FILE vmlinux",
		}
	}
	return spec, nil
}

// specs yields the kernel's types, then each module's, loading them on the way.
func (t *types) specs(kernel *btf.Spec) iter.Seq[*btf.Spec] {
	return func(yield func(*btf.Spec) bool) {
		if !yield(kernel) {
			return
		}
		// A module may have no BTF, or be unloaded at any time: neither is an error.
		modules, _ := t.cache.Modules()
		for _, module := range modules {
			if spec, err := t.cache.Module(module); err == nil && !yield(spec) {
				return
			}
		}
	}
}

// Named goes on to the modules while it has found only forward declarations.
func (t *types) Named(name string) ([]btf.Type, error) {
	kernel, err := t.kernel()
	if err != nil {
		return nil, err
	}
	var found []btf.Type
	for spec := range t.specs(kernel) {
		found = append(found, t.in(spec, name)...)
		if slices.ContainsFunc(found, isDefinition) {
			break
		}
	}
	return found, nil
}

func isDefinition(typ btf.Type) bool {
	_, forward := typ.(*btf.Fwd)
	return !forward
}

func (t *types) in(spec *btf.Spec, name string) []btf.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, _ := spec.AnyTypesByName(name)
	// The library lets some of a name's "___flavours" through.
	return slices.DeleteFunc(found, func(typ btf.Type) bool { return typ.TypeName() != name })
}

func (t *types) Names() []string {
	kernel, err := t.kernel()
	if err != nil {
		return nil
	}
	var names []string
	for spec := range t.specs(kernel) {
		names = append(names, t.index(spec).names...)
	}
	return names
}

func (t *types) Enumerator(name string) (int64, bool, error) {
	kernel, err := t.kernel()
	if err != nil {
		return 0, false, err
	}
	for spec := range t.specs(kernel) {
		if value, found := t.index(spec).enumerators[name]; found {
			return value, true, nil
		}
	}
	return 0, false, nil
}

func (t *types) index(spec *btf.Spec) *typeIndex {
	t.mu.Lock()
	defer t.mu.Unlock()
	if index := t.indexes[spec]; index != nil {
		return index
	}
	index := &typeIndex{enumerators: map[string]int64{}}
	for typ := range spec.All() {
		switch typ := typ.(type) {
		case *btf.Enum:
			for _, constant := range typ.Values {
				if _, seen := index.enumerators[constant.Name]; !seen {
					index.enumerators[constant.Name] = int64(constant.Value)
				}
			}
		case *btf.Struct, *btf.Union, *btf.Typedef:
		default:
			continue
		}
		if name := typ.TypeName(); name != "" {
			index.names = append(index.names, name)
		}
	}
	t.indexes[spec] = index
	return index
}

// CheckTypes reads the kernel's types, and says why if it cannot.
func (k *Kernel) CheckTypes() error {
	_, err := k.types.kernel()
	return err
}

// TypesIn returns the types and functions with a name that one module defines,
// or the kernel proper if module is "". A module without BTF defines none.
func (k *Kernel) TypesIn(module, name string) ([]btf.Type, error) {
	spec, err := k.types.kernel()
	if err != nil {
		return nil, err
	}
	if module != "" {
		if spec, _ = k.types.cache.Module(module); spec == nil {
			return nil, nil
		}
	}
	return k.types.in(spec, name), nil
}

// DecodeEverywhere decodes what has a name, in the kernel and in every module.
// Loading an fentry program for a module searches them all, outside gtr's lock;
// that is safe beside other loads only if it finds nothing left to decode.
func (k *Kernel) DecodeEverywhere(name string) {
	if kernel, err := k.types.kernel(); err == nil {
		for spec := range k.types.specs(kernel) {
			k.types.in(spec, name)
		}
	}
}
