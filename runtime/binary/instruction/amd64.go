package instruction

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// An amd64 decodes x86-64 instructions in sequence.
type amd64 struct {
	sum x86asm.Arg // the register that was last set by adding another to it, as for a jump table
}

const (
	maxSize    = 15
	lockPrefix = 0xf0
	// dataPrefix selects the DS segment. On an indirect jump it means "notrack", which
	// compilers put on the jump of a switch.
	dataPrefix = 0x3e
)

var (
	legacyPrefixes = []byte{0x26, 0x2e, 0x36, dataPrefix, lockPrefix, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3}
	// The kernel refuses a uprobe on an instruction with one of these prefixes; see
	// is_prefix_bad in arch/x86/kernel/uprobes.c.
	refusedPrefixes = legacyPrefixes[:5]
)

func (d *amd64) decode(code []byte, address uint64) (Instruction, bool) {
	code = code[:min(len(code), maxSize)]
	i, prefixes := Instruction{Address: address}, 0
	for ; prefixes < len(code) && slices.Contains(legacyPrefixes, code[prefixes]); prefixes++ {
		i.Refused = i.Refused || slices.Contains(refusedPrefixes, code[prefixes])
	}
	if size := i.decodeRegular(code[prefixes:]); size > 0 {
		i.Size = uint64(prefixes + size)
		return i, prefixes+size <= len(code)
	}
	inst, err := decodeByTable(code)
	if err != nil || inst.Op == 0 {
		return i, false
	}
	i.Size = uint64(inst.Len)
	i.noteOperands(inst)
	i.noteFlow(inst)
	i.noteStack(inst)
	i.Copies = isCopy(inst)
	if i.Flow == JumpIndirect || i.Flow == CallIndirect {
		i.Through = operandOf(inst.Args[0])
	}
	if i.Flow == JumpIndirect {
		i.Computed = inst.Args[0] == d.sum || bytes.IndexByte(code[:prefixes], dataPrefix) >= 0
	}
	_, addsRegister := inst.Args[1].(x86asm.Reg)
	if inst.Op == x86asm.ADD && addsRegister {
		d.sum = inst.Args[0]
	} else if inst.Args[0] == d.sum || i.Flow != Next {
		d.sum = nil
	}
	return i, true
}

// decodeByTable decodes with the x86asm library. It pads the code first, because the library
// may read past the end of a truncated instruction.
func decodeByTable(code []byte) (x86asm.Inst, error) {
	var padded [2 * maxSize]byte
	copy(padded[:], code)
	inst, err := x86asm.Decode(padded[:], 64)
	if err == nil && inst.Len > len(code) {
		err = x86asm.ErrTruncated
	}
	return inst, err
}

func (i *Instruction) noteOperands(inst x86asm.Inst) {
	for _, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Rel:
			i.Target = i.End() + uint64(arg)
		case x86asm.Imm:
			if inst.Op == x86asm.MOV {
				i.Pointer = uint64(arg)
			}
		case x86asm.Mem:
			switch offset := uint64(int32(arg.Disp)); {
			case arg.Base == x86asm.RIP && inst.Op == x86asm.LEA:
				i.Pointer = i.End() + offset
			case arg.Base == x86asm.RIP:
				i.Slot = i.End() + offset
			case arg.Base == 0 && arg.Scale == 8 && inst.Op == x86asm.JMP:
				i.Table = offset
			}
		}
	}
}

// generalRegisters are in the order in which DWARF numbers them.
var generalRegisters = []x86asm.Reg{
	x86asm.RAX, x86asm.RDX, x86asm.RCX, x86asm.RBX, x86asm.RSI, x86asm.RDI, x86asm.RBP, x86asm.RSP,
	x86asm.R8, x86asm.R9, x86asm.R10, x86asm.R11, x86asm.R12, x86asm.R13, x86asm.R14, x86asm.R15,
}

// RetpolineRegister returns the register through which a thunk such as __x86_indirect_thunk_rax
// jumps. Compilers call these in place of a call by a pointer, against Spectre. The result is not
// known for any other symbol.
func RetpolineRegister(symbol string) Operand {
	if !strings.HasPrefix(symbol, "__x86_indirect_") && !strings.HasPrefix(symbol, "__llvm_retpoline_") {
		return Operand{}
	}
	name := symbol[strings.LastIndexByte(symbol, '_')+1:]
	for _, register := range generalRegisters {
		if strings.EqualFold(register.String(), name) {
			return operandOf(register)
		}
	}
	return Operand{}
}

// operandOf returns the zero Operand for one that is relative to the instruction or to a segment.
func operandOf(arg x86asm.Arg) Operand {
	switch arg := arg.(type) {
	case x86asm.Reg:
		if number := slices.Index(generalRegisters, arg); number >= 0 {
			return InRegister(uint8(number))
		}
	case x86asm.Mem:
		base, index := operandOf(arg.Base), operandOf(arg.Index)
		if arg.Segment == x86asm.FS || arg.Segment == x86asm.GS || !base.IsKnown() && !index.IsKnown() {
			break
		}
		base.InMemory, base.Offset = true, int32(arg.Disp)
		if index.IsKnown() {
			base.Index, base.Scale = index.Base, arg.Scale
		}
		return base
	}
	return Operand{}
}

