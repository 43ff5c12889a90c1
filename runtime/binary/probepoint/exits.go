package probepoint

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/binary/symname"
)

// Exits are the instructions by which calls of a function end.
type Exits struct {
	// Returns has the function's return instructions, and those of the code that it jumps to.
	Returns []uint64
	// Shared is set if some of the Returns also end calls of other functions.
	Shared bool
	// TailCalls are the jumps to code that is unknown or is in another file.
	TailCalls []TailCall
	// Doubt says why there may be exits beyond these, or is "".
	Doubt string
	// Calls is set if the function makes any call, and CallsBack if it calls through a
	// function pointer.
	Calls, CallsBack bool
}

// A TailCall is a jump out of a function that cannot be followed.
type TailCall struct {
	Address uint64
	To      string // the name of its target, or "" for a function pointer
	// Certain is set if the jump is unconditional, is made with the stack as it was at the
	// entry, and can be probed.
	Certain bool
	// ToIFUNC is set if the target is an IFUNC in the same file.
	ToIFUNC bool
}

// maxParts bounds how many pieces of code a search follows jumps into.
const maxParts = 64

// findExits finds the exits of a function, following jumps into its cold parts and into the
// functions that it tail-calls.
func findExits(b *symbol.Binary, f symbol.Function) Exits {
	w := exitSearch{b: b}
	if f.Size == 0 {
		f, _ = b.Extent(f.Address)
	}
	w.parts = []symbol.Function{f}
	for i := 0; i < len(w.parts) && w.Doubt == ""; i++ {
		w.visit(w.parts[i])
	}
	slices.Sort(w.Returns)
	w.Returns = slices.Compact(w.Returns)
	return w.Exits
}

// An exitSearch collects exits. parts has the code to visit, and grows as jumps are followed.
type exitSearch struct {
	Exits
	b     *symbol.Binary
	parts []symbol.Function
}

func contains(f symbol.Function, address uint64) bool {
	return address-f.Address < f.Size
}

func (w *exitSearch) visit(part symbol.Function) {
	instructions, whole := w.b.Decode(part)
	if !whole || !isAllCode(part, instructions) {
		w.Doubt = "gtr cannot decode all of " + cmp.Or(part.Name(), "its code")
		return
	}
	for _, i := range instructions {
		switch i.Flow {
		case instruction.Return:
			if w.Returns = append(w.Returns, i.Address); i.Refused {
				w.Doubt = "the kernel cannot probe its return instruction"
			}
		case instruction.Call:
			w.Calls = true
		case instruction.CallIndirect:
			w.Calls, w.CallsBack = true, w.CallsBack || i.Slot == 0
		case instruction.Jump, instruction.Branch:
			if !contains(part, i.Target) {
				w.follow(i, i.Target)
			}
		case instruction.JumpIndirect:
			if !w.staysInside(part, i) {
				w.addTailCall(i, i.Slot)
			}
		}
	}
	if fallsOff(w.b, instructions) {
		w.fallThrough(lastNonNop(instructions), part.Address+part.Size)
	}
}

func lastNonNop(instructions []instruction.Instruction) instruction.Instruction {
	for _, i := range slices.Backward(instructions) {
		if !i.IsNop {
			return i
		}
	}
	return instructions[0]
}

// fallsOff reports whether execution may run past the end of some code into the next function,
// as assembly code can. Code that ends in a call does not, since such a call never returns.
func fallsOff(b *symbol.Binary, instructions []instruction.Instruction) bool {
	last := lastNonNop(instructions)
	return (last.Flow == instruction.Next || last.Flow == instruction.Branch) && !b.IsGo(last.Address) && !b.HasFrame(last.Address)
}

