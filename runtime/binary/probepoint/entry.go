// Package probepoint decides which instructions of a user function to probe, so that each call
// is seen exactly once at its entry and once at its return.
//
// The obvious places are often wrong. The kernel refuses some instructions, a function may
// jump back to its own start, Go runs a prologue again after growing the stack, and a
// uretprobe crashes programs that inspect their return addresses. So the package decodes the
// function and follows its jumps.
//
// It may import symbol, symname, instruction and the runtime's internal helpers.
package probepoint

import (
	"errors"
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
)

// errRefused says that neither an instruction nor an equivalent one just after it can be
// probed.
var errRefused = errors.New("the kernel cannot probe the instruction there")

// Entry returns an instruction that runs once in each call of a function, with the
// arguments and the stack pointer as the caller left them.
func Entry(b *symbol.Binary, f symbol.Function) (uint64, error) {
	start := f.Address
	if b.IsGo(start) {
		start = pastStackCheck(b, f)
	}
	// The kernel has to single-step endbr64, which costs a second trap. It can emulate the
	// push that usually follows, so the probe is cheaper there.
	if first := peek(b, start); b.Arch.Name == "amd64" && len(first) > 1 && first[0].IsNop && first[0].Size == endbrSize {
		if next := first[1]; !next.Refused && next.Address-f.Address < f.Size && !isLoopHead(b, f, next.Address) {
			return next.Address, nil
		}
	}
	return Probeable(b, start)
}

const endbrSize = 4

// peek decodes the first few instructions at an address.
func peek(b *symbol.Binary, address uint64) []instruction.Instruction {
	const enough = 48
	instructions, _ := b.Decode(symbol.Function{Address: address, Size: enough})
	return instructions
}

// Probeable returns the address to probe in order to observe an instruction. That is a later
// instruction with the same register values if the kernel refuses this one, or if Go may run
// it twice. gtr has to know this itself, because the kernel reports no error for a file that
// is not yet mapped.
func Probeable(b *symbol.Binary, address uint64) (uint64, error) {
	instructions := peek(b, address)
	// Go restarts the sequence when its preemption signal arrives inside it. Signals tend to
	// be delivered just after a probe's trap, so the probe would often fire twice.
	if end := b.GoRestartEnd(address); end != 0 {
		if last := slices.IndexFunc(instructions, func(i instruction.Instruction) bool { return i.End() == end }); last > 0 {
			instructions = instructions[last:]
		}
	}
	for _, i := range instructions {
		if !i.Refused {
			return i.Address, nil
		}
		if !i.KeepsRegisters {
			break
		}
	}
	if len(instructions) > 0 {
		return 0, errRefused
	}
	return address, nil // the kernel may know more instructions than gtr does
}

// pastStackCheck returns the address after the stack size check that starts a Go function. The
// check runs again after the stack has grown, and after the goroutine was preempted.
func pastStackCheck(b *symbol.Binary, f symbol.Function) uint64 {
	runs := b.GoStack(f.Address)
	instructions, _ := b.Decode(f)
	if len(runs) == 0 {
		return f.Address
	}
	past := f.Address
	for _, i := range instructions {
		if i.Address >= runs[0].End {
			break
		}
		if i.Flow == instruction.Branch && growsStack(b, instructions, i.Target) {
			past = i.End()
		}
	}
	return past
}

// growsStack reports whether the code at an address goes straight on to call
// runtime.morestack.
func growsStack(b *symbol.Binary, instructions []instruction.Instruction, from uint64) bool {
	first, _ := instruction.IndexOf(instructions, from)
	for _, i := range instructions[first:] {
		if i.Flow != instruction.Next {
			callee, _ := b.Around(i.Target)
			// In a large arm64 program the call may go through a trampoline, whose name has
			// the same prefix.
			return i.Flow == instruction.Call && strings.HasPrefix(callee.Symbol, "runtime.morestack")
		}
	}
	return false
}

// isLoopHead reports whether a function jumps back to an instruction.
func isLoopHead(b *symbol.Binary, f symbol.Function, address uint64) bool {
	instructions, _ := b.Decode(f)
	return slices.ContainsFunc(instructions, func(i instruction.Instruction) bool {
		return i.Target == address && i.Address >= address && i.Flow != instruction.Call
	})
}

// CheckStart fails unless an instruction is known to start at an address. A probe
// in the middle of one would corrupt the program.
func CheckStart(b *symbol.Binary, address uint64) error {
	f, found := b.Extent(address)
	if !found {
		return errors.New("no function is known there, so gtr cannot tell that an instruction starts there")
	}
	instructions, _ := b.Decode(f)
	if _, isStart := instruction.IndexOf(instructions, address); !isStart && address != f.Address {
		return errors.New("no instruction is known to start there")
	}
	return nil
}

// IsNop reports whether the instruction at an address is a no-op.
func IsNop(b *symbol.Binary, address uint64) bool {
	instructions := peek(b, address)
	return b.IsCode(address) && len(instructions) > 0 && instructions[0].IsNop
}

// HasLongNopAfter reports whether a one-byte nop is followed by the ten-byte nop that recent x86-64
// kernels can probe without a trap. Current USDT headers write that pair. The kernel refuses the
// long one if it crosses into another page.
func HasLongNopAfter(b *symbol.Binary, address uint64) bool {
	const pair, pageSize = "\x90\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00", 4096
	first, last := address+1, address+uint64(len(pair))-1
	return b.Arch.Name == "amd64" && string(b.Read(address, uint64(len(pair)))) == pair && first/pageSize == last/pageSize
}
