package symbol

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"
	"sync"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/binary/symname"
	"gtr/runtime/internal/wildcard"
)

// A Function is a symbol in a user program's code.
type Function struct {
	Symbol        string // as the linker has it, without a version
	Address, Size uint64
	// Indirect is set for an IFUNC. Its code is a resolver, which runs at start-up and selects
	// the real function.
	Indirect bool
	global   bool
}

// Name returns the function's name as its source has it, without parameters.
func (f Function) Name() string {
	return symname.Demangle(f.Symbol)
}

// IsAltered reports whether the function is a compiler-made clone whose arguments may differ
// from the original's.
func (f Function) IsAltered() bool {
	_, suffix := symname.SplitClone(f.Symbol)
	return strings.Contains(suffix, ".isra") || strings.Contains(suffix, ".constprop") || strings.Contains(suffix, ".specialized")
}

// SplitClone splits the symbol of a compiler-made clone or part into the original function's
// symbol and the suffix that was added. Go's compiler makes no such functions, so a Go name
// like main.cold is left whole.
func (b *Binary) SplitClone(f Function) (original, suffix string) {
	if original, suffix = symname.SplitClone(f.Symbol); suffix != "" && b.IsGo(f.Address) {
		return f.Symbol, ""
	}
	return original, suffix
}

// A functionTable is sorted by address. Among aliases, the best name comes first.
type functionTable struct {
	all    []Function
	byName func() map[string][]int32
}

// fullTable returns the file that has the full symbol table, if any has.
func (b *Binary) fullTable() *elffile.File {
	if b.HasSymbols() {
		return b.File
	}
	return cmp.Or(b.debugFiles.Symbols(), b.File)
}

// symbols visits the full symbol table, from the debug file if need be, and then the dynamic
// one. A symbol may be in both.
func (b *Binary) symbols(yield func(elffile.Symbol) bool) {
	for s := range b.fullTable().Symbols() {
		if !yield(s) {
			return
		}
	}
	b.DynamicSymbols()(yield)
}

// IsStripped reports whether only the functions that the file exports have names.
func (b *Binary) IsStripped() bool {
	return !b.HasSymtab() && b.debugFiles.Symbols() == nil && b.goTable() == nil
}

// A Variable is a symbol of any kind.
type Variable struct {
	// For a ThreadLocal variable, Address is the offset from the start of the thread's block.
	Address, Size uint64
	ThreadLocal   bool
}

// Variables returns the symbols that have a name, mangled or not. There may be several, since
// static variables can share a name.
func (b *Binary) Variables(name string) (found []Variable) {
	defer guard.Recover(nil)()
	for s := range b.symbols {
		kind := elf.ST_TYPE(s.Info)
		v := Variable{s.Address, s.Size, kind == elf.STT_TLS}
		if kind != elf.STT_FILE && (s.Name == name || symname.DemanglesTo(s.Name, name)) && !slices.Contains(found, v) {
			found = append(found, v)
		}
	}
	return found
}

// Variable returns the address and size of a symbol that is not thread-local.
func (b *Binary) Variable(name string) (address, size uint64, found bool) {
	for _, v := range b.Variables(name) {
		if !v.ThreadLocal {
			return v.Address, v.Size, true
		}
	}
	return 0, 0, false
}

func (b *Binary) readFunctions() *functionTable {
	all := b.listFunctions()
	slices.SortFunc(all, compareFunctions)
	all = slices.CompactFunc(all, func(f, g Function) bool { return f.Address == g.Address && f.Symbol == g.Symbol })
	return &functionTable{all: all, byName: sync.OnceValue(func() map[string][]int32 {
		index := make(map[string][]int32, len(all))
		for i, f := range all {
			index[f.Symbol] = append(index[f.Symbol], int32(i))
		}
		return index
	})}
}

func compareFunctions(f, g Function) int {
	if f.Address != g.Address {
		return cmp.Compare(f.Address, g.Address)
	}
	if f.global == g.global && f.Symbol == g.Symbol { // Most pairs are one symbol from both tables.
		return 0
	}
	return cmp.Or(aliasRank(f)-aliasRank(g), strings.Compare(f.Symbol, g.Symbol))
}

