package target

import (
	"strings"

	"gtr/compiler/types"

	"github.com/cilium/ebpf/btf"
)

// A goCall assigns locations by Go's internal ABI, as described in cmd/compile/abi-internal.md in
// Go's source.
type goCall struct {
	arch      *Arch
	registers []int64 // those left
	floats    int     // the number left
	stack     int64   // bytes used so far
}

// goFrameStart is how far above the stack pointer a Go function's arguments start:
// past its return address, or on arm64 past the room for that.
const goFrameStart = wordSize

func (a *Arch) newGoCall(stack int64) *goCall {
	names, floats := "ax bx cx di si r8 r9 r10 r11", 15
	if a.Name == "arm64" {
		names, floats = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15", 16
	}
	c := &goCall{arch: a, floats: floats, stack: roundUp(stack, wordSize)}
	for name := range strings.FieldsSeq(names) {
		c.registers = append(c.registers, a.Registers[name])
	}
	return c
}

func roundUp(n, multiple int64) int64 {
	return (n + multiple - 1) / multiple * multiple
}

// ValueRegisters returns the general registers that hold a function's arguments, and those that hold
// its results, each in the order in which they are filled.
func (a *Arch) ValueRegisters(isGo bool) (args, results []int64) {
	if isGo {
		return a.newGoCall(0).registers, a.newGoCall(0).registers
	}
	return a.CallArgs, []int64{a.CallResult, a.CallResultHigh}
}

// GoCall returns a Go function's arguments with their locations at its entry, and its results with
// their locations at its return instructions.
func (a *Arch) GoCall(params, results []btf.FuncParam) (args, returned []Arg) {
	c := a.newGoCall(0)
	for _, p := range params {
		args = append(args, Arg{Name: p.Name, Type: p.Type, Loc: c.next(p.Type)})
	}
	c = a.newGoCall(c.stack)
	for _, r := range results {
		returned = append(returned, Arg{Name: r.Name, Type: r.Type, Loc: c.next(r.Type)})
	}
	return args, returned
}

// GoWords returns the words of a Go function's arguments, where their types are
// not known. Assembly code has them all on the stack.
func (a *Arch) GoWords(assembly bool) (args []Arg) {
	for i, register := range a.newGoCall(0).registers {
		args = append(args, Arg{Loc: Context(register)})
		if assembly {
			args[i].Loc = Location{Kind: Indirect, Register: a.StackPointer, Offset: goFrameStart + int64(i)*wordSize}
		}
	}
	return args
}

func (c *goCall) next(typ btf.Type) Location {
	size, _ := btf.Sizeof(typ)
	before := *c
	var pieces []Piece
	if size > 0 && c.assign(typ, 0, &pieces) {
		if len(pieces) == 1 && pieces[0].Start == 0 {
			return pieces[0].Loc
		}
		return Location{Kind: InPieces, Pieces: &pieces}
	}
	*c = before
	offset := roundUp(c.stack, int64(min(alignment(typ), wordSize)))
	c.stack = offset + int64(size)
	return Location{Kind: Indirect, Register: c.arch.StackPointer, Offset: goFrameStart + offset}
}

// assign gives each scalar in a value a register, or fails.
func (c *goCall) assign(typ btf.Type, start int64, pieces *[]Piece) bool {
	size, _ := btf.Sizeof(typ)
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		for _, m := range typ.Members {
			if !c.assign(m.Type, start+int64(m.Offset.Bytes()), pieces) {
				return false
			}
		}
		return true
	case *btf.Array:
		return typ.Nelems == 0 || typ.Nelems == 1 && c.assign(typ.Type, start, pieces)
	case *btf.Float:
		c.floats--
		*pieces = append(*pieces, Piece{start, int64(size), Nowhere(floatReason)})
		return c.floats >= 0
	}
	if len(c.registers) == 0 {
		return false
	}
	*pieces, c.registers = append(*pieces, Piece{start, int64(size), Context(c.registers[0])}), c.registers[1:]
	return true
}

// Together combines several values into one struct, which has them as its members. The name of its
// type lists them.
func Together(values []Arg) Arg {
	whole := &btf.Struct{}
	var pieces []Piece
	var declared []string
	for _, v := range values {
		size, _ := btf.Sizeof(v.Type)
		start := int64(whole.Size)
		declared = append(declared, types.Declare(v.Type, v.Name))
		whole.Members = append(whole.Members, btf.Member{Name: v.Name, Type: v.Type, Offset: btf.Bits(8 * start)})
		whole.Size += uint32(roundUp(int64(size), wordSize))
		if v.Loc.Kind != InPieces {
			pieces = append(pieces, Piece{start, int64(size), v.Loc})
			continue
		}
		for _, p := range *v.Loc.Pieces {
			pieces = append(pieces, Piece{start + p.Start, p.Size, p.Loc})
		}
	}
	return Arg{Type: &btf.Typedef{Name: "(" + strings.Join(declared, ", ") + ")", Type: whole}, Loc: Location{Kind: InPieces, Pieces: &pieces}}
}
