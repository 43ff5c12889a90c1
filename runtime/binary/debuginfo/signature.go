package debuginfo

import (
	"debug/dwarf"
	"errors"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/scan"
)

// A Signature says where a function's arguments are at its entry, and where its result is at
// its return.
type Signature struct {
	Args   []target.Arg
	Result target.Arg
}

// An Entry is the probed entry of a function of a user program.
type Entry struct {
	Address uint64
	// Symbol is the function's, without any clone suffix.
	Symbol string
	// IsAltered is set for a clone whose arguments may differ from the original's.
	IsAltered bool
	// IsGoAssembly is set for hand-written Go code, whose DWARF has no arguments.
	IsGoAssembly bool
}

// Signature returns a function's signature, or an error that says why it is not known.
func (d *Debug) Signature(entry Entry) (Signature, error) {
	data, err := d.load()
	if err != nil {
		return Signature{}, err
	}
	signature, err := guard.Call(func() (Signature, error) { return data.signature(entry) })
	if errors.Is(err, guard.ErrDamaged) {
		err = d.failure(err)
	}
	return signature, err
}

var errUndescribed = errors.New("the DWARF does not describe this function")

// functionScope returns a scope that holds only the function around an instruction. If the
// linker has merged identical functions into one, it prefers the one with the given symbol.
func (d *debugData) functionScope(name string, pc uint64) (s scope, found bool) {
	for _, i := range extentsAt(d.byPC(), pc) {
		for _, function := range extentsAt(d.units[i].outline().code, pc) {
			if !found || d.symbolOf(function) == name {
				s, found = scope{d, d.units[i], pc, []*dwarf.Entry{function}}, true
			}
			if d.symbolOf(function) == name {
				return s, true
			}
		}
	}
	return s, found
}

// signature places the arguments by the calling convention if the function follows it, because
// that also finds arguments that the function never uses. Otherwise it takes the DWARF's locations.
func (d *debugData) signature(entry Entry) (Signature, error) {
	s, found := d.functionScope(entry.Symbol, entry.Address)
	if !found || entry.IsGoAssembly || isAssembly(s.unit) {
		return Signature{}, d.undescribed(entry.Address)
	}
	if d.languageOf(s.unit.Entry) == languageGo {
		return d.goSignature(s.blocks[0]), nil
	}
	signature, complete := d.byConvention(s.blocks[0])
	conventional, described := signature.Args, s.parameters(0, true)
	if !entry.IsAltered && complete && s.followsConvention(conventional, described) {
		return signature, nil
	}
	signature.Args = described
	for i, arg := range signature.Args {
		switch tooEarly := s.needsPrologue(arg.Name); {
		case tooEarly && complete && i < len(conventional):
			signature.Args[i] = conventional[i]
		case tooEarly:
			signature.Args[i].Loc = target.Nowhere("the DWARF does not say where it is at the function's entry")
		}
	}
	return signature, nil
}

// followsConvention reports whether a function takes its arguments where the calling
// convention puts them. GCC renames any function whose arguments it changes. LLVM does not, so
// for its code the convention is checked against the DWARF's locations. Rust has no fixed
// convention.
func (s scope) followsConvention(conventional, described []target.Arg) bool {
	const notToBeCalled = 3
	producer, _ := s.unit.Val(dwarf.AttrProducer).(string)
	switch {
	case numberOf(s.blocks[0], dwarf.AttrCalling) == notToBeCalled || s.data.languageOf(s.unit.Entry) == languageRust:
		return false
	case strings.HasPrefix(producer, "GNU "):
		return true
	}
	isExternal := s.data.origin(s.blocks[0]).Val(dwarf.AttrExternal) != nil || s.data.declaration(s.blocks[0]).Val(dwarf.AttrExternal) != nil
	for i, arg := range described[:min(len(described), len(conventional))] {
		isPlain := arg.Loc.Kind == target.InContext || arg.Loc.Kind == target.Constant
		mayBeDropped := arg.Loc.Reason == optimisedOut && !isExternal
		if isPlain && conventional[i].Loc.Kind == target.InContext && arg.Loc != conventional[i].Loc || mayBeDropped {
			return false
		}
	}
	return true
}

