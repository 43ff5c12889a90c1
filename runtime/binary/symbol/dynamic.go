package symbol

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"gtr/runtime/internal/scan"
)

// dynamic returns the values of a tag in the dynamic segment, which serves also
// where the file has no sections.
func (b *Binary) dynamic(tag elf.DynTag) (values []uint64) {
	segment, _ := b.SegmentOfType(elf.PT_DYNAMIC)
	for c := (scan.Cursor{Rest: b.bytesAt(segment.Offset, segment.Size)}); len(c.Rest) > 0; {
		switch found, value := elf.DynTag(c.Fixed(8)), c.Fixed(8); found {
		case elf.DT_NULL:
			return values
		case tag:
			values = append(values, value)
		}
	}
	return values
}

// dynamicTable returns the bytes from the address that a tag has, up to the size
// that another has, if there is one.
func (b *Binary) dynamicTable(tag, sizeTag elf.DynTag) []byte {
	addresses := b.dynamic(tag)
	if len(addresses) == 0 {
		return nil
	}
	table := b.loaded(addresses[0])
	if sizes := b.dynamic(sizeTag); len(sizes) > 0 {
		return table[:min(sizes[0], uint64(len(table)))]
	}
	return table
}

// Linkage is what a file tells the dynamic linker.
type Linkage struct {
	Interpreter    string
	Needed         []string
	RPath, RunPath []string
}

// Linkage returns the libraries that the file needs, and where it looks for them.
func (b *Binary) Linkage() (l Linkage) {
	defer guard(nil)()
	pool := b.dynamicTable(elf.DT_STRTAB, elf.DT_STRSZ)
	texts := func(tag elf.DynTag) (all []string) {
		for _, offset := range b.dynamic(tag) {
			all = append(all, textAt(pool, offset))
		}
		return all
	}
	folders := func(tag elf.DynTag) []string {
		return strings.FieldsFunc(strings.Join(texts(tag), ":"), func(r rune) bool { return r == ':' })
	}
	interpreter, _ := b.SegmentOfType(elf.PT_INTERP)
	return Linkage{textAt(b.bytesAt(interpreter.Offset, interpreter.Size), 0), texts(elf.DT_NEEDED), folders(elf.DT_RPATH), folders(elf.DT_RUNPATH)}
}

// IsLibrary reports whether the file is for many programs to load.
func (b *Binary) IsLibrary() bool {
	defer guard(nil)()
	_, isProgram := b.SegmentOfType(elf.PT_INTERP)
	for _, flags := range b.dynamic(elf.DT_FLAGS_1) {
		isProgram = isProgram || flags&uint64(elf.DF_1_PIE) != 0
	}
	return b.file.Type == elf.ET_DYN && (!isProgram || len(b.dynamic(elf.DT_SONAME)) > 0)
}

// HasExceptions reports whether the file has code of a language that unwinds the
// stack: C++ or Rust.
func (b *Binary) HasExceptions() bool {
	return b.hasExceptions()
}

func (b *Binary) findExceptions() bool {
	imported := b.dynamicTable(elf.DT_STRTAB, elf.DT_STRSZ)
	for _, name := range []string{"__gxx_personality_v0", "_Unwind_RaiseException", "libstdc++.so", "libc++.so"} {
		if bytes.Contains(imported, []byte(name)) {
			return true
		}
	}
	return slices.ContainsFunc(b.Functions(), func(f Function) bool {
		return f.Symbol == "__gxx_personality_v0" || strings.HasSuffix(f.Symbol, "rust_eh_personality")
	})
}

// ThreadBlock returns how far below the thread pointer an x86-64 program's own
// thread-local variables start.
func (b *Binary) ThreadBlock() uint64 {
	for _, p := range b.file.Progs {
		if p.Type == elf.PT_TLS {
			return p.Memsz + (-p.Vaddr-p.Memsz)&(max(p.Align, 1)-1)
		}
	}
	return 0
}

// IsFixed reports whether the file is loaded at its own addresses: not a PIE.
func (b *Binary) IsFixed() bool {
	return b.file.Type == elf.ET_EXEC
}

