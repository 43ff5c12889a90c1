package symbol

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"gtr/runtime/binary/callframe"
)

// EHFrame returns a copy of .eh_frame. A file that has lost its section headers still
// has a segment that points to it.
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

// callFrames are the descriptions of .eh_frame and .debug_frame, by address.
type callFrames []callframe.Function

func (frames callFrames) with(section callframe.Section) callFrames {
	defer guard(nil)()
	for f := range section.Functions() {
		if f.Start != 0 && f.Size != 0 { // the linker moves to 0 those of the code that it drops
			frames = append(frames, f)
		}
	}
	slices.SortFunc(frames, func(a, b callframe.Function) int { return cmp.Compare(a.Start, b.Start) })
	return frames
}

func (frames callFrames) withDebug(data []byte) callFrames {
	return frames.with(callframe.Section{Data: data, IsDebug: true})
}

// startupFrames is the most that a C library's start-up code and the PLT describe.
const startupFrames = 16

func (b *Binary) readCallFrames() callFrames {
	frames := callFrames{}.with(b.EHFrame())
	// Go's linker has .debug_frame alone, and so has code built without unwind tables.
	if b.HasDWARF() || len(frames) <= startupFrames {
		data, _ := b.Section(".debug_frame")
		return frames.withDebug(data)
	}
	return frames
}

func (frames callFrames) around(pc uint64) (callframe.Function, bool) {
	i := sort.Search(len(frames), func(i int) bool { return frames[i].Start > pc }) - 1
	if i < 0 || pc-frames[i].Start >= frames[i].Size {
		return callframe.Function{}, false
	}
	return frames[i], true
}

// frameAddress says how to get the stack pointer as it was before the call: by
// adding an offset to a register, as DWARF numbers them.
func (frames callFrames) frameAddress(pc uint64) (register uint64, offset int64, known bool) {
	defer guard(nil)()
	var base callframe.Base
	f, found := frames.around(pc)
	known = found && f.Rows(func(from, _ uint64, s *callframe.State) {
		if from <= pc {
			base = s.Base
		}
	})
	return base.Register, base.Offset, known && base.Kind == callframe.BaseSum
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
	described, found := b.frames().around(address)
	if !found || !b.IsCode(described.Start) {
		return Function{}, false
	}
	return Function{Symbol: f.Symbol, Address: described.Start, Size: described.Size}, true
}