func (i *Instruction) noteFlow(inst x86asm.Inst) {
	_, direct := inst.Args[0].(x86asm.Rel)
	_, toMemory := inst.Args[0].(x86asm.Mem)
	switch op := inst.Op; {
	case op == x86asm.RET:
		i.Flow = Return
	case op == x86asm.CALL && direct:
		i.Flow = Call
	case op == x86asm.CALL:
		i.Flow = CallIndirect
	case op == x86asm.JMP && direct:
		i.Flow = Jump
	case op == x86asm.JMP || op == x86asm.LJMP:
		i.Flow = JumpIndirect
	case direct:
		i.Flow = Branch
	case op == x86asm.UD2:
		i.Flow = Trap
	case op == x86asm.HLT || op == x86asm.INT:
		i.Flow, i.Refused = Trap, true
	case op == x86asm.NOP:
		i.IsNop, i.KeepsRegisters = true, true
	case i.Refused && toMemory:
		i.KeepsRegisters = !slices.Contains([]x86asm.Op{x86asm.XADD, x86asm.XCHG, x86asm.CMPXCHG, x86asm.CMPXCHG8B, x86asm.CMPXCHG16B, x86asm.PUSH, x86asm.POP}, op)
	}
}

// noteStack sets Stack and Uncontained.
func (i *Instruction) noteStack(inst x86asm.Inst) {
	const dwarfBP, dwarfSP = 6, 7
	var memory x86asm.Mem
	for _, arg := range inst.Args {
		if m, isMemory := arg.(x86asm.Mem); isMemory {
			memory = m
		}
	}
	switch {
	case memory.Base == x86asm.RBP:
		i.Stack = StackUse{true, dwarfBP, int64(int32(memory.Disp))}
	case memory.Base == x86asm.RSP || inst.Op == x86asm.POP:
		i.Stack = StackUse{true, dwarfSP, int64(int32(memory.Disp))}
	}
	switch inst.Op {
	case x86asm.SYSCALL, x86asm.SYSENTER, x86asm.INT:
		i.Uncontained = true
	case x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.CMP:
	case x86asm.LEA:
		i.Uncontained = inst.Args[0] == x86asm.RSP && !i.Stack.Used
	case x86asm.MOV:
		i.Uncontained = inst.Args[0] == x86asm.RSP && inst.Args[1] != x86asm.RBP
	default:
		i.Uncontained = inst.Args[0] == x86asm.RSP || inst.Args[1] == x86asm.RSP
	}
}

func isCopy(inst x86asm.Inst) bool {
	switch inst.Op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVUPS, x86asm.MOVSD_XMM, x86asm.MOVSS, x86asm.XCHG:
		return !slices.ContainsFunc(inst.Args[:], func(arg x86asm.Arg) bool {
			memory, isMemory := arg.(x86asm.Mem)
			return isMemory && (memory.Base != x86asm.RSP || memory.Index != 0)
		})
	}
	return inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1]
}

// The opcode maps that the escape bytes 0f, 0f 38 and 0f 3a select.
const (
	map0F = iota + 1
	map0F38
	map0F3A
)

// decodeRegular returns the size of an instruction whose length follows from its encoding
// alone, or 0 for any other. This covers VEX, EVEX and the newer opcode maps, of which the
// library knows only some. It takes the bytes after the legacy prefixes.
func (i *Instruction) decodeRegular(cut []byte) int {
	var code [2 * maxSize]byte
	copy(code[:], cut)
	var at int
	var table byte
	switch code[0] {
	case 0xc5: // VEX
		at, table = 2, map0F
	case 0xc4:
		at, table = 3, code[1]&0x1f
	case 0x62: // EVEX
		at, table = 4, code[1]&7
	default:
		return i.decodeEscaped(code[:])
	}
	opcode := code[at]
	// The kernel's uprobe code looks only at the opcode byte and ignores the VEX prefix, so it
	// mistakes these instructions for jumps, I/O or a no-op.
	if 0x6c <= opcode && opcode <= 0x7f || 0xe4 <= opcode && opcode <= 0xef || opcode == 0x90 {
		i.Refused = true
		i.KeepsRegisters = table != map0F || opcode != 0x7e && opcode != 0x78 && opcode != 0x79
	}
	const zeroUpper = 0x77
	if table == map0F && opcode == zeroUpper {
		return at + 1
	}
	size := at + 1 + operandSize(code[at+1:])
	if table == map0F3A || table == map0F && (0x70 <= opcode && opcode <= 0x73 || opcode == 0xc2 || 0xc4 <= opcode && opcode <= 0xc6) {
		size++
	}
	return size
}

// decodeEscaped is decodeRegular for instructions without a VEX or EVEX prefix.
func (i *Instruction) decodeEscaped(code []byte) int {
	at := 0
	if code[0]&0xf0 == 0x40 { // REX
		at++
	}
	if code[at] != 0x0f {
		return 0
	}
	switch code[at+1] {
	case 0x38:
		return at + 3 + operandSize(code[at+3:])
	case 0x3a:
		return at + 4 + operandSize(code[at+3:])
	case 0xb9: // ud1, with which the kernel warns. The library does not know it with 64-bit operands.
		i.Flow = Trap
		return at + 2 + operandSize(code[at+2:])
	case 0x1e: // endbr64 and the shadow stack instructions
		i.IsNop, i.KeepsRegisters = code[at+2] == 0xfa, code[at+2] == 0xfa
		fallthrough
	case 0x00, 0x01, 0x0d, 0x18, 0x1a, 0x1b, 0x1c, 0xae, 0xc7: // opcode groups that new processors keep adding to
		return at + 2 + operandSize(code[at+2:])
	}
	return 0
}

// operandSize returns the size of a ModRM byte together with its SIB byte and displacement.
func operandSize(code []byte) int {
	const indexed, noBase = 4, 5
	mode, base, size := code[0]>>6, code[0]&7, 1
	if mode != 3 && base == indexed {
		base, size = code[1]&7, 2
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2, mode == 0 && base == noBase:
		return size + 4
	}
	return size
}
