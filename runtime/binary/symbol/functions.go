package symbol

import (
	"cmp"
	"debug/elf"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"gtr/runtime/internal/scan"
	"gtr/runtime/internal/wildcard"
)

// A Function is a symbol of a user program's code.
type Function struct {
	Symbol        string // as the linker has it, without a version
	Address, Size uint64
	// Indirect says that the code only chooses the function, at start-up: an IFUNC.
	Indirect bool
	global   bool
}

// Name returns the function's name as its source has it, without parameters.
func (f Function) Name() string {
	return Demangle(f.Symbol)
}

// IsAltered reports whether it is a clone that may not take its original's arguments.
func (f Function) IsAltered() bool {
	_, suffix := splitClone(f.Symbol)
	return strings.Contains(suffix, ".isra") || strings.Contains(suffix, ".constprop") || strings.Contains(suffix, ".specialized")
}

// SplitClone returns the symbol of the function of which f is a clone or a part, and what
// the compiler added to it. Go makes neither: its main.cold is a function like any other.
func (b *Binary) SplitClone(f Function) (original, suffix string) {
	if original, suffix = splitClone(f.Symbol); suffix != "" && b.IsGo(f.Address) {
		return f.Symbol, ""
	}
	return original, suffix
}

// A functionTable is by address; aliases have the best name first.
type functionTable struct {
	all    []Function
	byName func() map[string][]int32
}

// An elfSymbol is a defined symbol.
type elfSymbol struct {
	name          string
	address, size uint64
	info          byte
}

func (e *ELF) symbolsOf(kind elf.SectionType) (table, names []byte) {
	section := e.file.SectionByType(kind)
	if section == nil || int(section.Link) >= len(e.file.Sections) {
		return nil, nil
	}
	table, _ = e.contents(section)
	names, _ = e.contents(e.file.Sections[section.Link])
	return table, names
}

// symbols visits those of all the file's tables, which may repeat each other.
func (b *Binary) symbols() iter.Seq[elfSymbol] {
	return func(yield func(elfSymbol) bool) {
		visit := func(table, names []byte) bool {
			pool := string(names)
			for c := (scan.Cursor{Rest: table}); len(c.Rest) >= symbolSize; {
				nameAt, info, _, section := c.Fixed(4), c.Fixed(1), c.Fixed(1), c.Fixed(2)
				s := elfSymbol{address: c.Fixed(8), size: c.Fixed(8), info: byte(info)}
				if elf.SectionIndex(section) == elf.SHN_UNDEF || nameAt >= uint64(len(pool)) {
					continue
				}
				s.name, _, _ = strings.Cut(pool[nameAt:min(nameAt+maxName, uint64(len(pool)))], "\x00")
				if s.name, _, _ = strings.Cut(s.name, "@"); s.name != "" && !yield(s) {
					return false
				}
			}
			return true
		}
		table, names := b.symbolsOf(elf.SHT_SYMTAB)
		if table == nil && b.separate() != nil {
			table, names = b.separate().symbolsOf(elf.SHT_SYMTAB)
		}
		_ = visit(table, names) && visit(b.dynamicSymbols())
	}
}

// IsStripped reports whether only the functions that the file exports have names.
func (b *Binary) IsStripped() bool {
	return b.section(".symtab") == nil && b.separate() == nil && b.goTable() == nil
}

// Imports reports whether the file takes a symbol from any library.
func (b *Binary) Imports(name string) bool {
	_, imported := b.fromLibc()[name]
	return imported
}

// A Variable is a symbol of any kind.
type Variable struct {
	// Address is from the start of the thread's block, for one that is ThreadLocal.
	Address, Size uint64
	ThreadLocal   bool
}

// Variables returns the symbols with a name. Static ones may share theirs.
func (b *Binary) Variables(name string) (found []Variable) {
	defer guard(nil)()
	for s := range b.symbols() {
		kind := elf.ST_TYPE(s.info)
		v := Variable{s.address, s.size, kind == elf.STT_TLS}
		if kind != elf.STT_FILE && (s.name == name || mayDemangleTo(s.name, name) && Demangle(s.name) == name) && !slices.Contains(found, v) {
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
	slices.SortFunc(all, func(f, g Function) int {
		if f.Address != g.Address {
			return cmp.Compare(f.Address, g.Address)
		}
		return cmp.Or(obscurity(f)-obscurity(g), strings.Compare(f.Symbol, g.Symbol))
	})
	all = slices.CompactFunc(all, func(f, g Function) bool { return f.Address == g.Address && f.Symbol == g.Symbol })
	return &functionTable{all: all, byName: sync.OnceValue(func() map[string][]int32 {
		index := make(map[string][]int32, len(all))
		for i, f := range all {
			index[f.Symbol] = append(index[f.Symbol], int32(i))
		}
		return index
	})}
}

// obscurity ranks aliases: malloc comes before __libc_malloc and __GI___libc_malloc.
func obscurity(f Function) int {
	rank := len(f.Symbol) + (len(f.Symbol)-len(strings.TrimLeft(f.Symbol, "_")))<<16
	if !f.global {
		rank += 1 << 30
	}
	return rank
}

func (b *Binary) listFunctions() (all []Function) {
	defer guard(nil)()
	// Go's own table is there in stripped programs too, and has the names of the source.
	goCode := b.goTable()
	if goCode != nil {
		all = goCode.functions()
	}
	for s := range b.symbols() {
		kind := elf.ST_TYPE(s.info)
		// Assembly code often gives its functions no type.
		isCode := kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC || kind == elf.STT_NOTYPE && s.size > 0
		if isCode && b.IsCode(s.address) && (goCode == nil || !goCode.has(s.address)) {
			all = append(all, Function{s.name, s.address, s.size, kind == elf.STT_GNU_IFUNC, elf.ST_BIND(s.info) != elf.STB_LOCAL})
		}
	}
	return all
}

// Functions returns all of them, by address. The caller must not change the slice.
func (b *Binary) Functions() []Function {
	return b.functions().all
}

// Linked returns the functions whose symbol is exactly a name.
func (b *Binary) Linked(symbol string) (found []Function) {
	table := b.functions()
	for _, i := range table.byName()[symbol] {
		found = append(found, table.all[i])
	}
	return found
}

// Around returns the function that an address lies in, by its best name. Code
// whose symbol was stripped is in none.
func (b *Binary) Around(address uint64) (Function, bool) {
	const maxNested = 8 // labels inside a function, in assembly code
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

// Matching returns the functions that a pattern names, by address. That takes in
// aliases, and the clones and parts that a compiler made, such as f.cold.
func (b *Binary) Matching(pattern string) (found []Function) {
	if name, version, versioned := strings.Cut(pattern, "@"); versioned {
		return b.ofVersion(b.Matching(name), strings.TrimPrefix(version, "@"))
	}
	name := NewPattern(pattern)
	for _, f := range b.Functions() {
		if name.matches(f.Symbol, func() (string, string) { return b.SplitClone(f) }) {
			found = append(found, f)
		}
	}
	return found
}

func (b *Binary) ofVersion(functions []Function, version string) []Function {
	symbols, _ := guarded(b.file.DynamicSymbols)
	return slices.DeleteFunc(functions, func(f Function) bool {
		return !slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
			return s.Value == f.Address && s.Name == f.Symbol && wildcard.Matches(version, s.Version)
		})
	})
}

// A Range is the part of a file from Start up to End.
type Range struct{ Start, End uint64 }

// Ranges returns the offsets of the code of the functions that a pattern names,
// in order and merged. An IFUNC stands for the functions that it may choose.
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
