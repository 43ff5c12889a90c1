// Package kernelcode finds the calls in the code of the running kernel and its modules.
//
// It reads the code as it is in memory, not as the image file has it. The kernel rewrites itself as
// it boots, and only the result says where a static call leads or how a pointer is called.
//
// It may import kallsyms and instruction.
package kernelcode

import (
	"encoding/binary"
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/kallsyms"
)

// Code is the code of one kernel.
type Code struct {
	// Arch is a GOARCH.
	Arch    string
	Symbols *kallsyms.Table
	// Read fills a slice from an address, and reports whether it could.
	Read func(to []byte, address uint64) bool
}

// Callsites returns the calls and tail calls in a function and in its cold parts.
func (c Code) Callsites(function kallsyms.Symbol) (found []instruction.Callsite) {
	parts := []kallsyms.Symbol{function}
	for next := 0; next < len(parts); next++ {
		for _, i := range c.decode(parts[next].Address, c.Symbols.End(parts[next])) {
			call := instruction.Callsite{Address: i.Address, Tail: i.Flow != instruction.Call && i.Flow != instruction.CallIndirect}
			switch i.Flow {
			case instruction.Jump, instruction.Branch:
				to, _, _ := c.Symbols.Lookup(i.Target)
				if slices.ContainsFunc(parts, func(part kallsyms.Symbol) bool { return part.Address == to.Address }) {
					continue
				} else if strings.Contains(to.Name, ".cold") {
					parts = append(parts, to)
					continue
				}
				fallthrough
			case instruction.Call:
				call.Target, call.Through = c.follow(i.Target)
			case instruction.CallIndirect, instruction.JumpIndirect:
				if i.Slot != 0 {
					call.Target, call.Through = c.follow(c.word(i.Slot))
				} else if !i.Computed && i.Table == 0 {
					call.Through = i.Through
				}
			}
			if call.Target != 0 || call.Through.IsKnown() {
				found = append(found, call)
			}
		}
	}
	return found
}

// decode reads a page at a time, since the last function of a module has no known end, and an
// unmapped page may follow it.
func (c Code) decode(start, end uint64) []instruction.Instruction {
	const pageSize, longest = 4096, 256 << 10
	var code []byte
	for at := start; at < end && len(code) < longest; at = start + uint64(len(code)) {
		page := make([]byte, min(end-at, pageSize-at%pageSize))
		if !c.Read(page, at) {
			break
		}
		code = append(code, page...)
	}
	instructions, _ := instruction.Decode(c.Arch, code, start)
	return instructions
}

// word returns the word at an address, or 0.
func (c Code) word(address uint64) uint64 {
	var word [8]byte
	if !c.Read(word[:], address) {
		return 0
	}
	return binary.LittleEndian.Uint64(word[:])
}

// follow returns the function that a call to an address reaches, or the register that holds the
// function's address. Both are zero if it reaches neither, as a jump to a return thunk does.
func (c Code) follow(address uint64) (function uint64, through instruction.Operand) {
	const maxStubs, landingPad = 4, 4
	for range maxStubs {
		s, offset, named := c.Symbols.Lookup(address)
		for _, alias := range c.Symbols.At(s.Address) {
			if through = instruction.RetpolineRegister(alias.Name); through.IsKnown() {
				return 0, through
			}
		}
		switch {
		case address == 0 || strings.HasSuffix(s.Name, "_return_thunk"):
			return 0, through
		case strings.HasPrefix(s.Name, "__pfx_") || strings.HasPrefix(s.Name, "__cfi_"):
			// Against Retbleed, calls may enter through code in the padding before a function.
			return c.Symbols.End(s), through
		case named && offset <= landingPad && !strings.HasPrefix(s.Name, "__SCT__"):
			return s.Address, through
		}
		if address, through = c.stubAt(address); through.IsKnown() {
			return 0, through
		}
	}
	return 0, through
}

// stubAt returns the address to which a stub jumps, or the register through which it does. A stub is
// the trampoline of a static call, an entry in the PLT of an arm64 module, or a thunk that x86-64
// has made at run time. Only the first of those has a symbol.
func (c Code) stubAt(address uint64) (target uint64, through instruction.Operand) {
	const longest = 16
	for _, i := range c.decode(address, address+longest) {
		switch {
		case i.Flow == instruction.Jump:
			return i.Target, through
		case i.Flow == instruction.JumpIndirect && target != 0:
			return target, through
		case i.Flow == instruction.JumpIndirect && i.Address == address:
			return 0, i.Through
		case i.Flow != instruction.Next:
			return 0, through
		case i.Slot != 0:
			target = c.word(i.Slot)
		case i.Pointer != 0:
			target = i.Pointer
		}
	}
	return 0, through
}
