package elffile

import (
	"bytes"
	"debug/elf"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/internal/guard"
)

// A Segment is a part of the file that is mapped into a process. Size counts only the bytes
// that come from the file.
type Segment struct {
	Offset, Address, Size uint64
	IsCode, IsWritable    bool
}

func segmentOf(p *elf.Prog) Segment {
	return Segment{p.Off, p.Vaddr, p.Filesz, p.Flags&elf.PF_X != 0, p.Flags&elf.PF_W != 0}
}

// Segments returns the loadable segments.
func (e *File) Segments() (segments []Segment) {
	for _, p := range e.Headers.Progs {
		if p.Type == elf.PT_LOAD {
			segments = append(segments, segmentOf(p))
		}
	}
	return segments
}

// SegmentOfType returns the first segment of a type, such as PT_GNU_EH_FRAME.
func (e *File) SegmentOfType(kind elf.ProgType) (Segment, bool) {
	for _, p := range e.Headers.Progs {
		if p.Type == kind {
			return segmentOf(p), true
		}
	}
	return Segment{}, false
}

// Address converts a file offset to an address. It fails for an offset that is not loaded.
func (e *File) Address(offset uint64) (address uint64, found bool) {
	for _, p := range e.Headers.Progs {
		if p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// Offset converts an address to a file offset. It fails for an address whose contents do not
// come from the file, such as one in .bss.
func (e *File) Offset(address uint64) (offset uint64, found bool) {
	if p := e.segmentAt(address); p != nil {
		return address - p.Vaddr + p.Off, true
	}
	return 0, false
}

// IsCode reports whether an address is in an executable segment.
func (e *File) IsCode(address uint64) bool {
	p := e.segmentAt(address)
	return p != nil && p.Flags&elf.PF_X != 0
}

func (e *File) segmentAt(address uint64) *elf.Prog {
	for _, p := range e.Headers.Progs {
		if p.Type == elf.PT_LOAD && address-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

// Loaded returns the mapped bytes from an address to the end of its segment, or nil.
func (e *File) Loaded(address uint64) []byte {
	p := e.segmentAt(address)
	if p == nil {
		return nil
	}
	return e.BytesAt(address-p.Vaddr+p.Off, p.Filesz-(address-p.Vaddr))
}

// Read returns a copy of up to size bytes at an address.
func (e *File) Read(address, size uint64) []byte {
	defer guard.Recover(nil)()
	data := e.Loaded(address)
	return bytes.Clone(data[:min(size, uint64(len(data)))])
}

// Entry returns the address at which a program starts.
func (e *File) Entry() uint64 {
	return e.Headers.Entry
}

// maxDecoded bounds how many bytes of code are decoded at once. It is far more than any
// function that a person wrote.
const maxDecoded = 4 << 20

// DecodeRange returns the instructions in size bytes at an address, and reports whether they
// cover all of those bytes.
func (e *File) DecodeRange(address, size uint64) (instructions []instruction.Instruction, whole bool) {
	if e.Arch == nil {
		return nil, false
	}
	code := e.Read(address, min(size, maxDecoded))
	instructions, whole = instruction.Decode(e.Arch.Name, code, address)
	return instructions, whole && size > 0 && uint64(len(code)) == size
}
