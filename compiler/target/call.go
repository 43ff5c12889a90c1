package target

import (
	"slices"

	"github.com/cilium/ebpf/btf"
)

const (
	wordSize = 8
	// maxInRegisters is the size of the largest value that either ABI passes in registers.
	maxInRegisters = 2 * wordSize
	// untypedArgs is how many words a function offers by position where its
	// prototype is unknown, or ends in "...".
	untypedArgs = 12
)

// EntryArgs returns a C function's arguments and their locations at its first instruction. With no
// prototype, they are words that have no name and no type.
func (a *Arch) EntryArgs(proto *btf.FuncProto) []Arg {
	c := call{arch: a}
	var args []Arg
	if proto != nil {
		// x86-64 passes the place for a large result as a hidden first argument.
		if a.Name == "amd64" && a.inMemory(proto.Return) && !isExtended(a, proto.Return) {
			c.registers++
		}
		for _, param := range NamedParams(proto) {
			args = append(args, Arg{Name: param.Name, Type: param.Type, Loc: c.next(param.Type)})
		}
	}
	for (proto == nil || IsVariadic(proto)) && len(args) < untypedArgs {
		args = append(args, Arg{Loc: c.next(Integer(wordSize, false))})
	}
	return args
}

// ReturnValue returns a C function's result and its location once the function has returned. With
// no prototype, it is a word with no type.
func (a *Arch) ReturnValue(proto *btf.FuncProto) Arg {
	result := Arg{Name: "ret", Loc: Context(a.CallResult)}
	if proto == nil {
		return result
	}
	result.Type = proto.Return
	switch classes := a.classify(proto.Return); {
	case isExtended(a, proto.Return):
		result.Loc = Nowhere(floatReason)
	case a.inMemory(proto.Return) && a.Name == "amd64":
		result.Loc = Location{Kind: Indirect, Register: a.CallResult}
	case a.inMemory(proto.Return):
		result.Loc = Nowhere("it is a large struct, and no register has its address once the function has returned")
	case len(classes) > 0:
		result.Loc = place(classes, []int64{a.CallResult, a.CallResultHigh})
	}
	return result
}

// IsVariadic reports whether a prototype ends in "...".
func IsVariadic(proto *btf.FuncProto) bool {
	if len(proto.Params) == 0 {
		return false
	}
	_, void := proto.Params[len(proto.Params)-1].Type.(*btf.Void)
	return void
}

// NamedParams returns a prototype's parameters without its "...".
func NamedParams(proto *btf.FuncProto) []btf.FuncParam {
	if IsVariadic(proto) {
		return proto.Params[:len(proto.Params)-1]
	}
	return proto.Params
}

// InRegisters returns the location of a value whose two words are in registers.
func InRegisters(low, high int64) Location {
	if high == low+wordSize {
		return Context(low)
	}
	return Location{Kind: InPieces, Pieces: &[]Piece{{0, wordSize, Context(low)}, {wordSize, wordSize, Context(high)}}}
}

// Words returns how many 64-bit words a value of a type takes.
func Words(typ btf.Type) int {
	size, _ := btf.Sizeof(typ)
	return (size + wordSize - 1) / wordSize
}

const floatReason = "it is passed in floating-point registers"

// A call assigns locations to arguments in order, by the System V ABI of x86-64 or by the procedure
// call standard of arm64.
type call struct {
	arch                     *Arch
	registers, floats, slots int // used so far
}

const floatArgs = 8

func (c *call) next(typ btf.Type) Location {
	arm64, words, wide := c.arch.Name == "arm64", Words(typ), alignment(typ) > wordSize
	switch {
	case words == 0:
		return Location{Kind: Constant}
	case !c.arch.inMemory(typ):
	case !arm64:
		return c.onStack(words, wide)
	default:
		address := c.next(Integer(wordSize, false))
		if address.Kind != InContext {
			return Nowhere("it is a large struct whose address is passed on the stack")
		}
		return Location{Kind: Indirect, Register: address.Offset}
	}
	classes := c.arch.classify(typ)
	integers, floats := count(classes, integerClass), count(classes, floatClass)
	if arm64 && wide && integers > 0 {
		c.registers += c.registers & 1
	}
	free := c.arch.CallArgs[min(c.registers, len(c.arch.CallArgs)):]
	if integers <= len(free) && c.floats+floats <= floatArgs {
		c.registers, c.floats = c.registers+integers, c.floats+floats
		return place(classes, free)
	}
	// On x86-64 a later, smaller argument may still take a register.
	if arm64 && integers > 0 {
		c.registers = len(c.arch.CallArgs)
	} else if arm64 {
		c.floats = floatArgs
	}
	return c.onStack(words, wide)
}

// place returns the location of a value whose integer words go in the first of the given registers.
func place(classes []class, registers []int64) Location {
	integers, floats := count(classes, integerClass), count(classes, floatClass)
	switch {
	case integers == 0 && floats == 0:
		return Location{Kind: Constant}
	case integers == 0:
		return Nowhere(floatReason)
	case integers == 2:
		return InRegisters(registers[0], registers[1])
	case len(classes) == 1:
		return Context(registers[0])
	}
	pieces := []Piece{{0, wordSize, Nowhere(floatReason)}, {wordSize, wordSize, Nowhere(floatReason)}}
	pieces[slices.Index(classes, integerClass)].Loc = Context(registers[0])
	return Location{Kind: InPieces, Pieces: &pieces}
}

func (c *call) onStack(words int, wide bool) Location {
	if wide {
		c.slots += c.slots & 1
	}
	offset := c.arch.ReturnAddressSize + int64(c.slots)*wordSize
	c.slots += words
	return Location{Kind: Indirect, Register: c.arch.StackPointer, Offset: offset}
}
