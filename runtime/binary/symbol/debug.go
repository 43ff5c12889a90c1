package symbol

import (
	"fmt"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/runtime/binary/debuginfo"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
)

// Debug returns the DWARF, from the file itself or from its debug file, or nil.
func (b *Binary) Debug() *Debug { return b.debug() }

func (b *Binary) findDebug() *Debug {
	file := b.debugFiles.DWARF()
	if file == nil || b.Arch == nil {
		return nil
	}
	return debuginfo.New(file, debuginfo.Options{Arch: b.Arch, Program: &debuginfo.Program{Frames: b.frames, Shared: b.debugFiles.Shared, Split: b.debugFiles}})
}

// Types returns the program's own types. Without DWARF there are none.
func (b *Binary) Types() target.Types { return b.Debug().Types() }

// InScope returns the parameters and locals of the function around an instruction.
func (b *Binary) InScope(address uint64) ([]target.Arg, error) {
	if b.Debug() == nil {
		return nil, b.NoDWARF()
	}
	return b.Debug().InScope(address)
}

// IsOptimised reports whether the DWARF for an instruction tracks variables from one statement
// to the next.
func (b *Binary) IsOptimised(address uint64) bool {
	return b.Debug() != nil && b.Debug().IsOptimised(address)
}

// NoDWARF returns the error that says that the file has no DWARF, and how to get it.
func (b *Binary) NoDWARF() error {
	return fmt.Errorf("%s has no DWARF; build it with -g, or %s", b.Path, b.DebugFileAdvice())
}

// DebugFileAdvice says how to get the file's debug file.
func (b *Binary) DebugFileAdvice() string {
	return "install its debug package; " + debuginfod.Advice(b.BuildID())
}

// Signature returns the signature of a function whose entry is probed at an address. If the DWARF
// does not describe the function, the arguments are untyped words known by position, and the
// first of them says why.
func (b *Binary) Signature(f Function, probed uint64) Signature {
	var signature Signature
	err := b.NoDWARF()
	if b.Debug() != nil {
		original, _ := b.SplitClone(f)
		entry := debuginfo.Entry{Address: probed, Symbol: original, IsAltered: f.IsAltered(), IsGoAssembly: b.IsGoAssembly(probed)}
		if signature, err = b.Debug().Signature(entry); err == nil {
			return signature
		}
	}
	signature = Signature{Args: b.Arch.EntryArgs(nil), Result: b.Arch.ReturnValue(nil)}
	if b.IsGo(f.Address) {
		signature.Args = b.Arch.GoWords(b.IsGoAssembly(f.Address))
	}
	if b.IsGoAssembly(f.Address) {
		signature.Result.Loc = target.Nowhere("Go's assembly code returns it on the stack, and nothing says where")
	}
	signature.Args[0].WhyUntyped = err.Error()
	return signature
}

// InlinedCopies returns the first instruction of each inlined call of the functions that a
// pattern names. A pattern with wildcards matches only functions that also have a symbol.
func (b *Binary) InlinedCopies(text string) (places []Place, err error) {
	defer guard.Recover(&err)()
	text, _, _ = strings.Cut(text, "@")
	pattern, names := symname.NewPattern(text), map[string]bool{}
	words := []string{symname.LastWord(symname.Demangle(text))}
	if pattern.IsWild() {
		words = nil
		for _, f := range b.Matching(text) {
			original, _ := b.SplitClone(f)
			if names[symname.Demangle(original)] = true; !b.IsGo(f.Address) {
				words = append(words, symname.LastWord(symname.Demangle(original)))
			}
		}
	}
	wanted := func(symbol string) bool {
		return pattern.Matches(symbol) && (!pattern.IsWild() || names[symname.Demangle(symbol)])
	}
	for _, call := range b.goTable().InlinedCalls(wanted) {
		args := guard.Once(func() []target.Arg { return b.Debug().GoInlinedArgs(call.Func, call.Line(), call.Address) })
		places = append(places, Place{Func: call.Func, Address: call.Address, Doubtful: call.Doubtful, Args: args})
	}
	isGoName := b.HasGo() && !pattern.IsWild() && strings.Contains(text, ".")
	if b.Debug() == nil || len(words) == 0 || isGoName {
		return places, nil
	}
	slices.Sort(words)
	copies, err := b.Debug().Copies(slices.Compact(words), wanted)
	return append(places, slices.DeleteFunc(copies, func(p Place) bool { return !b.IsCode(p.Address) })...), err
}
