package debuginfo

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/compiler/target"
	"gtr/runtime/binary/elffile"
	"gtr/runtime/internal/scan"
)

const (
	optimisedOut = "the compiler has optimised it out"
	tooComplex   = "the compiler keeps it only as a formula"
)

// locate returns where a variable is at the scope's instruction. A nil variable has been
// optimised out.
func (s scope) locate(variable *dwarf.Entry, atEntry bool) target.Location {
	if variable == nil {
		return target.Nowhere(optimisedOut)
	}
	for _, e := range []*dwarf.Entry{variable, s.data.origin(variable)} {
		switch value := e.Val(dwarf.AttrConstValue).(type) {
		case int64:
			return target.Location{Kind: target.Constant, Offset: value}
		case uint64:
			return target.Location{Kind: target.Constant, Offset: int64(value)}
		}
	}
	c := &scan.Cursor{Rest: s.expression(variable.AttrField(dwarf.AttrLocation), atEntry)}
	var pieces []target.Piece
	for start := int64(0); ; {
		loc, size := s.evaluate(c, true)
		if size == 0 && len(pieces) == 0 {
			return loc
		}
		pieces, start = append(pieces, target.Piece{Start: start, Size: int64(size), Loc: loc}), start+int64(size)
		if size == 0 || size > math.MaxInt32 || len(c.Rest) == 0 {
			return assemble(pieces)
		}
	}
}

// assemble returns the location of a value that is split into pieces.
func assemble(pieces []target.Piece) target.Location {
	switch first, last := pieces[0], pieces[len(pieces)-1]; {
	case !slices.ContainsFunc(pieces, func(p target.Piece) bool { return p.Loc.Kind != target.Unavailable }):
		return first.Loc
	case len(pieces) == 2 && first.Size == 8 && first.Loc.Kind == target.InContext && last.Loc.Kind == target.InContext:
		return target.InRegisters(first.Loc.Offset, last.Loc.Offset)
	}
	return target.Location{Kind: target.InPieces, Pieces: &pieces}
}

// evaluate runs a DWARF expression up to its end, or up to a DW_OP_piece, whose size it
// returns. The evaluation is symbolic: the stack holds locations, which say how a probe will
// compute each value when it fires.
func (s scope) evaluate(c *scan.Cursor, inFunction bool) (result target.Location, pieceSize uint64) {
	var stack []target.Location
	isValue := false // the top of the stack is the value itself, and not its address
	for len(c.Rest) > 0 && pieceSize == 0 {
		switch code := op.Opcode(c.Fixed(1)); code {
		case op.DW_OP_piece:
			pieceSize = c.LEB()
		case op.DW_OP_stack_value:
			isValue = true
		case opUninitialised:
		default:
			isValue = op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31 || code == op.DW_OP_regx || code == op.DW_OP_implicit_value
			stack = s.step(code, c, stack, inFunction)
			// After an unknown operation, its operands cannot be told from the next operation,
			// so evaluation stops.
			if top := stack[len(stack)-1]; top.Kind == target.Unavailable && top.Reason == tooComplex {
				return top, 0
			}
		}
	}
	if len(stack) == 0 || c.Overrun {
		return target.Nowhere(optimisedOut), pieceSize
	}
	result = stack[len(stack)-1]
	switch {
	case !isValue:
		result = load(result)
	case result.Kind == target.Sum && result.Offset == 0 && result.Scale == 0:
		result = target.Context(result.Register)
	}
	return result, pieceSize
}

// The operations that Delve's op package lacks. The last three are GNU extensions.
const (
	opIndexedAddress    op.Opcode = 0xa1
	opEntryValue        op.Opcode = 0xa3
	opUninitialised     op.Opcode = 0xf0
	opOldEntryValue     op.Opcode = 0xf3
	opOldIndexedAddress op.Opcode = 0xfb
)

// step applies one operation to the stack. inFunction is false while the frame base itself is
// evaluated, which must not refer to itself.
func (s scope) step(code op.Opcode, c *scan.Cursor, stack []target.Location, inFunction bool) []target.Location {
	pop := func() target.Location {
		if len(stack) == 0 {
			return target.Nowhere(tooComplex)
		}
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		return top
	}
	var result target.Location
	switch {
	case code == op.DW_OP_plus_uconst:
		result = add(pop(), int64(c.LEB()))
	case code == op.DW_OP_plus || code == op.DW_OP_minus || code == op.DW_OP_mul || code == op.DW_OP_shl:
		right := pop()
		result = combine(code, pop(), right)
	case code == op.DW_OP_neg:
		result = combine(op.DW_OP_minus, target.Location{Kind: target.Constant}, pop())
	case code == op.DW_OP_deref:
		result = load(pop())
	case code == op.DW_OP_fbreg && inFunction:
		result = add(s.frameBase(), c.SignedLEB())
	default:
		result = s.operand(code, c)
	}
	return append(stack, result)
}

