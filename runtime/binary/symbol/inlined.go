package symbol

import (
	"bytes"
	"debug/dwarf"
	"slices"

	"gtr/compiler/target"
)

// Inlined returns the first instruction of each inlined call of some functions.
func (d *Debug) Inlined(names []string) ([]Place, error) {
	references, narrowed := d.references(names)
	if narrowed && len(references) == 0 {
		return nil, nil
	}
	data, err := d.load()
	if err != nil {
		return nil, d.failure(err)
	}
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	places, err := collect(data.units, func(u unit) ([]Place, error) {
		if narrowed && !slices.ContainsFunc(references, func(reference []byte) bool { return bytes.Contains(u.bytes, reference) }) {
			return nil, nil
		}
		return data.inlinedIn(u, wanted)
	})
	return places, d.failure(err)
}

// maxNarrowing is the number of names for which a search of the bytes beats parsing them.
const maxNarrowing = 32

// references returns bytes of which a unit must have some to speak of any of the
// names: a name's offset among the strings, or a short name itself. This saves
// parsing most units.
func (d *Debug) references(names []string) (references [][]byte, narrowed bool) {
	defer guard(nil)()
	pool, err := d.contents(d.section(".debug_str"))
	if err != nil || len(names) > maxNarrowing || d.section(".debug_str_offsets") != nil {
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
	// After link-time optimisation, clang's units inline from each other.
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

// copiesIn returns the first instruction of each of a unit's inlined calls that is wanted.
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
				place.Ranges, _ = d.Ranges(call)
				places = append(places, place)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return places, nil
}

// isOwnPart reports whether an inlined call is no call at all. GCC splits a
// function in two and may join it again, which reads as a call to itself from
// the line that declares it.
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

// walk visits all that is inside an entry, each with the entries around it.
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
