package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cilium/ebpf/btf"

	"gtr/dsl/diag"
	"gtr/runtime/internal/shortage"
)

// types implements target.Types.
type types struct {
	cache  *btf.Cache
	kernel func() (*btf.Spec, error)
	// ownEnumerators gives nil if the kernel's constants must be found by decoding its types.
	ownEnumerators func() map[string]int64

	// mu is held whenever types are decoded. When the btf library decodes a module's type, it
	// also decodes the kernel types that it refers to, without taking its own lock on those.
	mu      sync.Mutex
	indexes map[*btf.Spec]*typeIndex
}

// A typeIndex holds what can be found only by walking all the types of a Spec.
type typeIndex struct {
	names       []string
	enumerators map[string]int64
}

func newTypes(options Options) *types {
	t := &types{cache: btf.NewCache(), indexes: map[*btf.Spec]*typeIndex{}}
	t.kernel = sync.OnceValues(func() (*btf.Spec, error) { return t.load(options) })
	if t.ownEnumerators = sync.OnceValue(readOwnEnumerators); options.BTF != "" {
		t.ownEnumerators = func() map[string]int64 { return nil }
	}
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

// search visits the kernel's types and then each module's, loading them on the way, until visit
// returns true. A module may have no BTF, or be unloaded at any time, and neither is an error.
func (t *types) search(visit func(*btf.Spec) (done bool)) error {
	kernel, err := t.kernel()
	if err != nil || visit(kernel) {
		return err
	}
	modules, err := t.cache.Modules()
	if shortage.Is(err) {
		return Shortage("read the modules' types", err, "")
	}
	for _, module := range modules {
		if spec, err := t.module(module); err != nil || spec != nil && visit(spec) {
			return err
		}
	}
	return nil
}

// module returns a module's types, or nil if it has none.
func (t *types) module(name string) (*btf.Spec, error) {
	spec, err := t.cache.Module(name)
	if shortage.Is(err) {
		return nil, Shortage("read the modules' types", err, "")
	}
	return spec, nil
}

// Named returns the types that have a name. It goes on to search the modules for as long as it
// has found no more than forward declarations.
func (t *types) Named(name string) (found []btf.Type, err error) {
	err = t.search(func(spec *btf.Spec) bool {
		found = append(found, t.in(spec, name)...)
		return slices.ContainsFunc(found, isDefinition)
	})
	return found, err
}

func isDefinition(typ btf.Type) bool {
	_, forward := typ.(*btf.Fwd)
	return !forward
}

func (t *types) in(spec *btf.Spec, name string) []btf.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	found, _ := spec.AnyTypesByName(name)
	// The library also returns some CO-RE flavours of the name, such as name___old.
	return slices.DeleteFunc(found, func(typ btf.Type) bool { return typ.TypeName() != name })
}

// Names returns the names of all types. They serve as suggestions, so a failure only shortens
// the list.
func (t *types) Names() (names []string) {
	_ = t.search(func(spec *btf.Spec) bool {
		names = append(names, t.index(spec).names...)
		return false
	})
	return names
}

// Enumerator returns the value of the first enum constant that has a name.
func (t *types) Enumerator(name string) (value int64, found bool, err error) {
	own, _ := t.kernel() // search reports any failure
	err = t.search(func(spec *btf.Spec) bool {
		if spec == own && t.ownEnumerators() != nil {
			value, found = t.ownEnumerators()[name]
		} else {
			value, found = t.index(spec).enumerators[name]
		}
		return found
	})
	return value, found, err
}

// EnumOf returns the enum that has a constant, or nil. It is slow.
func (k *Kernel) EnumOf(constant string) (found *btf.Enum, err error) {
	err = k.types.search(func(spec *btf.Spec) bool {
		for typ := range spec.All() {
			if enum, is := typ.(*btf.Enum); is && slices.ContainsFunc(enum.Values, func(v btf.EnumValue) bool { return v.Name == constant }) {
				found = enum
				return true
			}
		}
		return false
	})
	return found, err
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

// CheckTypes reads the kernel's types, and returns an error that says why if it cannot.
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
		if spec, err = k.types.module(module); spec == nil {
			return nil, err
		}
	}
	return k.types.in(spec, name), nil
}

// DecodeEverywhere decodes the types that have a name, in the kernel and in every module. Call
// it before loading fentry programs for a module's function in parallel. The ebpf library then
// searches all modules without holding gtr's lock, which is safe only if nothing is left to
// decode.
func (k *Kernel) DecodeEverywhere(name string) {
	_ = k.types.search(func(spec *btf.Spec) bool { // loading the program reports any failure
		k.types.in(spec, name)
		return false
	})
}