// combine applies an arithmetic operation. A location can express only linear combinations of
// registers.
func combine(code op.Opcode, left, right target.Location) target.Location {
	result, linear := target.Location{}, false
	switch {
	case left.Kind == target.Unavailable:
		return left
	case right.Kind == target.Unavailable:
		return right
	case code == op.DW_OP_plus:
		result, linear = left.Plus(right)
	case code == op.DW_OP_minus:
		if right, linear = right.Times(-1); linear {
			result, linear = left.Plus(right)
		}
	case right.Kind != target.Constant:
	case code == op.DW_OP_mul:
		result, linear = left.Times(right.Offset)
	default:
		result, linear = left.Times(1 << uint64(right.Offset))
	}
	if !linear {
		return target.Nowhere(tooComplex)
	}
	return result
}

// operand evaluates the operations that only push a value.
func (s scope) operand(code op.Opcode, c *scan.Cursor) target.Location {
	constant := func(value int64) target.Location { return target.Location{Kind: target.Constant, Offset: value} }
	switch {
	case op.DW_OP_lit0 <= code && code <= op.DW_OP_lit31:
		return constant(int64(code - op.DW_OP_lit0))
	case op.DW_OP_const1u <= code && code <= op.DW_OP_const8s: // unsigned and signed by turns
		size := uint64(1) << ((code - op.DW_OP_const1u) / 2)
		if (code-op.DW_OP_const1u)%2 == 1 {
			return constant(scan.SignExtend(c.Fixed(size), 8*size))
		}
		return constant(int64(c.Fixed(size)))
	case code == op.DW_OP_constu:
		return constant(int64(c.LEB()))
	case code == op.DW_OP_consts:
		return constant(c.SignedLEB())
	case code == op.DW_OP_implicit_value:
		if value := c.Take(c.LEB()); len(value) <= 8 {
			return constant(int64(scan.At(value, 0).Fixed(uint64(len(value)))))
		}
	case code == op.DW_OP_addr:
		return s.static(c.Fixed(8))
	case code == opIndexedAddress || code == opOldIndexedAddress:
		return s.static(s.lists().address(c.LEB()))
	case op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31:
		return s.register(uint64(code - op.DW_OP_reg0))
	case code == op.DW_OP_regx:
		return s.register(c.LEB())
	case op.DW_OP_breg0 <= code && code <= op.DW_OP_breg31:
		return add(s.register(uint64(code-op.DW_OP_breg0)), c.SignedLEB())
	case code == op.DW_OP_call_frame_cfa:
		return s.frameAddress()
	case code == opEntryValue || code == opOldEntryValue:
		// The value that a register had at the function's entry is available only at the entry
		// itself.
		inner := &scan.Cursor{Rest: c.Take(c.LEB())}
		if entry, _ := s.data.entryOf(s.blocks[0]); entry == s.pc {
			return s.operand(op.Opcode(inner.Fixed(1)), inner)
		}
		return target.Nowhere(optimisedOut)
	}
	return target.Nowhere(tooComplex)
}

const staticStorage = "it is in static storage; kvar() reads that"

// static returns the run-time value of an address in the file. A user program may be loaded
// anywhere, so the value is computed from the instruction pointer, whose distance from the
// address is fixed.
func (s scope) static(address uint64) target.Location {
	switch {
	case s.data.program != nil:
		return target.Location{Kind: target.Sum, Register: s.data.arch.InstructionPointer, Offset: int64(address - s.pc)}
	case address>>32 == elffile.Unloaded>>32:
		return target.Nowhere(staticStorage)
	}
	return target.Location{Kind: target.Constant, Offset: int64(address + s.data.bias)}
}

func (s scope) register(number uint64) target.Location {
	if number >= uint64(len(s.data.arch.DwarfRegisters)) {
		return target.Nowhere("it is in a register that probes cannot see")
	}
	return target.Location{Kind: target.Sum, Register: s.data.arch.DwarfRegisters[number]}
}

func add(value target.Location, n int64) target.Location {
	switch value.Kind {
	case target.Sum, target.Constant:
		value.Offset += n
	case target.Indirect:
		return target.Nowhere(tooComplex)
	}
	return value
}

// load returns the location of the value that is stored at an address.
func load(address target.Location) target.Location {
	switch address.Kind {
	case target.Sum:
		address.Kind = target.Indirect
	case target.Constant:
		return target.Nowhere(staticStorage)
	case target.Indirect:
		return target.Nowhere(tooComplex)
	}
	return address
}

// frameBase returns the value of the function's DW_AT_frame_base, which may be given as an
// address or as a register that holds one.
func (s scope) frameBase() target.Location {
	c := &scan.Cursor{Rest: s.expression(s.blocks[0].AttrField(dwarf.AttrFrameBase), false)}
	base, _ := s.evaluate(c, false)
	switch base.Kind {
	case target.InContext:
		return target.Location{Kind: target.Sum, Register: base.Offset}
	case target.Indirect:
		base.Kind = target.Sum
	}
	return base
}

// frameAddress returns the stack pointer as it was before the function was called.
func (s scope) frameAddress() target.Location {
	if register, offset, known := s.data.frames().FrameAddress(s.pc); known {
		return add(s.register(register), offset)
	}
	return target.Nowhere("it is on the stack, and the file has no .eh_frame or .debug_frame that says where")
}
