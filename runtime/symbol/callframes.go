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
	// The linker moves to 0 those of the code that it drops.
	parsed = slices.DeleteFunc(parsed, func(d *frame.FrameDescriptionEntry) bool { return d.Begin() == 0 })
	return callFrames(frame.FrameDescriptionEntries{}.Append(parsed)) // which sorts them
}

func (b *Binary) readCallFrames() callFrames {
	data, address := b.Section(".eh_frame")
	// With no sections, the index for it starts with its distance.
	if index, found := b.SegmentOfType(elf.PT_GNU_EH_FRAME); data == nil && found {
		address = index.Address + 4 + uint64(int32(cursorAt(b.loaded(index.Address), 4).fixed(4)))
		data = upToTerminator(b.loaded(address))
	}
	own := parseCallFrames(data, address)
	// Go's linker has .debug_frame alone, and so has code built without unwind tables.
	if b.HasDWARF() || len(own) <= startupFrames {
		data, _ = b.Section(".debug_frame")
		return callFrames(frame.FrameDescriptionEntries(own).Append(frame.FrameDescriptionEntries(parseCallFrames(data, 0))))
	}
	return own
}

// upToTerminator leaves out what follows .eh_frame in its segment, such as the
// tables of C++'s exceptions.
func upToTerminator(data []byte) []byte {
	for c := (cursor{data: data}); ; {
		end := len(data) - len(c.data)
		if record := c.take(c.fixed(4)); len(record) == 0 {
			return data[:end]
		}
	}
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
	plain := *description
	plain.Instructions = withoutSigning(description.Instructions)
	context, err := plain.EstablishFrame(pc)
	if err != nil || context.CFA.Rule != frame.RuleCFA {
		return 0, 0, false
	}
	return context.CFA.Reg, context.CFA.Offset, true
}

// withoutSigning drops the notes that arm64 code has signed its return address,
// at which the library gives up.
func withoutSigning(instructions []byte) (kept []byte) {
	const toggleSigningWithPC, toggleSigning = 0x2c, 0x2d
	for c := (cursor{data: instructions}); len(c.data) > 0; {
		from := c.data
		code := c.fixed(1)
		if skipOperands(&c, code); code != toggleSigning && code != toggleSigningWithPC {
			kept = append(kept, from[:len(from)-len(c.data)]...)
		}
	}
	return kept
}

func skipOperands(c *cursor, code uint64) {
	const registerBits = 0x3f
	if code&^registerBits == frame.DW_CFA_offset {
		code = frame.DW_CFA_offset
	}
	switch code {
	case frame.DW_CFA_set_loc:
		c.take(8)
	case frame.DW_CFA_advance_loc1, frame.DW_CFA_advance_loc2, frame.DW_CFA_advance_loc4:
		c.take(1 << (code - frame.DW_CFA_advance_loc1))
	case frame.DW_CFA_offset, frame.DW_CFA_restore_extended, frame.DW_CFA_undefined, frame.DW_CFA_same_value,
		frame.DW_CFA_def_cfa_register, frame.DW_CFA_def_cfa_offset, frame.DW_CFA_def_cfa_offset_sf, frame.DW_CFA_GNU_args_size:
		c.leb()
	case frame.DW_CFA_offset_extended, frame.DW_CFA_offset_extended_sf, frame.DW_CFA_register,
		frame.DW_CFA_def_cfa, frame.DW_CFA_def_cfa_sf, frame.DW_CFA_val_offset, frame.DW_CFA_val_offset_sf:
		c.leb()
		c.leb()
	case frame.DW_CFA_expression, frame.DW_CFA_val_expression:
		c.leb()
		c.take(c.leb())
	case frame.DW_CFA_def_cfa_expression:
		c.take(c.leb())
	}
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
