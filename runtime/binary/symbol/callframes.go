package symbol

import (
	"debug/elf"

	"gtr/runtime/binary/callframe"
)

// EHFrame returns a copy of .eh_frame. In a file that has lost its section headers, it finds
// the section through the segment that holds .eh_frame_hdr.
func (b *Binary) EHFrame() callframe.Section {
	const longestIndexHeader, longestData = 16, 256 << 20
	data, address := b.Section(".eh_frame")
	if index, found := b.SegmentOfType(elf.PT_GNU_EH_FRAME); data == nil && found {
		if address, found = callframe.AddressInIndex(b.Read(index.Address, longestIndexHeader), index.Address); found {
			data = b.Read(address, longestData)
		}
	}
	return callframe.Section{Data: data, Address: address}
}

// startupFrames is the most functions that a C library's start-up code and the PLT add to
// .eh_frame. A file with no more than this has none of its own code described there.
const startupFrames = 16

func (b *Binary) readCallFrames() callframe.Index {
	frames := callframe.Index{}.With(b.EHFrame())
	// Go's linker writes only .debug_frame, and so do compilers that are told to leave out
	// unwind tables.
	if b.HasDWARF() || len(frames) <= startupFrames {
		data, _ := b.Section(".debug_frame")
		return frames.WithDebug(data)
	}
	return frames
}

// HasFrame reports whether the function is known to have a stack frame at an instruction: the
// stack pointer there differs from its value at the function's entry.
func (b *Binary) HasFrame(address uint64) bool {
	has, known := b.frameAt(address)
	return known && has
}

// HasNoFrame reports whether the stack pointer is known to have its value from the function's
// entry. Where nothing describes an instruction, both this and HasFrame are false.
func (b *Binary) HasNoFrame(address uint64) bool {
	has, known := b.frameAt(address)
	return known && !has
}

// MayBeReturnAddress reports whether the word at register+offset may be the return address of
// the function that contains an instruction. The register is given by its DWARF number. If
// nothing describes the instruction, the answer is yes.
func (b *Binary) MayBeReturnAddress(address, register uint64, offset int64) bool {
	base, distance, known := b.frames().FrameAddress(address)
	return !known || base == register && offset == distance-b.Arch.ReturnAddressSize
}

func (b *Binary) frameAt(address uint64) (has, known bool) {
	for _, r := range b.GoStack(address) {
		if address < r.End {
			return r.Value != 0, true
		}
	}
	register, offset, known := b.frames().FrameAddress(address)
	registers := b.Arch.DwarfRegisters
	return register >= uint64(len(registers)) || registers[register] != b.Arch.StackPointer || offset != b.Arch.ReturnAddressSize, known
}

// Extent returns the bounds of the function around an address. It prefers a symbol that has a
// size. Failing that, it takes the bounds from the unwind tables, and the Function may then
// have no name.
func (b *Binary) Extent(address uint64) (Function, bool) {
	f, named := b.Around(address)
	if named && f.Size > 0 {
		return f, true
	}
	described, found := b.frames().Around(address)
	if !found || !b.IsCode(described.Start) {
		return Function{}, false
	}
	return Function{Symbol: f.Symbol, Address: described.Start, Size: described.Size}, true
}
