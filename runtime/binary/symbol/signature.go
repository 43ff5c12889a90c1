package symbol

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"gtr/compiler/target"
	"gtr/runtime/internal/scan"
)

// A Signature is a function's arguments as they lie at its entry, and its result
// as it lies at its return.
type Signature struct {
	Args   []target.Arg
	Result target.Arg
}

// Signature returns that of a function whose entry is probed at an address. With
// no DWARF for it, it has words by position.
func (b *Binary) Signature(f Function, probed uint64) Signature {
	d, err := b.dwarf()
	if err == nil {
		var declared Signature
		if declared, err = guarded(func() (Signature, error) { return b.declaredSignature(d, f, probed) }); err == nil {
			return declared
		} else if errors.Is(err, errDamaged) {
			err = b.Debug().failure(err)
		}
	}
	signature := Signature{b.Arch.EntryArgs(nil), b.Arch.ReturnValue(nil)}
	if b.IsGo(f.Address) {
		signature.Args = b.Arch.GoWords(b.IsGoAssembly(f.Address))
	}
	if b.IsGoAssembly(f.Address) {
		signature.Result.Loc = target.Nowhere("Go's assembly code returns it on the stack, and nothing says where")
	}
	signature.Args[0].WhyUntyped = err.Error()
	return signature
}

// NoDWARF says what a file lacks, and how to get it.
func (b *Binary) NoDWARF() error {
	return fmt.Errorf("%s has no DWARF; build it with -g, or install its debug package", b.Path)
}

func (b *Binary) dwarf() (*debugData, error) {
	if b.Debug() == nil {
		return nil, b.NoDWARF()
	}
	data, err := b.Debug().load()
	return data, b.Debug().failure(err)
}

var errUndescribed = errors.New("the DWARF does not describe this function")

// functionScope returns the scope of an instruction with only its function in it.
// Where the linker folded equal functions into one, the name tells them apart.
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

func (b *Binary) declaredSignature(d *debugData, f Function, probed uint64) (Signature, error) {
	original, _ := b.SplitClone(f)
	s, found := d.functionScope(original, probed)
	if !found || b.IsGoAssembly(probed) || isAssembly(s.unit) {
		return Signature{}, errUndescribed
	}
	if d.languageOf(s.unit.Entry) == languageGo {
		return d.goSignature(s.blocks[0]), nil
	}
	signature, complete := d.byConvention(s.blocks[0])
	conventional, described := signature.Args, s.parameters(0, true)
	if !f.IsAltered() && complete && s.followsConvention(conventional, described) {
		return signature, nil
	}
	signature.Args = described
	for i, arg := range signature.Args {
		switch unmade := s.awaitsFrame(arg.Name); {
		case unmade && complete && i < len(conventional):
			signature.Args[i] = conventional[i]
		case unmade:
			signature.Args[i].Loc = target.Nowhere("the DWARF does not say where it is at the function's entry")
		}
	}
	return signature, nil
}

// followsConvention reports whether a function takes its arguments as its types say.
// GCC renames one that it changes. LLVM does not, and Rust has no fixed convention.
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

// isAssembly also takes in a unit built with -g1, which has no types.
func isAssembly(u unit) bool {
	const languageAssembly = 0x8001
	producer, _ := u.Val(dwarf.AttrProducer).(string)
	return numberOf(u.Entry, dwarf.AttrLanguage) == languageAssembly || strings.Contains(producer+" ", " -g1 ")
}

// awaitsFrame reports whether a parameter has one place throughout, as in
// unoptimised code, and that is in a frame which the function has yet to make.
func (s scope) awaitsFrame(name string) bool {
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

// byConvention places a function's arguments by its types, and says whether all of
// those are known.
func (d *debugData) byConvention(function *dwarf.Entry) (signature Signature, complete bool) {
	typed := d.origin(function)
	if typed.Val(dwarf.AttrType) == nil {
		typed = d.declaration(function)
	}
	isRust := d.languageOf(d.unitOf(function).Entry) == languageRust
	// A class that C++ may not copy bit by bit is passed by its address.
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

// InScope returns the parameters and locals of the function around an instruction.
func (b *Binary) InScope(address uint64) ([]target.Arg, error) {
	return guarded(func() ([]target.Arg, error) {
		d, err := b.dwarf()
		if err != nil {
			return nil, err
		}
		for _, i := range extentsAt(d.byPC(), address) {
			if scopes := d.scopesAt(d.units[i], address); len(scopes) > 0 {
				return scopes[0].variables(0), nil
			}
		}
		return nil, errUndescribed
	})
}

// IsOptimised reports whether the DWARF for an instruction follows variables from
// one statement to the next.
func (b *Binary) IsOptimised(address uint64) bool {
	defer guard(nil)()
	d, err := b.dwarf()
	if err != nil {
		return false
	}
	s, found := d.functionScope("", address)
	return found && marksStatements(s.unit)
}
