package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
)

// A scope is the chain of blocks around an instruction. The first is the function that
// contains the code. Inlined calls and lexical blocks follow, from the outside in.
type scope struct {
	data   *debugData
	unit   unit
	pc     uint64 // as the file has it
	blocks []*dwarf.Entry
}

func isBlock(e *dwarf.Entry) bool {
	return e.Tag == dwarf.TagLexDwarfBlock || isCall(e)
}

func isCall(e *dwarf.Entry) bool {
	return e.Tag == dwarf.TagSubprogram || e.Tag == dwarf.TagInlinedSubroutine
}

// covers reports whether an entry's code contains an instruction. An empty range at that
// address counts too, because a block's first statements may start before any instruction of
// its own.
func (d *debugData) covers(e *dwarf.Entry, pc uint64) bool {
	return inRanges(d.rangesOf(e), pc)
}

func inRanges(ranges [][2]uint64, pc uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] || r[0] == pc })
}

// entryOf returns the first instruction of a function or of an inlined call.
func (d *debugData) entryOf(e *dwarf.Entry) (pc uint64, found bool) {
	if pc, isAddress := e.Val(dwarf.AttrEntrypc).(uint64); isAddress {
		return pc, true
	}
	ranges := d.rangesOf(e)
	if len(ranges) == 0 {
		return 0, false
	}
	return ranges[0][0] + uint64(numberOf(e, dwarf.AttrEntrypc)), true
}

// scopesAt returns the scopes of some instructions of a unit. One instruction has several
// scopes if statements of several blocks start there.
func (d *debugData) scopesAt(u unit, pcs ...uint64) (scopes []scope) {
	var descend func(s scope, inside []*dwarf.Entry)
	descend = func(s scope, inside []*dwarf.Entry) {
		innermost := len(s.blocks) > 0
		for _, e := range inside {
			if isBlock(e) && d.covers(e, s.pc) {
				innermost = false
				descend(scope{d, u, s.pc, append(slices.Clip(s.blocks), e)}, d.children(e))
			}
		}
		if innermost {
			scopes = append(scopes, s)
		}
	}
	for _, pc := range pcs {
		descend(scope{data: d, unit: u, pc: pc}, u.outline().withCode)
	}
	return scopes
}

// scopeAt returns the scope of an address in memory.
func (d *Debug) scopeAt(address uint64) (scope, bool) {
	data, err := d.load()
	if err != nil {
		return scope{}, false
	}
	// A function's DWARF range may start after the no-ops that the kernel patches for ftrace.
	const maxPatchArea = 16
	for pc := address - data.bias; pc <= address-data.bias+maxPatchArea; pc++ {
		for _, u := range data.units {
			if !inRanges(u.ranges(), pc) {
				continue
			}
			if scopes := data.scopesAt(u, pc); len(scopes) > 0 {
				return scopes[0], true
			}
		}
	}
	return scope{}, false
}

// Prototype returns the type of the function around an address, or nil.
func (d *Debug) Prototype(address uint64) *btf.FuncProto {
	defer guard.Recover(nil)()
	s, found := d.scopeAt(address)
	if !found {
		return nil
	}
	return s.data.types.prototype(s.data.origin(s.blocks[0]))
}

// Parameters returns the parameters of the function that starts at an address, at the
// locations that the DWARF gives them.
func (d *Debug) Parameters(address uint64) ([]target.Arg, bool) {
	defer guard.Recover(nil)()
	s, found := d.scopeAt(address)
	if !found {
		return nil, false
	}
	return s.parameters(0, true), true
}

// Variables returns the parameters and locals of the function around an address. It leaves out
// those of any call that is inlined there.
func (d *Debug) Variables(address uint64) ([]target.Arg, bool) {
	defer guard.Recover(nil)()
	s, found := d.scopeAt(address)
	if !found {
		return nil, false
	}
	return s.variables(0), true
}

// place returns the scope's instruction as a Place in the function s.blocks[call].
func (s scope) place(call int, args func() []target.Arg) Place {
	place := Place{Func: nameOf(s.data.origin(s.blocks[call])), Address: s.pc + s.data.bias, Args: guard.Once(args)}
	if s.data.program != nil {
		place.Func = symname.Demangle(s.data.symbolOf(s.blocks[call]))
	}
	return place
}

// formals returns the parameters directly inside an entry, including those in a C++ parameter
// pack.
func (d *debugData) formals(function *dwarf.Entry) (formals []*dwarf.Entry) {
	const tagParameterPack = 0x4108
	for _, e := range d.children(function) {
		inside := []*dwarf.Entry{e}
		if e.Tag == tagParameterPack {
			inside = d.children(e)
		}
		formals = append(formals, slices.DeleteFunc(inside, func(e *dwarf.Entry) bool { return e.Tag != dwarf.TagFormalParameter })...)
	}
	return formals
}

// declared returns the parameters of a function in the order of its declaration. It reads them
// from the original, because an inlined or cloned copy lists them in any order and may leave
// some out.
func (d *debugData) declared(function *dwarf.Entry) []*dwarf.Entry {
	// GCC declares two hidden parameters for C++ constructors and destructors, but each
	// variant of such a function has only some of them.
	return slices.DeleteFunc(d.formals(d.origin(function)), func(e *dwarf.Entry) bool {
		isUsed := func(other *dwarf.Entry) bool { return d.origin(other).Offset == e.Offset }
		return (nameOf(e) == "__in_chrg" || nameOf(e) == "__vtt_parm") && !slices.ContainsFunc(d.formals(function), isUsed)
	})
}

// parameters returns the parameters of s.blocks[call]. Away from the entry, it includes Go's
// named results.
func (s scope) parameters(call int, atEntry bool) (args []target.Arg) {
	copies := map[dwarf.Offset]*dwarf.Entry{}
	for _, e := range s.data.formals(s.blocks[call]) {
		copies[s.data.origin(e).Offset] = e
	}
	for _, declared := range s.data.declared(s.blocks[call]) {
		arg := target.Arg{Name: nameOf(declared), Type: s.data.types.of(declared), Loc: s.locate(copies[declared.Offset], atEntry)}
		if arg.Unnumbered = isGoResult(declared); !arg.Unnumbered || !atEntry && !strings.HasPrefix(arg.Name, "~") {
			args = append(args, arg)
		}
	}
	return args
}

func isGoResult(parameter *dwarf.Entry) bool {
	return parameter.Val(dwarf.AttrVarParam) == true
}

// variables returns the parameters of s.blocks[call], followed by its locals that are in
// scope. An inner variable replaces an outer one of the same name.
func (s scope) variables(call int) []target.Arg {
	args := s.parameters(call, false)
	for i, block := range s.blocks[call:] {
		if i > 0 && isCall(block) {
			break
		}
		for _, e := range s.data.children(block) {
			declared := s.data.origin(e)
			if e.Tag != dwarf.TagVariable || nameOf(declared) == "" || declared.Val(dwarf.AttrArtificial) != nil || declared.Val(dwarf.AttrDeclaration) != nil {
				continue
			}
			local := target.Arg{Name: nameOf(declared), Type: s.data.types.of(declared), Unnumbered: true, Loc: s.locate(e, false)}
			if s.data.languageOf(s.unit.Entry) == languageGo {
				local = s.data.asInGoSource(local)
			}
			if outer := slices.IndexFunc(args, func(arg target.Arg) bool { return arg.Name == local.Name }); outer >= 0 {
				local.Unnumbered = args[outer].Unnumbered
				args[outer] = local
			} else {
				args = append(args, local)
			}
		}
	}
	return args
}