// aliasRank orders the names of one function, lowest first: global before local, then by
// fewest leading underscores, then by length. So malloc comes before __libc_malloc and
// __GI___libc_malloc.
func aliasRank(f Function) int {
	rank := len(f.Symbol) + (len(f.Symbol)-len(strings.TrimLeft(f.Symbol, "_")))<<16
	if !f.global {
		rank += 1 << 30
	}
	return rank
}

func (b *Binary) listFunctions() (all []Function) {
	defer guard.Recover(nil)()
	// Go's own table survives stripping and spells names as the source does, so it takes
	// precedence over the symbols.
	goCode := b.goTable()
	all = make([]Function, 0, b.fullTable().SymbolCount())
	for f := range goCode.Functions {
		all = append(all, Function{Symbol: f.Name(), Address: f.Start, Size: f.End - f.Start, global: true})
	}
	for s := range b.symbols {
		kind := elf.ST_TYPE(s.Info)
		// Assembly code often gives its functions no type.
		isCode := kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC || kind == elf.STT_NOTYPE && s.Size > 0
		if isCode && b.IsCode(s.Address) && !goCode.Has(s.Address) {
			all = append(all, Function{s.Name, s.Address, s.Size, kind == elf.STT_GNU_IFUNC, elf.ST_BIND(s.Info) != elf.STB_LOCAL})
		}
	}
	return all
}

// Functions returns every function, sorted by address. The caller must not change the slice.
func (b *Binary) Functions() []Function {
	return b.functions().all
}

// Linked returns the functions that have exactly this linker symbol.
func (b *Binary) Linked(symbol string) (found []Function) {
	table := b.functions()
	for _, i := range table.byName()[symbol] {
		found = append(found, table.all[i])
	}
	return found
}

// Around returns the function that contains an address, under its best name. It finds nothing
// for code whose symbol was stripped.
func (b *Binary) Around(address uint64) (Function, bool) {
	const maxNested = 8 // how many labels inside an assembly function to look past
	all := b.Functions()
	var best Function
	found, starts := false, 0
	for i := sort.Search(len(all), func(i int) bool { return all[i].Address > address }) - 1; i >= 0; i-- {
		if i+1 < len(all) && all[i].Address != all[i+1].Address {
			if starts++; found || starts > maxNested {
				break
			}
		}
		if address-all[i].Address < max(all[i].Size, 1) {
			best, found = all[i], true
		}
	}
	return best, found
}

// Matching returns the functions that a pattern names, sorted by address. The result includes
// aliases, and compiler-made clones and parts such as f.cold. A suffix such as @GLIBC_2.34
// selects a symbol version.
func (b *Binary) Matching(pattern string) (found []Function) {
	if name, version, versioned := strings.Cut(pattern, "@"); versioned {
		return b.ofVersion(b.Matching(name), strings.TrimPrefix(version, "@"))
	}
	name := symname.NewPattern(pattern)
	for _, f := range b.Functions() {
		if name.MatchesSplit(f.Symbol, func() (string, string) { return b.SplitClone(f) }) {
			found = append(found, f)
		}
	}
	return found
}

func (b *Binary) ofVersion(functions []Function, version string) []Function {
	symbols, _ := guard.Call(b.Headers.DynamicSymbols)
	return slices.DeleteFunc(functions, func(f Function) bool {
		return !slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
			return s.Value == f.Address && s.Name == f.Symbol && wildcard.Matches(version, s.Version)
		})
	})
}

// A Range is the part of a file from Start up to End.
type Range struct{ Start, End uint64 }

// Ranges returns the file offsets of the code of the functions that a pattern names, sorted
// and merged. An IFUNC stands for the implementations that it may select.
func (b *Binary) Ranges(pattern string) (merged []Range) {
	var ranges []Range
	for _, named := range b.Matching(pattern) {
		for _, f := range b.Choices(named) {
			if start, found := b.Offset(f.Address); found {
				ranges = append(ranges, Range{start, start + max(f.Size, 1)})
			}
		}
	}
	slices.SortFunc(ranges, func(r, s Range) int { return cmp.Compare(r.Start, s.Start) })
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && r.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Decode returns a function's instructions, and reports whether that is all of them.
func (b *Binary) Decode(f Function) (instructions []instruction.Instruction, whole bool) {
	return b.DecodeRange(f.Address, f.Size)
}
