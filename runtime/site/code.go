package site

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/binary/instruction"
)

// This file tells host code which functions there are, and which others they call. kernelcode.go
// and usercode.go have the parts for the kernel and for user programs.

// A Function is one copy of a function, or a system call. Each has only one *Function.
type Function struct {
	// Site is a pattern that matches the entry of this copy and nothing else. It is also the site's name.
	Site string
	Name string
	// File is the path of a user function's file, or the module of a kernel function.
	File string
	Kind FunctionKind
	// Obstacle says why the function cannot or should not be probed, or is "".
	Obstacle string
	// EntryOnly says that it never returns, or that its return cannot be probed.
	EntryOnly bool
	// Batched says that many such functions attach and detach in one step. For a system call, it is about the
	// kernel's functions.
	Batched bool
	// Params is nil if they are not known. Results has one Value of the kind "unknown" then.
	Params, Results []Value

	// findCalls is nil once it has filled in calls.
	calls     []Call
	findCalls func() ([]Call, error)
}

// A FunctionKind says what sort of code a function is.
type FunctionKind string

// The kinds of function.
const (
	SyscallFunction FunctionKind = "syscall"
	KernelFunction  FunctionKind = "kernel"
	UserFunction    FunctionKind = "user"
	GoFunction      FunctionKind = "go"
)

// SpanCost estimates how much longer each call takes if the function has a span.
func (f *Function) SpanCost() time.Duration {
	return 2 * EntryCost(f.Kind == UserFunction || f.Kind == GoFunction)
}

// EntryCost estimates what the kernel spends on getting to a probe, which the probe cannot time
// itself. The figures are the benchmark's, for an empty program on a system call and on a uprobe.
func EntryCost(trapsOrInterrupts bool) time.Duration {
	return choose(trapsOrInterrupts, 1500*time.Nanosecond, 150*time.Nanosecond)
}

// A Call is a way in which one function calls another.
type Call struct {
	// Callee is nil for a call by a pointer. Site is then the calling instruction, whose argument
	// call_target is the pointer.
	Callee *Function
	Site   string
	// Tail says that the caller jumps there, and does not get control back.
	Tail bool
}

// Calls returns the function's calls, in the order of its code and without repeats.
func (f *Function) Calls() ([]Call, error) {
	if f.findCalls != nil {
		all, err := f.findCalls()
		if err != nil {
			return nil, err
		}
		f.findCalls = nil
		seen := map[Call]bool{}
		for _, call := range all {
			if !seen[call] {
				seen[call], f.calls = true, append(f.calls, call)
			}
		}
	}
	return f.calls, nil
}

// Functions returns the functions whose entries a pattern names, without their inlined copies. It
// fails as Resolve does.
func (s *Sites) Functions(pattern string) ([]*Function, error) {
	if known := s.described[pattern]; known != nil {
		return []*Function{known}, nil
	}
	name, rest, _ := strings.Cut(pattern, ":")
	k, found := findKind(kinds(), name)
	r := request{Options{Span: true, Need: Required}, k, rest}
	var functions []*Function
	var err error
	switch {
	case !found || rest == "":
	case name == "syscall":
		functions = s.syscallFunctions(r)
	case name == "uprobe":
		functions, err = s.userFunctions(r)
	case k.allowsSpan:
		functions, err = s.kernelFunctions(r)
	}
	if err != nil || functions != nil {
		return functions, err
	}
	// Resolving the pattern gives the best words for what is wrong with it.
	if _, err := s.Resolve(pattern, r.Options); err != nil {
		return nil, err
	}
	return nil, noMatchBecause(&diag.Error{Message: pattern + " is not the entry of a function that has code of its own"})
}

// describe returns the Function for a site. It calls complete only the first time that it sees the site.
func (s *Sites) describe(site string, complete func(*Function)) *Function {
	f := s.described[site]
	if f == nil {
		f = &Function{Site: site}
		s.described[site] = f
		complete(f)
	}
	return f
}

// copyForm is NAME@0xADDRESS, which names the one copy of a function that starts there. Unlike a
// name alone, it needs no search through the symbols and the DWARF.
var copyForm = regexp.MustCompile(`^(.+)@0x([[:xdigit:]]{1,16})$`)

const addressMark = "@0x"

func nameOfCopy(name string, address uint64) string { return fmt.Sprintf("%s@%#x", name, address) }

func isCopy(text string) bool {
	_, address := splitCopy(text)
	return address != 0
}

