package symbol

import "bytes"

// countsFit reports whether the header of the line table at an offset has room for the
// directories and files that it claims. In version 5, debug/dwarf allocates by those
// counts, and to run out of memory is no panic that guard could catch.
func countsFit(lines []byte, offset uint64) bool {
	const longFormat, fixedFields = 0xffffffff, 5
	c, offsetSize := cursorAt(lines, offset), uint64(4)
	if c.fixed(4) == longFormat {
		offsetSize = 8
		c.take(offsetSize)
	}
	if version := c.fixed(2); version < 5 {
		return true
	}
	c.take(2) // the sizes of addresses and segments
	header := &cursor{data: c.take(c.fixed(offsetSize))}
	header.take(fixedFields)
	header.take(max(header.fixed(1), 1) - 1) // the lengths of the opcodes
	forms, directories := entryForms(header), header.leb()
	if directories > uint64(len(header.data)) {
		return false
	}
	for range directories {
		for _, form := range forms {
			skipName(header, form, offsetSize)
		}
	}
	entryForms(header)
	files := header.leb()
	return !header.overrun && files <= uint64(len(header.data))
}

func entryForms(header *cursor) (forms []uint64) {
	for range header.fixed(1) {
		header.leb() // what it means
		forms = append(forms, header.leb())
	}
	return forms
}

// skipName takes a form that no directory's name has for an overrun.
func skipName(header *cursor, form, offsetSize uint64) {
	const formString, formStrp, formLineStrp = 0x08, 0x0e, 0x1f
	if end := bytes.IndexByte(header.data, 0); form == formString && end >= 0 {
		header.take(uint64(end) + 1)
	} else if form == formStrp || form == formLineStrp {
		header.take(offsetSize)
	} else {
		header.data, header.overrun = nil, true
	}
}