// isAllCode reports whether the decoding can be trusted. A load from inside the function
// suggests data among the instructions, and a jump into the middle of one suggests wrong
// decoding.
func isAllCode(part symbol.Function, instructions []instruction.Instruction) bool {
	return !slices.ContainsFunc(instructions, func(i instruction.Instruction) bool {
		if !contains(part, i.Target) {
			return contains(part, i.Slot)
		}
		at, isStart := instruction.IndexOf(instructions, i.Target)
		// The exception is glibc, which jumps over a lock prefix while the process has only
		// one thread.
		return !isStart && (instructions[at-1].Address != i.Target-1 || !instructions[at-1].Refused)
	})
}

// staysInside reports whether an indirect jump is a switch within the function, and not a tail
// call.
func (w *exitSearch) staysInside(part symbol.Function, jump instruction.Instruction) bool {
	if w.b.IsGo(jump.Address) {
		return !w.b.IsGoAssembly(jump.Address)
	}
	if entry := w.b.Read(jump.Table, 8); jump.Table != 0 && len(entry) == 8 {
		to := binary.LittleEndian.Uint64(entry)
		if other, _ := w.b.Extent(to); contains(part, to) && to != part.Address || slices.Contains(w.parts[1:], other) || isCold(w.b, other) {
			return true
		}
	}
	return jump.Computed || w.b.HasFrame(jump.Address)
}

func isCold(b *symbol.Binary, f symbol.Function) bool {
	_, suffix := b.SplitClone(f)
	return strings.Contains(suffix, ".cold")
}

// follow adds the code that a jump leads to, or records a tail call if that is not possible.
func (w *exitSearch) follow(jump instruction.Instruction, to uint64) {
	if slices.ContainsFunc(w.parts, func(part symbol.Function) bool { return contains(part, to) }) {
		return
	}
	if slot, isStub := w.stubAt(to); isStub {
		w.addTailCall(jump, slot)
		return
	}
	part, known := w.b.Extent(to)
	if !known || len(w.parts) == maxParts {
		w.TailCalls = append(w.TailCalls, TailCall{Address: jump.Address, To: part.Name(), Certain: w.isCertain(jump)})
		return
	}
	// A jump made while the frame still exists is no tail call. It goes to the function's own
	// cold part, even if that has no name.
	w.Shared = w.Shared || !isCold(w.b, part) && !w.b.HasFrame(jump.Address)
	w.parts = append(w.parts, part)
}

// fallThrough follows execution past the end of some code, over padding, into the next
// function.
func (w *exitSearch) fallThrough(last instruction.Instruction, end uint64) {
	const maxPadding = 64
	padding, _ := w.b.Decode(symbol.Function{Address: end, Size: maxPadding})
	for _, i := range padding {
		if _, known := w.b.Extent(i.Address); known {
			w.follow(last, i.Address)
			return
		}
		if !i.IsNop {
			return
		}
	}
}

// stubAt reports whether an address is an entry of the PLT, and returns the GOT slot that it
// jumps through.
func (w *exitSearch) stubAt(address uint64) (slot uint64, isStub bool) {
	if _, named := w.b.Around(address); named {
		return 0, false
	}
	const maxStub = 6
	instructions := peek(w.b, address)
	for _, i := range instructions[:min(len(instructions), maxStub)] {
		slot = cmp.Or(i.Slot, slot)
		if i.Flow != instruction.Next {
			filled := w.b.SlotAt(slot)
			return slot, i.Flow == instruction.JumpIndirect && (filled.Symbol != "" || filled.Resolver != 0)
		}
	}
	return 0, false
}

func (w *exitSearch) addTailCall(jump instruction.Instruction, slot uint64) {
	filled := w.b.SlotAt(slot)
	if resolver, named := w.b.Around(filled.Resolver); named && filled.Resolver != 0 {
		filled.Symbol = resolver.Symbol
	}
	w.TailCalls = append(w.TailCalls, TailCall{jump.Address, symname.Demangle(filled.Symbol), w.isCertain(jump), filled.Resolver != 0})
}

func (w *exitSearch) isCertain(jump instruction.Instruction) bool {
	return (jump.Flow == instruction.Jump || jump.Flow == instruction.JumpIndirect) && !jump.Refused && w.b.HasNoFrame(jump.Address)
}
