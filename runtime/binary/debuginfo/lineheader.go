package debuginfo

import (
	"bytes"

	"gtr/runtime/internal/scan"
)

// countsFit reports whether the header of the line table at an offset is large enough for the
// numbers of directories and files that it claims. For DWARF 5, debug/dwarf allocates by those
// numbers without checking them. Running out of memory is fatal in Go, so package guard could
// not recover from it.
func countsFit(lines []byte, offset uint64) bool {
	const longFormat, fixedFields = 0xffffffff, 5
	c, offsetSize := scan.At(lines, offset), uint64(4)
	if c.Fixed(4) == longFormat {
		offsetSize = 8
		c.Take(offsetSize)
	}
	if version := c.Fixed(2); version < 5 {
		return true
	}
	c.Take(2) // the sizes of addresses and segments
	header := &scan.Cursor{Rest: c.Take(c.Fixed(offsetSize))}
	header.Take(fixedFields)
	header.Take(max(header.Fixed(1), 1) - 1) // the lengths of the opcodes
	forms, directories := entryForms(header), header.LEB()
	if directories > uint64(len(header.Rest)) {
		return false
	}
	for range directories {
		for _, form := range forms {
			skipName(header, form, offsetSize)
		}
	}
	entryForms(header)
	files := header.LEB()
	return !header.Overrun && files <= uint64(len(header.Rest))
}

func entryForms(header *scan.Cursor) (forms []uint64) {
	for range header.Fixed(1) {
		header.LEB() // the content type
		forms = append(forms, header.LEB())
	}
	return forms
}

// skipName skips a directory's name. A form that names never have counts as an overrun.
func skipName(header *scan.Cursor, form, offsetSize uint64) {
	const formString, formStrp, formLineStrp = 0x08, 0x0e, 0x1f
	if end := bytes.IndexByte(header.Rest, 0); form == formString && end >= 0 {
		header.Take(uint64(end) + 1)
	} else if form == formStrp || form == formLineStrp {
		header.Take(offsetSize)
	} else {
		header.Rest, header.Overrun = nil, true
	}
}
