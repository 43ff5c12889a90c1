// Package instruction decodes instructions, as far as placing probes takes: how long
// each is, where it may go next, and whether the kernel can probe it.
package instruction

import "slices"

// A Flow is what an instruction does to the program counter.
type Flow uint8

// The flows. A Call, Jump or Branch has a Target.
const (
	Next Flow = iota
	Call
	CallIndirect
	Jump
	JumpIndirect
	Branch // jumps, or goes on
	Return
	Trap // never goes on
)

// An Instruction is one that has been decoded.
type Instruction struct {
	Address, Size uint64
	Flow          Flow
	Target        uint64
	// Pointer is an address that it computes, and Slot one that it reads; or 0.
	Pointer, Slot uint64
	// Table is set on an indirect jump through an array of addresses.
	Table uint64
	// Computed says that an indirect jump goes to a sum, as a switch does.
	Computed bool
	// Idle says that it does nothing, as padding and landing marks do.
	Idle bool
	// Refused says that the kernel will not probe it, or would run it wrongly.
	Refused bool
	// KeepsRegisters says that it is known to change no general register. It is
	// set only on those that are Idle or Refused.
	KeepsRegisters bool
	// Copies says that it only moves a value between registers and the stack, or a constant to a register.
	Copies bool

	// These two are set only on x86-64. Uncontained says that it makes a system call,
	// or may move to another stack.
	Uncontained bool
	Stack       StackUse
}

// A StackUse is the memory that an instruction names by the stack or frame pointer.
type StackUse struct {
	Used     bool
	Register uint64 // as DWARF numbers it
	Offset   int64
}

// End returns the address of the instruction that follows.
func (i Instruction) End() uint64 {
	return i.Address + i.Size
}

// Decode returns the instructions of some code at an address, for a GOARCH. It
// stops at one that it does not know, and says whether it came to the end.
func Decode(arch string, code []byte, address uint64) (instructions []Instruction, whole bool) {
	var d interface {
		decode(code []byte, address uint64) (Instruction, bool)
	} = &amd64{}
	if arch == "arm64" {
		d = &arm64{}
	}
	for len(code) > 0 {
		next, known := d.decode(code, address)
		if !known {
			return instructions, false
		}
		instructions, code, address = append(instructions, next), code[next.Size:], next.End()
	}
	return instructions, true
}

// IndexOf finds the instruction that starts at an address. If there is none, it returns the index
// of the next one, and false.
func IndexOf(instructions []Instruction, address uint64) (int, bool) {
	return slices.BinarySearchFunc(instructions, address, func(i Instruction, address uint64) int { return int(int64(i.Address - address)) })
}
