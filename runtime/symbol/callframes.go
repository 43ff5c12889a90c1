package symbol

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// callFrames are the descriptions of .eh_frame and .debug_frame, by address.
type callFrames frame.FrameDescriptionEntries

// parseCallFrames takes the section's address for .eh_frame, and 0 for .debug_frame.
func parseCallFrames(section []byte, address uint64) callFrames {
	defer guard(nil)()
	parsed, _ := frame.Parse(slices.Clip(section), binary.LittleEndian, 0, 8, address)
	return callFrames(frame.FrameDescriptionEntries{}.Append(parsed)) // which sorts them
}

func (b *Binary) readCallFrames() callFrames {
	data, address := b.Section(".eh_frame")
	// With no sections, the index for it starts with its distance.
	if index, found := b.SegmentOfType(elf.PT_GNU_EH_FRAME); data == nil && found {
		address = index.Address + 4 + uint64(int32(cursorAt(b.loaded(index.Address), 4).fixed(4)))
		data = b.loaded(address)
	}
	own := parseCallFrames(data, address)
	// Go's linker has .debug_frame alone, and so has code built without unwind tables.
	if b.HasDWARF() || len(own) <= startupFrames {
		data, _ = b.Section(".debug_frame")
		return callFrames(frame.FrameDescriptionEntries(own).Append(frame.FrameDescriptionEntries(parseCallFrames(data, 0))))
	}
	return own
}

// startupFrames is the most that a C library's start-up code and the PLT describe.
const startupFrames = 16

func (frames callFrames) around(pc uint64) *frame.FrameDescriptionEntry {
	description, _ := frame.FrameDescriptionEntries(frames).FDEForPC(pc)
	return description
}

// frameAddress says how to get the stack pointer as it was before the call: by
// adding an offset to a register, as DWARF numbers them.
func (frames callFrames) frameAddress(pc uint64) (register uint64, offset int64, known bool) {
	defer guard(nil)()
	description := frames.around(pc)
	if description == nil {
		return 0, 0, false
	}
	context, err := description.EstablishFrame(pc)
	if err != nil || context.CFA.Rule != frame.RuleCFA {
		return 0, 0, false
	}
	return context.CFA.Reg, context.CFA.Offset, true
}

// HasFrame reports whether the stack pointer is known to be elsewhere, at an
// instruction, than it was at the function's entry.
func (b *Binary) HasFrame(address uint64) bool {
	has, known := b.frameAt(address)
	return known && has
}

// HasNoFrame reports whether it is known to be where it was.
func (b *Binary) HasNoFrame(address uint64) bool {
	has, known := b.frameAt(address)
	return known && !has
}

// MayBeReturnAddress reports whether the word at an offset from a register, as DWARF
// numbers them, may be the return address of the function at an instruction.
func (b *Binary) MayBeReturnAddress(address, register uint64, offset int64) bool {
	base, distance, known := b.frames().frameAddress(address)
	return !known || base == register && offset == distance-b.Arch.ReturnAddressSize
}

func (b *Binary) frameAt(address uint64) (has, known bool) {
	for _, r := range b.GoStack(address) {
		if address < r.End {
			return r.Value != 0, true
		}
	}
	register, offset, known := b.frames().frameAddress(address)
	registers := b.Arch.DwarfRegisters
	return register >= uint64(len(registers)) || registers[register] != b.Arch.StackPointer || offset != b.Arch.ReturnAddressSize, known
}

// Extent returns the code around an address: a function that has a size, or else,
// with no name, what the unwind tables describe as one.
func (b *Binary) Extent(address uint64) (Function, bool) {
	f, named := b.Around(address)
	if named && f.Size > 0 {
		return f, true
	}
	description := b.frames().around(address)
	if description == nil || !b.IsCode(description.Begin()) {
		return Function{}, false
	}
	return Function{Symbol: f.Symbol, Address: description.Begin(), Size: description.End() - description.Begin()}, true
}
