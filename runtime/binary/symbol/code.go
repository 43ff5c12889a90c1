package symbol

import (
	"slices"

	"gtr/runtime/binary/instruction"
)

// maxDecoded is far more than any function that a person wrote.
const maxDecoded = 4 << 20

// Decode returns a function's instructions, and whether that is all of them.
func (b *Binary) Decode(f Function) (instructions []instruction.Instruction, whole bool) {
	if b.Arch == nil {
		return nil, false
	}
	code := b.Read(f.Address, min(f.Size, maxDecoded))
	instructions, whole = instruction.Decode(b.Arch.Name, code, f.Address)
	return instructions, whole && f.Size > 0 && uint64(len(code)) == f.Size
}

// Choices returns the functions that an IFUNC may choose, or else the function.
// They are those whose addresses its code takes, or the code that it calls does.
func (b *Binary) Choices(f Function) (choices []Function) {
	if !f.Indirect {
		return []Function{f}
	}
	const maxHelpers = 8
	choosers := []Function{f}
	for n := 0; n < len(choosers) && n < maxHelpers; n++ {
		instructions, _ := b.Decode(choosers[n])
		for _, i := range instructions {
			for _, pointer := range b.pointersOf(i) {
				if choice, isStart := b.startingAt(pointer); isStart && !slices.Contains(choices, choice) {
					choices = append(choices, choice)
				}
			}
			if helper, isStart := b.startingAt(i.Target); isStart && !slices.Contains(choosers, helper) {
				choosers = append(choosers, helper)
			}
		}
	}
	return choices
}

func (b *Binary) pointersOf(i instruction.Instruction) []uint64 {
	if i.Slot == 0 || i.Flow != instruction.Next {
		return []uint64{i.Pointer}
	}
	slot := b.SlotAt(i.Slot)
	pointers := []uint64{slot.Address}
	for _, f := range b.Linked(slot.Symbol) {
		pointers = append(pointers, f.Address)
	}
	return pointers
}

// startingAt returns the function that starts at an address. In assembly code the
// unwind tables may start a few no-ops earlier.
func (b *Binary) startingAt(address uint64) (Function, bool) {
	if address == 0 || !b.IsCode(address) {
		return Function{}, false
	}
	f, found := b.Extent(address)
	if found && f.Address < address {
		before, _ := b.Decode(Function{Address: f.Address, Size: min(address-f.Address, 64)})
		found = f.Symbol == "" && len(before) > 0 && before[len(before)-1].End() == address &&
			!slices.ContainsFunc(before, func(i instruction.Instruction) bool { return !i.Idle })
		f.Address, f.Size = address, f.Size-(address-f.Address)
	}
	return f, found && !f.Indirect
}
