package elffile

import (
	"debug/elf"
	"encoding/binary"
	"iter"
	"strings"

	"gtr/runtime/internal/scan"
)

// A Symbol is one that the file defines.
type Symbol struct {
	Name          string // without a version
	Address, Size uint64
	Info          byte // its type and binding, for elf.ST_TYPE and elf.ST_BIND
}

func (e *File) symbolsOf(kind elf.SectionType) (table, names []byte) {
	section := e.Headers.SectionByType(kind)
	if section == nil || int(section.Link) >= len(e.Headers.Sections) {
		return nil, nil
	}
	table, _ = e.Contents(section)
	names, _ = e.Contents(e.Headers.Sections[section.Link])
	return table, names
}

// HasSymbols reports whether the file has a .symtab that can be read.
func (e *File) HasSymbols() bool {
	table, _ := e.symbolsOf(elf.SHT_SYMTAB)
	return table != nil
}

// SymbolCount returns how many entries .symtab and the dynamic symbol table have together.
func (e *File) SymbolCount() int {
	full, _ := e.symbolsOf(elf.SHT_SYMTAB)
	dynamic, _ := e.dynamicSymbols()
	return (len(full) + len(dynamic)) / symbolSize
}

// Symbols visits the defined symbols of .symtab.
func (e *File) Symbols() iter.Seq[Symbol] { return definedSymbols(e.symbolsOf(elf.SHT_SYMTAB)) }

// DynamicSymbols visits the defined symbols of the dynamic symbol table.
func (e *File) DynamicSymbols() iter.Seq[Symbol] { return definedSymbols(e.dynamicSymbols()) }

// definedSymbols copies the string table once and lets all names share it. debug/elf would
// allocate each name by itself.
func definedSymbols(table, names []byte) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		pool := string(names)
		for le, rest := binary.LittleEndian, table; len(rest) >= symbolSize; rest = rest[symbolSize:] {
			nameAt, section := uint64(le.Uint32(rest)), le.Uint16(rest[6:])
			s := Symbol{Address: le.Uint64(rest[8:]), Size: le.Uint64(rest[16:]), Info: rest[4]}
			if elf.SectionIndex(section) == elf.SHN_UNDEF || nameAt >= uint64(len(pool)) {
				continue
			}
			s.Name, _, _ = strings.Cut(pool[nameAt:min(nameAt+scan.MaxString, uint64(len(pool)))], "\x00")
			if s.Name, _, _ = strings.Cut(s.Name, "@"); s.Name != "" && !yield(s) {
				return
			}
		}
	}
}

const symbolSize = 24

// dynamicSymbols returns the dynamic symbol table and its strings. Only the section header
// gives the number of symbols, so in a file without one the number is worked out from a hash
// table.
func (e *File) dynamicSymbols() (table, names []byte) {
	if table, names = e.symbolsOf(elf.SHT_DYNSYM); table != nil {
		return table, names
	}
	count := scan.At(e.dynamicTable(elf.DT_HASH, elf.DT_NULL), 4).Fixed(4)
	if c := (scan.Cursor{Rest: e.dynamicTable(elf.DT_GNU_HASH, elf.DT_NULL)}); count == 0 {
		bucketCount, first, filterWords, _ := c.Fixed(4), c.Fixed(4), c.Fixed(4), c.Fixed(4)
		c.Take(8 * filterWords)
		for buckets := (scan.Cursor{Rest: c.Take(4 * bucketCount)}); len(buckets.Rest) > 0; {
			count = max(count, buckets.Fixed(4))
		}
		// The highest bucket starts the last chain, which ends at the first hash that has its
		// lowest bit set.
		c.Take(4 * (count - first))
		for ended := false; !ended && !c.Overrun; count++ {
			ended = c.Fixed(4)&1 != 0
		}
	}
	table = e.dynamicTable(elf.DT_SYMTAB, elf.DT_NULL)
	return table[:min(count*symbolSize, uint64(len(table)))], e.DynamicStrings()
}
