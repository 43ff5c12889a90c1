package elffile

import (
	"bytes"
	"debug/elf"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/scan"
)

// BuildID returns the linker's hash of the file, or nil.
func (e *File) BuildID() []byte {
	defer guard.Recover(nil)()
	for _, section := range e.Headers.Sections {
		if section.Type != elf.SHT_NOTE {
			continue
		}
		notes, _ := e.Contents(section)
		if id := BuildID(notes); id != nil {
			return id
		}
	}
	for _, segment := range e.Headers.Progs {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		if id := BuildID(e.BytesAt(segment.Off, segment.Filesz)); id != nil {
			return id
		}
	}
	return nil
}

// BuildID returns the build ID among ELF notes, or nil.
func BuildID(notes []byte) []byte {
	const buildIDNote = 3
	all, _ := ParseNotes(notes)
	for _, note := range all {
		if note.Kind == buildIDNote && note.Owner == "GNU\x00" {
			return bytes.Clone(note.Content)
		}
	}
	return nil
}

// A Note is one entry of a note section or segment.
type Note struct {
	Owner   string // with the zeros that pad it to a multiple of 4 bytes
	Kind    uint64
	Content []byte
}

// ParseNotes returns the notes in data up to the first that is cut short, and reports whether
// that was all of them. The last one need not be padded.
func ParseNotes(data []byte) (notes []Note, whole bool) {
	for c := (scan.Cursor{Rest: data}); len(c.Rest) > 0; {
		ownerSize, size, kind := c.Fixed(4), c.Fixed(4), c.Fixed(4)
		note := Note{string(c.Take((ownerSize + 3) &^ 3)), kind, c.Take(size)}
		if c.Overrun {
			return notes, false
		}
		notes = append(notes, note)
		c.Take(-size & 3)
	}
	return notes, true
}
