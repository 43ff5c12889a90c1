package probepoint

import (
	"slices"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
)

// Callsites returns the calls and tail calls in a function and in its cold parts. It leaves out the
// calls by a pointer that the kernel cannot probe, since nothing can be learnt of those.
func Callsites(b *symbol.Binary, f symbol.Function) []instruction.Callsite {
	if f.Size == 0 {
		f, _ = b.Extent(f.Address)
	}
	c := callSearch{exitSearch: exitSearch{b: b, parts: []symbol.Function{f}}}
	for next := 0; next < len(c.parts); next++ { //nolint:intrange // a jump may add a part
		part := c.parts[next]
		instructions, _ := b.Decode(part)
		for _, i := range instructions {
			switch i.Flow {
			case instruction.Call:
				c.addDirect(i)
			case instruction.Jump, instruction.Branch:
				c.addJump(i)
			case instruction.CallIndirect:
				c.addIndirect(i, i.Slot)
			case instruction.JumpIndirect:
				if !c.staysInside(part, i) {
					c.addIndirect(i, i.Slot)
				}
			}
		}
	}
	return c.found
}

// A callSearch collects callsites. Its parts are only those of the function itself.
type callSearch struct {
	exitSearch
	found []instruction.Callsite
}

func callsiteAt(i instruction.Instruction) instruction.Callsite {
	return instruction.Callsite{Address: i.Address, Tail: i.Flow != instruction.Call && i.Flow != instruction.CallIndirect}
}

func (c *callSearch) addJump(jump instruction.Instruction) {
	if slices.ContainsFunc(c.parts, func(part symbol.Function) bool { return contains(part, jump.Target) }) {
		return
	}
	// A jump made while the frame still exists goes to the function's own cold part, even if that has no name.
	if part, known := c.b.Extent(jump.Target); !known || !isCold(c.b, part) && !c.b.HasFrame(jump.Address) {
		c.addDirect(jump)
	} else if len(c.parts) < maxParts {
		c.parts = append(c.parts, part)
	}
}

func (c *callSearch) addDirect(i instruction.Instruction) {
	call := callsiteAt(i)
	switch f, known := c.b.Extent(i.Target); {
	case known && f.Symbol != "":
		call.Through = instruction.RetpolineRegister(f.Symbol)
		if !call.Through.IsKnown() && f.Address == i.Target {
			call.Target = f.Address
		}
	default:
		if slot, isStub := c.stubAt(i.Target); isStub {
			c.addIndirect(i, slot)
			return
		} else if known && f.Address == i.Target {
			call.Target = f.Address
		}
	}
	if call.Target != 0 || call.Through.IsKnown() {
		c.found = append(c.found, call)
	}
}

// addIndirect adds a call that takes its target from a register, or from the word at slot if that is not 0.
func (c *callSearch) addIndirect(i instruction.Instruction, slot uint64) {
	call := callsiteAt(i)
	switch filled := c.b.SlotAt(slot); {
	case filled.Symbol != "" || filled.Resolver != 0:
		call.Import, call.Target = filled.Symbol, filled.Resolver
	case i.Refused || slot == 0 && !i.Through.IsKnown():
		return
	case slot != 0:
		call.Through, call.Slot = instruction.Operand{InMemory: true}, slot
	default:
		call.Through = i.Through
	}
	c.found = append(c.found, call)
}
