package elffile

import (
	"debug/elf"
	"errors"
	"slices"
	"strings"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/scan"
)

// A Storage says how a process finds a variable of the file, as the fields of target.Variable do.
type Storage struct {
	Kind         target.Storage
	Slot, Offset int64
}

// StorageOf returns the storage of a symbol, given its value.
//
// Only the dynamic linker knows where a library's thread-local variables are, and whether the
// program has its own copy of an exported one. It tells the library's code through the GOT, so a
// probe reads the same words.
func (e *File) StorageOf(value uint64, threadLocal bool) (_ Storage, err error) {
	defer guard.Recover(&err)()
	switch {
	case threadLocal && !e.IsLibrary():
		return Storage{Kind: target.InThreadBlock, Offset: e.threadBlockOffset() + int64(value)}, nil
	case threadLocal:
		return e.librarysThreadLocal(value)
	case e.IsLibrary():
		for _, r := range e.ownRelocations() {
			if r.is(elf.R_X86_64_GLOB_DAT, elf.R_AARCH64_GLOB_DAT) && r.isNamed && r.value == value {
				return Storage{Kind: target.Preemptible, Slot: r.slot}, nil
			}
		}
	}
	return Storage{Kind: target.Static, Offset: int64(value)}, nil
}

// threadBlockOffset returns where a program's thread-local variables start, from the thread
// pointer. On arm64 they follow two words that the C library keeps there.
func (e *File) threadBlockOffset() int64 {
	const controlBlock = 16
	for _, p := range e.Headers.Progs {
		if p.Type == elf.PT_TLS && e.Headers.Machine == elf.EM_AARCH64 {
			return int64(controlBlock + (p.Vaddr-controlBlock)&(max(p.Align, 1)-1))
		}
	}
	return -int64(e.ThreadBlock())
}

// librarysThreadLocal takes the relocation for the variable itself if there is one. Any other will
// do too, since all of a library's variables are in one block. One without a name is the safer of
// those, because another file cannot take over its symbol.
func (e *File) librarysThreadLocal(value uint64) (Storage, error) {
	best, bestRank := Storage{}, 0
	for _, r := range e.ownRelocations() {
		s, rank := Storage{Slot: r.slot, Offset: int64(value - r.value)}, 1
		switch {
		case r.is(elf.R_X86_64_TPOFF64, elf.R_AARCH64_TLS_TPREL64):
			s.Kind = target.InStaticBlock
		case r.is(elf.R_X86_64_DTPMOD64, elf.R_AARCH64_TLS_DTPMOD64):
			s.Kind, s.Offset = target.InModuleBlock, int64(value)
		case r.is(elf.R_X86_64_TLSDESC, elf.R_AARCH64_TLSDESC):
			s.Kind = target.ByDescriptor
		default:
			continue
		}
		if r.isNamed && r.value == value {
			rank = 3
		} else if !r.isNamed {
			rank = 2
		}
		if rank > bestRank {
			best, bestRank = s, rank
		}
	}
	if bestRank == 0 {
		return best, errors.New("the library's code never uses its thread-local variables, so nothing says where they are")
	}
	return best, nil
}

// UsesMusl reports whether the file is linked to musl, whose threads keep their blocks in another
// way than glibc's.
func (e *File) UsesMusl() bool {
	linkage := e.Linkage()
	return slices.ContainsFunc(append(linkage.Needed, linkage.Interpreter), func(name string) bool { return strings.Contains(name, "musl") || name == "libc.so" })
}

// A relocation is one that refers to something in the file itself.
type relocation struct {
	kind uint32
	slot int64
	// value is the symbol's value, if it has one, plus the addend.
	value   uint64
	isNamed bool
}

func (r relocation) is(amd64 elf.R_X86_64, arm64 elf.R_AARCH64) bool {
	return r.kind == uint32(amd64) || r.kind == uint32(arm64)
}

func (e *File) ownRelocations() (all []relocation) {
	const sectionField, valueField = 6, 8
	symbols := e.dynamicTable(elf.DT_SYMTAB, elf.DT_NULL)
	for _, table := range [][]byte{e.dynamicTable(elf.DT_RELA, elf.DT_RELASZ), e.dynamicTable(elf.DT_JMPREL, elf.DT_PLTRELSZ)} {
		for c := (scan.Cursor{Rest: table}); len(c.Rest) > 0; {
			slot, info, addend := c.Fixed(8), c.Fixed(8), c.Fixed(8)
			symbol := uint64(elf.R_SYM64(info)) * symbolSize
			if symbol == 0 || elf.SectionIndex(scan.At(symbols, symbol+sectionField).Fixed(2)) != elf.SHN_UNDEF {
				all = append(all, relocation{elf.R_TYPE64(info), int64(slot), scan.At(symbols, symbol+valueField).Fixed(8) + addend, symbol != 0})
			}
		}
	}
	return all
}
