package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"slices"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
)

// Inlined returns the first instruction of each inlined call of some kernel functions.
func (d *Debug) Inlined(names []string) ([]Place, error) {
	references, narrowed := d.references(names)
	if narrowed && len(references) == 0 {
		return nil, nil
	}
	data, err := d.load()
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	places, err := searchUnits(data.units, func(u unit) ([]Place, error) {
		if narrowed && !slices.ContainsFunc(references, func(reference []byte) bool { return bytes.Contains(u.bytes, reference) }) {
			return nil, nil
		}
		return data.inlinedIn(u, wanted)
	})
	return places, d.failure(err)
}

// maxNarrowing is the most names for which searching the units' bytes is quicker than parsing
// the units.
const maxNarrowing = 32

// references returns byte strings of which a unit must contain at least one if it mentions any
// of the names. Each is the offset of a name in .debug_str, or a name so short that the
// compiler stores it inline. Most units, and most modules, then need not be parsed. If
// narrowed is false, nothing can be ruled out.
func (d *Debug) references(names []string) (references [][]byte, narrowed bool) {
	defer guard.Recover(nil)()
	pool, err := d.file.Contents(d.file.SectionNamed(".debug_str"))
	if err != nil || len(names) > maxNarrowing || d.file.SectionNamed(".debug_str_offsets") != nil {
		return nil, false
	}
	const offsetSize = 4
	for _, name := range names {
		text := []byte(name + "\x00")
		if len(text) <= offsetSize {
			references = append(references, text)
		}
		references = append(references, offsetsOf(pool, string(text))...)
	}
	return references, true
}

func (d *debugData) inlinedIn(u unit, wanted map[string]bool) (places []Place, err error) {
	isWanted := map[dwarf.Offset]bool{}
	// A unit normally describes each function that it inlines. After clang's link-time
	// optimisation it may inline from another unit, so a file with clang's string offsets is
	// always searched.
	possible := d.section("str_offsets") != nil
	for _, e := range u.outline().functions {
		isWanted[e.Offset] = wanted[nameOf(d.origin(e))]
		possible = possible || isWanted[e.Offset] && e.Val(dwarf.AttrInline) != nil
	}
	if !possible {
		return nil, nil
	}
	copiesWanted := func(e *dwarf.Entry) bool {
		offset, _ := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if _, seen := isWanted[offset]; !seen {
			isWanted[offset] = wanted[nameOf(d.origin(e))]
		}
		return isWanted[offset]
	}
	return d.copiesIn(u, copiesWanted)
}

// copiesIn returns the first instruction of each inlined call in a unit that copiesWanted
// accepts.
func (d *debugData) copiesIn(u unit, copiesWanted func(call *dwarf.Entry) bool) (places []Place, err error) {
	for _, function := range u.outline().withCode {
		err := d.walk(function, func(nest []*dwarf.Entry) {
			call := nest[len(nest)-1]
			if call.Tag != dwarf.TagInlinedSubroutine || !copiesWanted(call) || d.isOwnPart(nest) {
				return
			}
			if pc, hasCode := d.entryOf(call); hasCode {
				s := scope{data: d, unit: u, pc: pc, blocks: []*dwarf.Entry{function, call}}
				place := s.place(1, func() []target.Arg { return s.parameters(1, true) })
				place.Ranges = d.rangesOf(call)
				places = append(places, place)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return places, nil
}

// isOwnPart reports whether the last entry of nest only looks like an inlined call. GCC may
// split a function in two and then inline the second part back into the first. Its DWARF shows
// that as a call of the function to itself, from the line that declares it.
func (d *debugData) isOwnPart(nest []*dwarf.Entry) bool {
	call := nest[len(nest)-1]
	callee := d.origin(call)
	for _, outer := range slices.Backward(nest[:len(nest)-1]) {
		if isCall(outer) {
			line := numberOf(call, dwarf.AttrCallLine)
			return d.origin(outer).Offset == callee.Offset && (line == 0 || line == numberOf(callee, dwarf.AttrDeclLine))
		}
	}
	return false
}

// walk visits an entry and everything inside it, except nested functions. visit gets the chain
// of entries from root down to the current one.
func (d *debugData) walk(root *dwarf.Entry, visit func(nest []*dwarf.Entry)) error {
	r := d.readerAt(root.Offset)
	var nest []*dwarf.Entry
	for {
		e, err := r.Next()
		if err != nil || e == nil {
			return err
		}
		if e.Tag == dwarf.TagSubprogram && len(nest) > 0 { // a function of its own
			r.SkipChildren()
			continue
		}
		if e.Tag != 0 {
			nest = append(nest, e)
			visit(nest)
		}
		if !e.Children && len(nest) > 0 {
			nest = nest[:len(nest)-1]
		}
		if len(nest) == 0 {
			return nil
		}
	}
}
