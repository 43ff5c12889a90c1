package symbol

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/compiler/target"
)

const (
	optimisedOut = "the compiler has optimised it out"
	tooIntricate = "the compiler keeps it only as a formula, or in pieces"
)

// locate says where a variable is. One that has no entry has been optimised out.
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
	c := &cursor{data: s.expression(variable.AttrField(dwarf.AttrLocation), atEntry)}
	low, size := s.evaluate(c, true)
	if len(c.data) == 0 || low.Kind == target.Unavailable {
		return low
	}
	high, _ := s.evaluate(c, true)
	if size == 8 && len(c.data) == 0 && low.Kind == target.InContext && high.Kind == target.InContext {
		return target.InRegisters(low.Offset, high.Offset)
	}
	return target.Nowhere(tooIntricate)
}

// evaluate runs an expression up to its end, or to the end of a piece of that
// size. Its stack holds locations that stand for the values found there.
func (s scope) evaluate(c *cursor, inFunction bool) (result target.Location, pieceSize uint64) {
	var stack []target.Location
	isValue := false // the top of the stack is the value itself, and not its address
	for len(c.data) > 0 && pieceSize == 0 {
		switch code := op.Opcode(c.fixed(1)); code {
		case op.DW_OP_piece:
			pieceSize = c.leb()
		case op.DW_OP_stack_value:
			isValue = true
		case opUninitialised:
		default:
			isValue = op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31 || code == op.DW_OP_regx
			stack = s.step(code, c, stack, inFunction)
			if top := stack[len(stack)-1]; top.Kind == target.Unavailable {
				return top, 0
			}
		}
	}
	if len(stack) == 0 || c.overrun {
		return target.Nowhere(optimisedOut), 0
	}
	result = stack[len(stack)-1]
	switch {
	case !isValue:
		result = load(result)
	case result.Kind == target.Sum && result.Offset == 0:
		result = target.Context(result.Register)
	}
	return result, pieceSize
}

// The operations that the library lacks. The last two are GNU extensions.
const (
	opEntryValue    op.Opcode = 0xa3
	opUninitialised op.Opcode = 0xf0
	opOldEntryValue op.Opcode = 0xf3
)

func (s scope) step(code op.Opcode, c *cursor, stack []target.Location, inFunction bool) []target.Location {
	pop := func() target.Location {
		if len(stack) == 0 {
			return target.Nowhere(tooIntricate)
		}
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		return top
	}
	result := target.Nowhere(tooIntricate)
	switch {
	case code == op.DW_OP_plus_uconst:
		result = add(pop(), int64(c.leb()))
	case code == op.DW_OP_plus || code == op.DW_OP_minus:
		if right, left := pop(), pop(); right.Kind == target.Constant && code == op.DW_OP_plus {
			result = add(left, right.Offset)
		} else if right.Kind == target.Constant {
			result = add(left, -right.Offset)
		}
	case code == op.DW_OP_deref:
		result = load(pop())
	case code == op.DW_OP_fbreg && inFunction:
		result = add(s.frameBase(), c.signedLEB())
	default:
		result = s.operand(code, c)
	}
	return append(stack, result)
}

// operand evaluates the operations that only push a value.
func (s scope) operand(code op.Opcode, c *cursor) target.Location {
	constant := func(value int64) target.Location { return target.Location{Kind: target.Constant, Offset: value} }
	switch {
	case op.DW_OP_lit0 <= code && code <= op.DW_OP_lit31:
		return constant(int64(code - op.DW_OP_lit0))
	case op.DW_OP_const1u <= code && code <= op.DW_OP_const8s: // unsigned and signed by turns
		size := uint64(1) << ((code - op.DW_OP_const1u) / 2)
		if (code-op.DW_OP_const1u)%2 == 1 {
			return constant(signExtend(c.fixed(size), 8*size))
		}
		return constant(int64(c.fixed(size)))
	case code == op.DW_OP_constu:
		return constant(int64(c.leb()))
	case code == op.DW_OP_consts:
		return constant(c.signedLEB())
	case code == op.DW_OP_addr:
		if address := c.fixed(8); address>>32 != unloaded>>32 {
			return constant(int64(address + s.data.bias))
		}
		return target.Nowhere(staticStorage)
	case op.DW_OP_reg0 <= code && code <= op.DW_OP_reg31:
		return s.register(uint64(code - op.DW_OP_reg0))
	case code == op.DW_OP_regx:
		return s.register(c.leb())
	case op.DW_OP_breg0 <= code && code <= op.DW_OP_breg31:
		return add(s.register(uint64(code-op.DW_OP_breg0)), c.signedLEB())
	case code == op.DW_OP_call_frame_cfa:
		return s.frameAddress()
	case code == opEntryValue || code == opOldEntryValue:
		// What a register held at the function's entry is known only there.
		inner := &cursor{data: c.take(c.leb())}
		if entry, _ := s.data.entryOf(s.blocks[0]); entry == s.pc {
			return s.operand(op.Opcode(inner.fixed(1)), inner)
		}
		return target.Nowhere(optimisedOut)
	}
	return target.Nowhere(tooIntricate)
}

const staticStorage = "it is in static storage; kvar() reads that"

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
		return target.Nowhere(tooIntricate)
	}
	return value
}

// load returns the location in memory at an address.
func load(address target.Location) target.Location {
	switch address.Kind {
	case target.Sum:
		address.Kind = target.Indirect
	case target.Constant:
		return target.Nowhere(staticStorage)
	case target.Indirect:
		return target.Nowhere(tooIntricate)
	}
	return address
}

// frameBase is an address, or a register that holds one.
func (s scope) frameBase() target.Location {
	c := &cursor{data: s.expression(s.blocks[0].AttrField(dwarf.AttrFrameBase), false)}
	switch base, _ := s.evaluate(c, false); base.Kind {
	case target.InContext:
		return target.Location{Kind: target.Sum, Register: base.Offset}
	case target.Indirect:
		base.Kind = target.Sum
		return base
	default:
		return base
	}
}

// frameAddress returns the stack pointer as it was before the function was called.
func (s scope) frameAddress() (address target.Location) {
	address = target.Nowhere("it is on the stack, and the file has no .debug_frame that says where")
	defer func() { _ = recover() }() // the library panics on damaged data
	description, err := s.data.frames().FDEForPC(s.pc)
	if err != nil {
		return address
	}
	if context, err := description.EstablishFrame(s.pc); err == nil && context.CFA.Rule == frame.RuleCFA {
		return add(s.register(context.CFA.Reg), context.CFA.Offset)
	}
	return address
}

func parseFrames(section []byte) (frames frame.FrameDescriptionEntries) {
	defer func() { _ = recover() }() // as in frameAddress
	parsed, _ := frame.Parse(slices.Clip(section), binary.LittleEndian, 0, 8, 0)
	return frames.Append(parsed) // which sorts them
}
