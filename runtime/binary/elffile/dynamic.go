package elffile

import (
	"debug/elf"
	"strings"

	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/scan"
)

// dynamic returns the values of a tag in the dynamic segment. It reads the segment, not the
// section, so that it works on a file without section headers.
func (e *File) dynamic(tag elf.DynTag) (values []uint64) {
	segment, _ := e.SegmentOfType(elf.PT_DYNAMIC)
	for c := (scan.Cursor{Rest: e.BytesAt(segment.Offset, segment.Size)}); len(c.Rest) > 0; {
		switch found, value := elf.DynTag(c.Fixed(8)), c.Fixed(8); found {
		case elf.DT_NULL:
			return values
		case tag:
			values = append(values, value)
		}
	}
	return values
}

// dynamicTable returns the table whose address is the value of tag. Its size is the value of
// sizeTag. If there is no such value, the table runs to the end of its segment.
func (e *File) dynamicTable(tag, sizeTag elf.DynTag) []byte {
	addresses := e.dynamic(tag)
	if len(addresses) == 0 {
		return nil
	}
	table := e.Loaded(addresses[0])
	if sizes := e.dynamic(sizeTag); len(sizes) > 0 {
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
func (e *File) Linkage() (l Linkage) {
	defer guard.Recover(nil)()
	pool := e.DynamicStrings()
	texts := func(tag elf.DynTag) (all []string) {
		for _, offset := range e.dynamic(tag) {
			all = append(all, scan.StringAt(pool, offset))
		}
		return all
	}
	folders := func(tag elf.DynTag) []string {
		return strings.FieldsFunc(strings.Join(texts(tag), ":"), func(r rune) bool { return r == ':' })
	}
	interpreter, _ := e.SegmentOfType(elf.PT_INTERP)
	return Linkage{scan.StringAt(e.BytesAt(interpreter.Offset, interpreter.Size), 0), texts(elf.DT_NEEDED), folders(elf.DT_RPATH), folders(elf.DT_RUNPATH)}
}

// IsLibrary reports whether the file is a shared library and not a position-independent
// executable. A file that is both, as glibc is, counts as a library if it has a soname.
func (e *File) IsLibrary() bool {
	defer guard.Recover(nil)()
	_, isProgram := e.SegmentOfType(elf.PT_INTERP)
	for _, flags := range e.dynamic(elf.DT_FLAGS_1) {
		isProgram = isProgram || flags&uint64(elf.DF_1_PIE) != 0
	}
	return e.Headers.Type == elf.ET_DYN && (!isProgram || len(e.dynamic(elf.DT_SONAME)) > 0)
}

// ThreadBlock returns how far below the thread pointer the thread-local variables of an x86-64
// executable start.
func (e *File) ThreadBlock() uint64 {
	for _, p := range e.Headers.Progs {
		if p.Type == elf.PT_TLS {
			return p.Memsz + (-p.Vaddr-p.Memsz)&(max(p.Align, 1)-1)
		}
	}
	return 0
}

// IsFixed reports whether the file is always loaded at its own addresses, unlike a PIE or a
// library.
func (e *File) IsFixed() bool {
	return e.Headers.Type == elf.ET_EXEC
}

// DynamicStrings returns the mapped string table that the dynamic linker uses.
func (e *File) DynamicStrings() []byte { return e.dynamicTable(elf.DT_STRTAB, elf.DT_STRSZ) }

// A Slot is a word that the dynamic linker fills in, such as an entry of the GOT. At most one
// field is set.
type Slot struct {
	// Symbol is the symbol whose address the word gets.
	Symbol string
	// Resolver is the address of the IFUNC resolver whose result the word gets.
	Resolver uint64
	// Address is an address in this file that the word gets.
	Address uint64
}

// Slots returns every slot by its address. The caller must not change the map.
func (e *File) Slots() map[uint64]Slot { return e.slots() }

// SlotAt says what the word at an address will hold. The Slot is zero if no relocation applies
// there.
func (e *File) SlotAt(address uint64) Slot {
	return e.slots()[address]
}

// ImportsFromLibc reports whether the file imports a symbol from glibc.
func (e *File) ImportsFromLibc(name string) bool {
	return e.fromLibc()[name]
}

// readLibcImports returns every imported symbol, and whether it comes from glibc.
func (e *File) readLibcImports() map[string]bool {
	names := map[string]bool{}
	imported, _ := e.Headers.ImportedSymbols()
	for _, s := range imported {
		names[s.Name] = strings.HasPrefix(s.Version, "GLIBC_")
	}
	return names
}

func (e *File) readSlots() map[uint64]Slot {
	slots := map[uint64]Slot{}
	symbols, names := e.dynamicTable(elf.DT_SYMTAB, elf.DT_NULL), e.DynamicStrings()
	tables := [][]byte{e.dynamicTable(elf.DT_RELA, elf.DT_RELASZ), e.dynamicTable(elf.DT_JMPREL, elf.DT_PLTRELSZ)}
	if tables[1] == nil { // a static program applies these itself, and has no dynamic segment
		tables[1], _ = e.Contents(e.SectionNamed(".rela.plt"))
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
				slots[at] = Slot{Symbol: scan.StringAt(names, scan.At(symbols, symbol*symbolSize).Fixed(4))}
			}
		}
	}
	return slots
}

// Imports reports whether the file takes a symbol from any library.
func (e *File) Imports(name string) bool {
	_, imported := e.fromLibc()[name]
	return imported
}
