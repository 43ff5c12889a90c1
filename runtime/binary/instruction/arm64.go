package instruction

import "encoding/binary"

// An arm64 decodes arm64 instructions in sequence. The few that matter are recognised by bit
// masks from the Arm reference manual. Any other word is taken for an instruction that falls
// through to the next.
type arm64 struct {
	pages [32]uint64 // what adrp last put in each register
	sum   uint32     // 1 + the register that was last set to a sum of two registers, or 0
}

func (d *arm64) decode(code []byte, address uint64) (Instruction, bool) {
	const size = 4
	if len(code) < size {
		return Instruction{}, false
	}
	word, i := binary.LittleEndian.Uint32(code), Instruction{Address: address, Size: size}
	is := func(mask, value uint32) bool { return word&mask == value }
	signed := func(low, bits uint32) uint64 { return uint64(int32(word<<(32-low-bits)) >> (32 - bits)) }
	destination, source, unsigned12 := word&31, word>>5&31, uint64(word>>10&0xfff)
	switch {
	case is(0xfc000000, 0x14000000):
		i.Flow, i.Target = Jump, address+size*signed(0, 26)
	case is(0xfc000000, 0x94000000):
		i.Flow, i.Target = Call, address+size*signed(0, 26)
	case is(0xff000000, 0x54000000), is(0x7e000000, 0x34000000): // b.cond, cbz
		i.Flow, i.Target = Branch, address+size*signed(5, 19)
	case is(0x7e000000, 0x36000000): // tbz
		i.Flow, i.Target = Branch, address+size*signed(5, 14)
	case is(0xfe9f0000, 0xd61f0000): // br, blr, ret; the kernel cannot probe the forms that authenticate a pointer
		i.Flow, i.Refused = [...]Flow{JumpIndirect, CallIndirect, Return, Trap}[word>>21&3], word&0x800 != 0
		if i.Flow == JumpIndirect || i.Flow == CallIndirect {
			i.Through = InRegister(uint8(source))
		}
		i.Computed = i.Flow == JumpIndirect && d.sum == source+1
	case is(0xffe0001f, 0xd4200000), word>>16 == 0: // brk, udf
		i.Flow, i.Refused = Trap, true
	case is(0xff000000, 0xd4000000), is(0x3f800000, 0x08000000): // svc, exclusive loads and stores
		i.Refused = true
	case word == 0xd503201f, is(0xffffff3f, 0xd503241f): // nop, bti
		i.IsNop, i.KeepsRegisters = true, true
	case is(0x9f000000, 0x10000000): // adr
		i.Pointer = address + signed(5, 19)<<2 + uint64(word>>29&3)
	case is(0x9f000000, 0x90000000): // adrp
		d.pages[destination] = address&^0xfff + (signed(5, 19)<<2+uint64(word>>29&3))<<12
	case is(0xffc00000, 0x91000000) && d.pages[source] != 0: // add
		i.Pointer = d.pages[source] + unsigned12
	case is(0xffc00000, 0xf9400000) && d.pages[source] != 0: // ldr
		i.Slot = d.pages[source] + 8*unsigned12
	}
	const stackOrZero = 31
	i.Copies = is(0x1f800000, 0x12800000) || // movz, movn, movk
		source == stackOrZero && (is(0x7f200000, 0x2a000000) || is(0x7f800000, 0x32000000) || // orr with zero
			is(0x3a000000, 0x38000000) || is(0x3a000000, 0x28000000)) // loads and stores, of one register or two
	if is(0xff000000, 0x8b000000) { // add, of two registers
		d.sum = destination + 1
	} else if d.sum == destination+1 || i.Flow != Next {
		d.sum = 0
	}
	return i, true
}
