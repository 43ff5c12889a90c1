package symbol

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
)

// mentioning returns the units that may declare something as one of some words,
// which saves parsing most: those with a word itself, or with its offset among the
// strings. Template arguments may follow the word.
func (d *debugData) mentioning(words []string) []unit {
	if len(words) > maxNarrowing || len(d.section("str_offsets")) > 0 || slices.Contains(words, "operator") || slices.Contains(words, "") {
		return d.units
	}
	var needles [][]byte
	pools := [][]byte{d.section("str")}
	if d.shared != nil {
		pools = append(pools, d.shared.section("str"))
	}
	for _, word := range words {
		needles = append(needles, []byte(word+"\x00"))
		for _, pool := range pools {
			needles = slices.Concat(needles, offsetsOf(pool, word+"\x00"), offsetsOf(pool, word+"<"))
		}
	}
	return d.containing(needles)
}

func (d *debugData) containing(needles [][]byte) []unit {
	const maxNeedles = 256 // beyond which parsing is quicker
	if len(needles) > maxNeedles {
		return d.units
	}
	found, _ := collect(d.units, func(u unit) ([]unit, error) {
		if slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(u.bytes, needle) }) {
			return []unit{u}, nil
		}
		return nil, nil
	})
	return found
}

// offsetsOf returns references to each place of a text among the strings. A linker
// lets a string share the tail of a longer one.
func offsetsOf(pool []byte, text string) (references [][]byte) {
	for from := 0; ; from += len(text) {
		at := bytes.Index(pool[from:], []byte(text))
		if at < 0 {
			return references
		}
		from += at
		references = append(references, binary.LittleEndian.AppendUint32(nil, uint32(from)))
	}
}

// InlinedCopies returns the first instruction of each inlined call of what a
// pattern names. A wildcard names only the functions that also have a symbol.
func (b *Binary) InlinedCopies(text string) (places []Place, err error) {
	defer guard(&err)()
	text, _, _ = strings.Cut(text, "@")
	pattern, names := NewPattern(text), map[string]bool{}
	words := []string{lastWord(Demangle(text))}
	if pattern.IsWild() {
		words = nil
		for _, f := range b.Matching(text) {
			original, _ := b.SplitClone(f)
			if names[Demangle(original)] = true; !b.IsGo(f.Address) {
				words = append(words, lastWord(Demangle(original)))
			}
		}
	}
	wanted := func(symbol string) bool {
		return pattern.Matches(symbol) && (!pattern.IsWild() || names[Demangle(symbol)])
	}
	places = b.goInlined(wanted)
	isGoName := b.goTable() != nil && !pattern.IsWild() && strings.Contains(text, ".")
	if b.Debug() == nil || len(words) == 0 || isGoName {
		return places, nil
	}
	d, err := b.dwarf()
	if err != nil {
		return places, err
	}
	slices.Sort(words)
	copies, err := d.inlinedCopies(slices.Compact(words), wanted)
	return append(places, slices.DeleteFunc(copies, func(p Place) bool { return !b.IsCode(p.Address) })...), b.Debug().failure(err)
}

func (d *debugData) inlinedCopies(words []string, wanted func(symbol string) bool) ([]Place, error) {
	originals, err := collect(d.mentioning(words), func(u unit) (found []*dwarf.Entry, _ error) {
		for _, e := range u.outline().functions {
			// A copy is of a definition that has no code of its own.
			_, hasCode := d.entryOf(e)
			isAbstract := e.Val(dwarf.AttrInline) != nil || !hasCode && e.Val(dwarf.AttrDeclaration) == nil
			if isAbstract && d.languageOf(u.Entry) != languageGo && wanted(d.symbolOf(e)) {
				found = append(found, e)
			}
		}
		return found, nil
	})
	if err != nil || len(originals) == 0 {
		return nil, err
	}
	// After link-time optimisation or dwz, the copies are in other units.
	isOriginal := map[dwarf.Offset]bool{}
	var references [][]byte
	var units []unit
	for _, e := range originals {
		isOriginal[d.origin(e).Offset], units = true, append(units, d.unitOf(e))
		references = append(references, binary.LittleEndian.AppendUint32(nil, uint32(e.Offset-d.fileOf(e.Offset).base)))
	}
	units = append(units, d.containing(references)...)
	slices.SortFunc(units, func(a, b unit) int { return int(a.Offset) - int(b.Offset) })
	units = slices.CompactFunc(units, func(a, b unit) bool { return a.Offset == b.Offset })
	return collect(units, func(u unit) ([]Place, error) {
		return d.copiesIn(u, func(call *dwarf.Entry) bool { return isOriginal[d.origin(call).Offset] })
	})
}

// Types returns the program's own types. Without DWARF there are none.
func (b *Binary) Types() target.Types {
	return programTypes{b}
}

type programTypes struct{ *Binary }

func (p programTypes) search(words []string, visit func(*debugData, *dwarf.Entry) (more bool)) {
	defer guard(nil)()
	d, err := p.dwarf()
	if err != nil {
		return
	}
	units := d.units
	if words != nil {
		units = d.mentioning(words)
	}
	for _, u := range units {
		for _, e := range u.outline().types {
			if !visit(d, e) {
				return
			}
		}
	}
}

// Named finds a type of C++ with or without its namespaces, and gives its bare
// name as a typedef.
func (p programTypes) Named(name string) (found []btf.Type, _ error) {
	const enough = 8 // units repeat each other's types
	p.search([]string{lastWord(name)}, func(d *debugData, e *dwarf.Entry) bool {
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
