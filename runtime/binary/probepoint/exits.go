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
	// Returns has its own, and those of the code that it jumps to.
	Returns []uint64
	// Shared says that some of the Returns also end calls of other functions.
	Shared bool
	// Departures are tail calls to code that is not known, or is in another file.
	Departures []Departure
	// Doubt says why there may be exits beyond these, or is "".
	Doubt string
	// Calls says that it calls something, and CallsBack that it does by a pointer.
	Calls, CallsBack bool
}

// A Departure is a jump that cannot be followed.
type Departure struct {
	Address uint64
	To      string // "" for a pointer
	// Certain says that it always ends the function's own part in the call, with the
	// stack as it was at the entry, and that it can be probed.
	Certain bool
	// Chosen says that it goes to an IFUNC of the same file.
	Chosen bool
}

// maxParts bounds how far tail calls are followed.
const maxParts = 64

// FindExits follows a function through its parts and its tail calls.
func FindExits(b *symbol.Binary, f symbol.Function) Exits {
	w := walk{b: b}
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

type walk struct {
	Exits
	b     *symbol.Binary
	parts []symbol.Function
}

func holds(f symbol.Function, address uint64) bool {
	return address-f.Address < f.Size
}

func (w *walk) visit(part symbol.Function) {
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
			if !holds(part, i.Target) {
				w.follow(i, i.Target)
			}
		case instruction.JumpIndirect:
			if !w.staysInside(part, i) {
				w.depart(i, i.Slot)
			}
		}
	}
	if fallsOff(w.b, instructions) {
		w.runOn(lastBusy(instructions), part.Address+part.Size)
	}
}

func lastBusy(instructions []instruction.Instruction) instruction.Instruction {
	for _, i := range slices.Backward(instructions) {
		if !i.Idle {
			return i
		}
	}
	return instructions[0]
}

// fallsOff reports whether code may run on into the next function, as assembly code
// can. A last call never returns.
func fallsOff(b *symbol.Binary, instructions []instruction.Instruction) bool {
	last := lastBusy(instructions)
	return (last.Flow == instruction.Next || last.Flow == instruction.Branch) && !b.IsGo(last.Address) && !b.HasFrame(last.Address)
}

// isAllCode looks for signs of data among the instructions, or of wrong decoding.
func isAllCode(part symbol.Function, instructions []instruction.Instruction) bool {
	return !slices.ContainsFunc(instructions, func(i instruction.Instruction) bool {
		if !holds(part, i.Target) {
			return holds(part, i.Slot)
		}
		at, isStart := instruction.IndexOf(instructions, i.Target)
		// glibc jumps over a lock prefix while there is one thread.
		return !isStart && (instructions[at-1].Address != i.Target-1 || !instructions[at-1].Refused)
	})
}

// staysInside tells a switch from a tail call.
func (w *walk) staysInside(part symbol.Function, jump instruction.Instruction) bool {
	if w.b.IsGo(jump.Address) {
		return !w.b.IsGoAssembly(jump.Address)
	}
	if entry := w.b.Read(jump.Table, 8); jump.Table != 0 && len(entry) == 8 {
		to := binary.LittleEndian.Uint64(entry)
		if other, _ := w.b.Extent(to); holds(part, to) && to != part.Address || slices.Contains(w.parts[1:], other) || isCold(w.b, other) {
			return true
		}
	}
	return jump.Computed || w.b.HasFrame(jump.Address)
}

func isCold(b *symbol.Binary, f symbol.Function) bool {
	_, suffix := b.SplitClone(f)
	return strings.Contains(suffix, ".cold")
}

func (w *walk) follow(jump instruction.Instruction, to uint64) {
	if slices.ContainsFunc(w.parts, func(part symbol.Function) bool { return holds(part, to) }) {
		return
	}
	if slot, isStub := w.stubAt(to); isStub {
		w.depart(jump, slot)
		return
	}
	part, known := w.b.Extent(to)
	if !known || len(w.parts) == maxParts {
		w.Departures = append(w.Departures, Departure{Address: jump.Address, To: part.Name(), Certain: w.isCertain(jump)})
		return
	}
	// A jump that takes the frame along goes to the function's own unlikely paths.
	w.Shared = w.Shared || !isCold(w.b, part) && !w.b.HasFrame(jump.Address)
	w.parts = append(w.parts, part)
}

func (w *walk) runOn(last instruction.Instruction, end uint64) {
	const maxPadding = 64
	padding, _ := w.b.Decode(symbol.Function{Address: end, Size: maxPadding})
	for _, i := range padding {
		if _, known := w.b.Extent(i.Address); known {
			w.follow(last, i.Address)
			return
		}
		if !i.Idle {
			return
		}
	}
}

// stubAt returns the slot through which an entry of the PLT jumps.
func (w *walk) stubAt(address uint64) (slot uint64, isStub bool) {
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

func (w *walk) depart(jump instruction.Instruction, slot uint64) {
	filled := w.b.SlotAt(slot)
	if chooser, named := w.b.Around(filled.Resolver); named && filled.Resolver != 0 {
		filled.Symbol = chooser.Symbol
	}
	w.Departures = append(w.Departures, Departure{jump.Address, symname.Demangle(filled.Symbol), w.isCertain(jump), filled.Resolver != 0})
}

func (w *walk) isCertain(jump instruction.Instruction) bool {
	return (jump.Flow == instruction.Jump || jump.Flow == instruction.JumpIndirect) && !jump.Refused && w.b.HasNoFrame(jump.Address)
}
