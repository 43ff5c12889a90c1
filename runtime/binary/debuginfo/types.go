package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
)

// Types returns the types that a user program defines. A nil Debug has none.
func (d *Debug) Types() target.Types {
	return programTypes{d}
}

type programTypes struct{ debug *Debug }

// search visits the types of the units that may mention one of some words, or of all units if
// words is nil.
func (p programTypes) search(words []string, visit func(*debugData, *dwarf.Entry) (more bool)) {
	defer guard.Recover(nil)()
	if p.debug == nil {
		return
	}
	d, err := p.debug.load()
	if err != nil {
		return
	}
	units := d.units
	if words != nil {
		units = d.unitsMentioning(words)
	}
	for _, u := range units {
		for _, e := range u.outline().types {
			if !visit(d, e) {
				return
			}
		}
	}
}

// Named finds the types with a name. A C++ name may leave out namespaces. Since C++ and Go
// name a struct without the keyword, each such type is also returned under a typedef.
func (p programTypes) Named(name string) (found []btf.Type, _ error) {
	const enough = 8 // units repeat each other's types
	p.search([]string{symname.LastWord(name)}, func(d *debugData, e *dwarf.Entry) bool {
		if e.Val(dwarf.AttrDeclaration) == nil && (nameOf(e) == name || strings.HasSuffix(name, nameOf(e)) && strings.HasSuffix("::"+d.qualifiedName(e), "::"+name)) {
			typ := d.types.at(e)
			if found = append(found, typ); e.Tag != dwarf.TagTypedef && d.languageOf(d.unitOf(e).Entry) != languageC {
				found = append(found, &btf.Typedef{Name: name, Type: typ})
			}
		}
		return len(found) < enough
	})
	return found, nil
}

func (p programTypes) Names() (names []string) {
	p.search(nil, func(d *debugData, e *dwarf.Entry) bool {
		if nameOf(e) != "" {
			names = append(names, d.qualifiedName(e))
		}
		return true
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (p programTypes) Enumerator(name string) (value int64, found bool, _ error) {
	p.search([]string{name}, func(d *debugData, e *dwarf.Entry) bool {
		if e.Tag != dwarf.TagEnumerationType {
			return true
		}
		for _, constant := range d.children(e) {
			if nameOf(constant) == name {
				value, found = numberOf(constant, dwarf.AttrConstValue), true
			}
		}
		return !found
	})
	return value, found, nil
}
