// Package instruction decodes x86-64 and arm64 instructions as far as placing probes requires:
// how long each is, where control goes next, and whether the kernel can probe it.
//
// For x86-64 it uses golang.org/x/arch, and works out the lengths of newer instructions
// itself. It imports nothing else outside the standard library.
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
	Branch // a conditional jump
	Return
	Trap // never continues
)

// An Instruction is what gtr knows about one machine instruction.
type Instruction struct {
	Address, Size uint64
	Flow          Flow
	Target        uint64
	// Pointer is an address that the instruction computes, and Slot is an address that it
	// reads from. Each is 0 if there is none, or if it depends on a register.
	Pointer, Slot uint64
	// Table is the address of the array, for an indirect jump through an array of addresses.
	Table uint64
	// Through says where an indirect call or jump takes its target from, if that depends on a register.
	Through Operand
	// Computed is set for an indirect jump to the sum of two registers, as in a switch.
	Computed bool
	// IsNop is set for an instruction that does nothing: padding, or a landing pad such as
	// endbr64 or bti.
	IsNop bool
	// Refused is set if the kernel will not probe the instruction, or would execute it
	// wrongly.
	Refused bool
	// KeepsRegisters is set if the instruction is known to change no general register. It is
	// worked out only for instructions that are IsNop or Refused.
	KeepsRegisters bool
	// Copies is set if the instruction only moves a value between registers and the stack, or
	// loads a constant.
	Copies bool

	// The last two fields are set only on x86-64. Uncontained is set if the instruction makes
	// a system call or may switch to another stack.
	Uncontained bool
	Stack       StackUse
}

// An Operand is the register Base, or if InMemory is set, the word at Base + Index*Scale + Offset.
// Registers have their numbers in DWARF.
type Operand struct {
	// HasBase is false for a word in memory that has no base register, and in the zero Operand.
	HasBase, InMemory bool
	// Scale is 0 if there is no Index.
	Base, Index, Scale uint8
	Offset             int32
}

// InRegister returns the operand that is the register with a number in DWARF.
func InRegister(number uint8) Operand { return Operand{HasBase: true, Base: number} }

// IsKnown reports whether the Operand describes anything.
func (o Operand) IsKnown() bool { return o != Operand{} }

// A StackUse is a memory operand that is relative to the stack pointer or the frame pointer.
type StackUse struct {
	Used     bool
	Register uint64 // as DWARF numbers it
	Offset   int64
}

// End returns the address of the instruction that follows.
func (i Instruction) End() uint64 {
	return i.Address + i.Size
}

// Decode decodes the code that starts at an address, for a GOARCH. It stops at the first
// instruction that it does not know, and reports whether it reached the end.
func Decode(arch string, code []byte, address uint64) (instructions []Instruction, whole bool) {
	decode := new(amd64).decode
	if arch == "arm64" {
		decode = new(arm64).decode
	}
	const usualSize = 4
	instructions = make([]Instruction, 0, len(code)/usualSize)
	for len(code) > 0 {
		next, known := decode(code, address)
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
