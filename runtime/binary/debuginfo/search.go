package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"slices"
)

// unitsMentioning returns the units that may declare one of some names, so that most units
// need not be parsed. A unit qualifies if its bytes contain a name, or the offset of that name
// in .debug_str. A name may be followed by template arguments.
func (d *debugData) unitsMentioning(words []string) []unit {
	if len(words) > maxNarrowing || len(d.files[len(d.files)-1].section("str_offsets"))+len(d.section("str_offsets")) > 0 || slices.Contains(words, "operator") || slices.Contains(words, "") {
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
	return d.unitsContaining(needles)
}

func (d *debugData) unitsContaining(needles [][]byte) []unit {
	const maxNeedles = 256 // with more, parsing every unit is quicker
	if len(needles) > maxNeedles {
		return d.units
	}
	found, _ := searchUnits(d.units, func(u unit) ([]unit, error) {
		if slices.ContainsFunc(needles, func(needle []byte) bool { return bytes.Contains(u.bytes, needle) }) {
			return []unit{u}, nil
		}
		return nil, nil
	})
	return found
}

// offsetsOf returns each offset at which a text occurs in a string table, encoded as a unit
// would refer to it. Every occurrence counts, because a linker lets one string share the tail
// of a longer one.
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

// Copies returns the first instruction of each inlined call in a user program whose function's
// symbol is wanted. words has the unqualified names of all such functions. Go code is left out.
func (d *Debug) Copies(words []string, wanted func(symbol string) bool) ([]Place, error) {
	data, err := d.load()
	if err != nil {
		return nil, err
	}
	copies, err := data.inlinedCopies(words, wanted)
	return copies, d.failure(err)
}

func (d *debugData) inlinedCopies(words []string, wanted func(symbol string) bool) ([]Place, error) {
	originals, err := searchUnits(d.unitsMentioning(words), func(u unit) (found []*dwarf.Entry, _ error) {
		for _, e := range u.outline().functions {
			// An inlined call refers to an abstract instance: a definition that has no code of
			// its own.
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
	// After link-time optimisation or dwz, the copies may be in other units than the original.
	// Those units contain the original's offset.
	isOriginal := map[dwarf.Offset]bool{}
	var references [][]byte
	var units []unit
	for _, e := range originals {
		isOriginal[d.origin(e).Offset], units = true, append(units, d.unitOf(e))
		references = append(references, binary.LittleEndian.AppendUint32(nil, uint32(e.Offset-d.fileOf(e.Offset).base)))
	}
	units = append(units, d.unitsContaining(references)...)
	slices.SortFunc(units, func(a, b unit) int { return int(a.Offset) - int(b.Offset) })
	units = slices.CompactFunc(units, func(a, b unit) bool { return a.Offset == b.Offset })
	return searchUnits(units, func(u unit) ([]Place, error) {
		return d.copiesIn(u, func(call *dwarf.Entry) bool { return isOriginal[d.origin(call).Offset] })
	})
}