// splitCopy undoes nameOfCopy. For text of another form it returns that text and 0.
func splitCopy(text string) (name string, address uint64) {
	if !strings.Contains(text, addressMark) {
		return text, 0
	} else if parts := copyForm.FindStringSubmatch(text); parts != nil {
		address, _ = strconv.ParseUint(parts[2], 16, 64)
		return parts[1], address
	}
	return text, 0
}

// withCallTarget adds the argument call_target to those of an instruction, if that is one of the
// callsites and calls by a pointer.
func withCallTarget(args []target.Arg, arch *target.Arch, callsites []instruction.Callsite, address uint64) []target.Arg {
	i := slices.IndexFunc(callsites, func(call instruction.Callsite) bool { return call.Address == address && call.Through.IsKnown() })
	if i < 0 {
		return args
	}
	through, registers := callsites[i].Through, arch.DwarfRegisters
	loc := target.Context(registers[through.Base])
	if through.InMemory {
		loc = target.Location{
			Kind: target.Indirect, Register: registers[through.Base], Offset: int64(through.Offset),
			Index: registers[through.Index], Scale: int64(through.Scale),
		}
	}
	if !through.HasBase { // A fixed address is reached from the instruction's own, wherever the file is loaded.
		loc.Register, loc.Offset = arch.InstructionPointer, loc.Offset+int64(callsites[i].Slot-address)
	}
	return slices.Concat([]target.Arg{{Name: "call_target", Type: target.Integer(types.WordSize, false), Unnumbered: true, Loc: loc}}, args)
}

// A Value is a parameter or a result of a Function.
type Value struct {
	Name string
	// Kind is "signed", "unsigned", "boolean", "pointer", "string", "error" for Go's error, "other" or "unknown".
	Kind string
	// Size is in bytes.
	Size int
	// Word counts from 1 among the registers for arguments or for results. It is the one in which the
	// value starts, or 0 if it is not in such a register.
	Word int
}

// setSignature fills in Params and Results.
func (f *Function) setSignature(arch *target.Arch, args []target.Arg, result target.Arg) {
	forArgs, forResults := arch.ValueRegisters(f.Kind == GoFunction)
	if len(args) == 0 || args[0].Type != nil {
		f.Params = []Value{}
	}
	for _, arg := range args {
		if arg.Type != nil {
			f.Params = append(f.Params, valueOf(arg.Name, arg.Type, arg.Loc, 0, forArgs))
		}
	}
	if _, isVoid := result.Type.(*btf.Void); isVoid {
		return
	}
	// target.Together has made one struct of a Go function's several results.
	if several, is := result.Type.(*btf.Typedef); is && strings.HasPrefix(several.Name, "(") {
		for _, m := range types.Members(several) {
			f.Results = append(f.Results, valueOf(m.Name, m.Type, result.Loc, int64(m.Offset.Bytes()), forResults))
		}
		return
	}
	f.Results = []Value{valueOf("", result.Type, result.Loc, 0, forResults)}
}

// valueOf describes the value that starts at an offset in what is at loc.
func valueOf(name string, typ btf.Type, loc target.Location, offset int64, registers []int64) Value {
	if loc.Kind == target.InPieces {
		if i := slices.IndexFunc(*loc.Pieces, func(p target.Piece) bool { return p.Start == offset }); i >= 0 {
			loc = (*loc.Pieces)[i].Loc
		}
	}
	v := Value{Name: name, Kind: "unknown", Size: types.WordSize}
	if loc.Kind == target.InContext {
		v.Word = slices.Index(registers, loc.Offset) + 1
	}
	if typ != nil {
		v.Size, _ = btf.Sizeof(typ)
		v.Kind = kindOfValue(typ)
	}
	return v
}

func kindOfValue(typ btf.Type) string {
	scalar, isScalar := types.ScalarOf(typ)
	pointer, isPointer := btf.UnderlyingType(typ).(*btf.Pointer)
	switch {
	case isPointer:
		// A char * that is not const is usually a buffer for the function to fill.
		_, isConst := pointer.Target.(*btf.Const)
		return choose(isConst && types.ByteClassOf(pointer.Target) == types.Chars, "string", "pointer")
	case scalar.Bool:
		return "boolean"
	case isScalar:
		return choose(scalar.Signed, "signed", "unsigned")
	case btf.UnderlyingType(typ).TypeName() == "string":
		return "string"
	case typ.TypeName() == "error":
		return "error"
	}
	return "other"
}