// isAssembly reports whether a unit was written in assembly or built with -g1. Neither
// describes parameters.
func isAssembly(u unit) bool {
	const languageAssembly = 0x8001
	producer, _ := u.Val(dwarf.AttrProducer).(string)
	return numberOf(u.Entry, dwarf.AttrLanguage) == languageAssembly || strings.Contains(producer+" ", " -g1 ")
}

// needsPrologue reports whether a parameter's only location is a slot in the function's own
// frame, as in unoptimised code. Such a location is wrong at the entry, because the prologue
// has not yet stored the parameter there.
func (s scope) needsPrologue(name string) bool {
	base, _ := s.blocks[0].Val(dwarf.AttrFrameBase).([]byte)
	return slices.ContainsFunc(s.data.formals(s.blocks[0]), func(e *dwarf.Entry) bool {
		expression, _ := e.Val(dwarf.AttrLocation).([]byte)
		c := scan.Cursor{Rest: expression}
		if nameOf(s.data.origin(e)) != name || op.Opcode(c.Fixed(1)) != op.DW_OP_fbreg {
			return false
		}
		isCallers := len(base) == 1 && op.Opcode(base[0]) == op.DW_OP_call_frame_cfa && c.SignedLEB() >= 0
		return !isCallers
	})
}

// byConvention places a function's arguments by their types and the calling convention.
// complete is false if one of the types cannot be read.
func (d *debugData) byConvention(function *dwarf.Entry) (signature Signature, complete bool) {
	typed := d.origin(function)
	if typed.Val(dwarf.AttrType) == nil {
		typed = d.declaration(function)
	}
	isRust := d.languageOf(d.unitOf(function).Entry) == languageRust
	// A C++ class that may not be copied bit by bit is passed by its address, and so is a Rust
	// value of more than two words.
	asPassed := func(e *dwarf.Entry) (typ btf.Type, byAddress bool) {
		typ = d.types.of(e)
		if isRust && target.Words(typ) > 2 || d.needsAddress(e) {
			return &btf.Pointer{Target: typ}, true
		}
		complete = complete && !isUnreadable(typ)
		return typ, false
	}
	complete = true
	result, hidden := asPassed(typed)
	proto := &btf.FuncProto{Return: result}
	// On x86-64, the address for such a result is a hidden first argument. arm64 has a
	// separate register for it.
	if hidden && d.arch.Name == "amd64" {
		proto.Params = []btf.FuncParam{{Type: result}}
	}
	skipped := len(proto.Params)
	for _, e := range d.declared(function) {
		typ, _ := asPassed(e)
		proto.Params = append(proto.Params, btf.FuncParam{Name: nameOf(e), Type: typ})
	}
	if slices.ContainsFunc(d.children(d.origin(function)), func(e *dwarf.Entry) bool { return e.Tag == dwarf.TagUnspecifiedParameters }) {
		proto.Params = append(proto.Params, btf.FuncParam{Type: &btf.Void{}})
	}
	signature = Signature{d.arch.EntryArgs(proto)[skipped:], d.arch.ReturnValue(proto)}
	if hidden && d.arch.Name == "arm64" {
		signature.Result.Loc = target.Nowhere("it is an object, and no register has its address once the function has returned")
	}
	return signature, complete
}

// InScope returns the parameters and locals of the function around an instruction of a user program.
func (debug *Debug) InScope(address uint64) (_ []target.Arg, err error) {
	defer guard.Recover(&err)()
	d, err := debug.load()
	if err != nil {
		return nil, err
	}
	for _, i := range extentsAt(d.byPC(), address) {
		if scopes := d.scopesAt(d.units[i], address); len(scopes) > 0 {
			return scopes[0].variables(0), nil
		}
	}
	return nil, d.undescribed(address)
}

// IsOptimised reports whether an instruction of a user program was built by optimising GCC, whose
// DWARF tracks variables from one statement to the next.
func (debug *Debug) IsOptimised(address uint64) bool {
	defer guard.Recover(nil)()
	d, err := debug.load()
	if err != nil {
		return false
	}
	s, found := d.functionScope("", address)
	return found && marksStatements(s.unit)
}
