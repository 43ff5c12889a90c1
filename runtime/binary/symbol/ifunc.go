package symbol

import (
	"slices"

	"gtr/runtime/binary/instruction"
)

// Choices returns the implementations that an IFUNC's resolver may select. For any other
// function it returns the function itself.
//
// The resolver cannot be run, so its code is searched instead. Each function whose address is
// taken by the resolver, or by a helper that it calls, counts as an implementation.
func (b *Binary) Choices(f Function) (choices []Function) {
	if !f.Indirect {
		return []Function{f}
	}
	const maxHelpers = 8
	resolvers := []Function{f}
	for n := 0; n < len(resolvers) && n < maxHelpers; n++ {
		instructions, _ := b.Decode(resolvers[n])
		for _, i := range instructions {
			for _, pointer := range b.pointersOf(i) {
				if choice, isStart := b.startingAt(pointer); isStart && !slices.Contains(choices, choice) {
					choices = append(choices, choice)
				}
			}
			if helper, isStart := b.startingAt(i.Target); isStart && !slices.Contains(resolvers, helper) {
				resolvers = append(resolvers, helper)
			}
		}
	}
	return choices
}

// pointersOf returns the addresses that an instruction computes, or loads from the GOT.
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

// startingAt returns the function that starts at an address. For hand-written assembly, the
// unwind tables may place the start a few no-ops earlier, which is accepted too.
func (b *Binary) startingAt(address uint64) (Function, bool) {
	if address == 0 || !b.IsCode(address) {
		return Function{}, false
	}
	f, found := b.Extent(address)
	if found && f.Address < address {
		before, _ := b.Decode(Function{Address: f.Address, Size: min(address-f.Address, 64)})
		found = f.Symbol == "" && len(before) > 0 && before[len(before)-1].End() == address &&
			!slices.ContainsFunc(before, func(i instruction.Instruction) bool { return !i.IsNop })
		f.Address, f.Size = address, f.Size-(address-f.Address)
	}
	return f, found && !f.Indirect
}