// maxName bounds a name, so that many in one long run of bytes cost little.
const maxName = 16 << 10

// textAt returns a copy of the C string at an offset.
func textAt(pool []byte, offset uint64) string {
	rest := scan.At(pool, offset).Rest
	text, _, _ := bytes.Cut(rest[:min(len(rest), maxName)], []byte{0})
	return string(text)
}

const symbolSize = 24

// dynamicSymbols returns the table and its strings. With no section to say how
// many there are, the hash table does.
func (b *Binary) dynamicSymbols() (table, names []byte) {
	if table, names = b.symbolsOf(elf.SHT_DYNSYM); table != nil {
		return table, names
	}
	count := scan.At(b.dynamicTable(elf.DT_HASH, elf.DT_NULL), 4).Fixed(4)
	if c := (scan.Cursor{Rest: b.dynamicTable(elf.DT_GNU_HASH, elf.DT_NULL)}); count == 0 {
		bucketCount, first, filterWords, _ := c.Fixed(4), c.Fixed(4), c.Fixed(4), c.Fixed(4)
		c.Take(8 * filterWords)
		for buckets := (scan.Cursor{Rest: c.Take(4 * bucketCount)}); len(buckets.Rest) > 0; {
			count = max(count, buckets.Fixed(4))
		}
		// The last chain's last hash is odd.
		c.Take(4 * (count - first))
		for ended := false; !ended && !c.Overrun; count++ {
			ended = c.Fixed(4)&1 != 0
		}
	}
	table = b.dynamicTable(elf.DT_SYMTAB, elf.DT_NULL)
	return table[:min(count*symbolSize, uint64(len(table)))], b.dynamicTable(elf.DT_STRTAB, elf.DT_STRSZ)
}

// A Slot is a word that the dynamic linker fills in.
type Slot struct {
	Symbol string // whose address it gets; else
	// Resolver is the IFUNC whose choice it gets, or 0; else
	Resolver uint64
	// Address is an address in the file that it gets.
	Address uint64
}

// SlotAt returns what a word will hold, if a relocation says.
func (b *Binary) SlotAt(address uint64) Slot {
	return b.slots()[address]
}

// TakesFromLibc reports whether the file imports a symbol from glibc.
func (b *Binary) TakesFromLibc(name string) bool {
	return b.fromLibc()[name]
}

func (b *Binary) readLibcImports() map[string]bool {
	names := map[string]bool{}
	imported, _ := b.file.ImportedSymbols()
	for _, s := range imported {
		names[s.Name] = strings.HasPrefix(s.Version, "GLIBC_")
	}
	return names
}

func (b *Binary) readSlots() map[uint64]Slot {
	slots := map[uint64]Slot{}
	symbols, names := b.dynamicTable(elf.DT_SYMTAB, elf.DT_NULL), b.dynamicTable(elf.DT_STRTAB, elf.DT_STRSZ)
	tables := [][]byte{b.dynamicTable(elf.DT_RELA, elf.DT_RELASZ), b.dynamicTable(elf.DT_JMPREL, elf.DT_PLTRELSZ)}
	if tables[1] == nil { // a static program relocates itself
		tables[1], _ = b.contents(b.section(".rela.plt"))
	}
	for _, table := range tables {
		for c := (scan.Cursor{Rest: table}); len(c.Rest) > 0; {
			at, info, addend := c.Fixed(8), c.Fixed(8), c.Fixed(8)
			switch kind, symbol := elf.R_TYPE64(info), uint64(elf.R_SYM64(info)); {
			case kind == uint32(elf.R_X86_64_IRELATIVE) || kind == uint32(elf.R_AARCH64_IRELATIVE):
				slots[at] = Slot{Resolver: addend}
			case kind == uint32(elf.R_X86_64_RELATIVE) || kind == uint32(elf.R_AARCH64_RELATIVE):
				slots[at] = Slot{Address: addend}
			case symbol != 0:
				slots[at] = Slot{Symbol: textAt(names, scan.At(symbols, symbol*symbolSize).Fixed(4))}
			}
		}
	}
	return slots
}
