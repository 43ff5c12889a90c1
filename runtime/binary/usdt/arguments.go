package usdt

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/binary/symbol"
)

// A Program is what the arguments of its probes may refer to.
type Program interface {
	Variables(name string) []symbol.Variable
	ThreadBlock() uint64
	IsFixed() bool
}

// argumentStart matches the size that starts each argument, such as "-4@". The arguments
// cannot be split at spaces, because arm64's operands contain spaces.
var argumentStart = regexp.MustCompile(`(?:^|\s)(-?)(\d+)(f?)@`)

// Args returns a probe's arguments. An argument that gtr cannot read has a location that says
// why, and the others can still be used.
func (p Probe) Args(arch *target.Arch, program Program) (args []target.Arg) {
	starts := argumentStart.FindAllStringSubmatchIndex(p.Arguments, -1)
	r := reader{arch, program, p.Address}
	if starts == nil { // the first version of the notes had no sizes
		for operand := range strings.FieldsSeq(p.Arguments) {
			args = append(args, r.argument(target.Integer(8, true), operand))
		}
	}
	for i, at := range starts {
		end := len(p.Arguments)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		size, _ := strconv.ParseUint(p.Arguments[at[4]:at[5]], 10, 8)
		var typ btf.Type = target.Integer(uint32(size), at[3] > at[2])
		if at[7] > at[6] {
			typ = &btf.Float{Name: fmt.Sprint("float", 8*size), Size: uint32(size)}
		}
		arg := r.argument(typ, strings.TrimSpace(p.Arguments[at[1]:end]))
		if size != 1 && size != 2 && size != 4 && size != 8 {
			arg.Loc = target.Nowhere(fmt.Sprintf("it has %d bytes", size))
		}
		args = append(args, arg)
	}
	return args
}

// A reader turns the operands of the probe at an address into locations.
type reader struct {
	arch    *target.Arch
	program Program
	address uint64
}

var (
	errForm  = errors.New("a form that gtr does not know")
	errFloat = errors.New("a floating-point register, which probes cannot see")
)

func (r reader) argument(typ btf.Type, operand string) target.Arg {
	read := r.amd64
	if r.arch.Name == "arm64" {
		read = r.arm64
	}
	loc, err := read(operand)
	if err != nil {
		loc = target.Nowhere(fmt.Sprintf("the program has it as %q, %v", operand, err))
	}
	return target.Arg{Type: typ, Loc: loc}
}

var term = regexp.MustCompile(`^\s*([+-]?)\s*([\w.$]+)`)

// value evaluates a sum of numbers and at most one symbol. The symbol counts as its address in
// the file, and is also returned.
func (r reader) value(text string) (value int64, named *symbol.Variable, _ error) {
	for text != "" {
		parts := term.FindStringSubmatch(text)
		if parts == nil {
			return 0, nil, errForm
		}
		n, err := strconv.ParseUint(parts[2], 0, 64)
		if err != nil {
			if named != nil || parts[1] == "-" {
				return 0, nil, errForm
			}
			found := r.program.Variables(parts[2])
			if len(found) == 0 {
				return 0, nil, errors.New("and its symbol table does not have " + parts[2])
			} else if len(found) > 1 {
				return 0, nil, errors.New("and several variables are named " + parts[2])
			}
			named, n = &found[0], found[0].Address
		}
		if parts[1] == "-" {
			n = -n
		}
		value, text = value+int64(n), text[len(parts[0]):]
	}
	return value, named, nil
}

// immediate returns the value of an operand that is a number, or the address of a symbol.
func (r reader) immediate(text string) (target.Location, error) {
	value, named, err := r.value(text)
	if named != nil {
		return r.relative(value), err
	}
	return constant(value), err
}

// relative returns the run-time value of an address in the file. Unless the file is always
// loaded at the same place, that is computed from the instruction pointer.
func (r reader) relative(address int64) target.Location {
	if r.program.IsFixed() {
		return constant(address)
	}
	return target.Location{Kind: target.Sum, Register: r.arch.InstructionPointer, Offset: address - int64(r.address)}
}

func constant(value int64) target.Location {
	return target.Location{Kind: target.Constant, Offset: value}
}

// memoryAt returns the location of the memory at an address, which is a Sum or a Constant.
func (r reader) memoryAt(address target.Location) target.Location {
	// An indirect location needs a register, so an absolute address is written as ip - ip +
	// offset.
	if address.Kind == target.Constant {
		address.Register, address.Index, address.Scale = r.arch.InstructionPointer, r.arch.InstructionPointer, -1
	}
	address.Kind = target.Indirect
	return address
}
