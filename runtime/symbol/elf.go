package symbol

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An ELF is a 64-bit, little-endian file, mapped so that only what is used of
// hundreds of megabytes is read.
type ELF struct {
	Path string
	file *elf.File
	data []byte
}

// OpenELF maps a file.
func OpenELF(path string) (*ELF, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errNotELF
	}
	// Relocation writes to this private copy.
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	e := &ELF{Path: path, data: data}
	if e.file, err = elf.NewFile(bytes.NewReader(data)); err != nil || e.file.Class != elf.ELFCLASS64 || e.file.Data != elf.ELFDATA2LSB {
		return nil, errors.Join(errNotELF, e.Close())
	}
	return e, nil
}

var errNotELF = errors.New("it is not a whole 64-bit ELF file")

// Close unmaps the file. Nothing that was made from it may be used afterwards.
func (e *ELF) Close() error {
	return unix.Munmap(e.data)
}

// HasDWARF reports whether the file has debugging information.
func (e *ELF) HasDWARF() bool {
	section := e.file.Section(".debug_info")
	return section != nil && section.Type != elf.SHT_NOBITS
}

// BuildID returns the linker's hash of the file, or nil.
func (e *ELF) BuildID() []byte {
	for _, section := range e.file.Sections {
		if section.Type != elf.SHT_NOTE {
			continue
		}
		notes, _ := e.contents(section)
		if id := BuildID(notes); id != nil {
			return id
		}
	}
	return nil
}

// BuildID returns the build ID among ELF notes, or nil.
func BuildID(notes []byte) []byte {
	const buildIDNote = 3
	for c := (cursor{data: notes}); len(c.data) > 0; {
		nameSize, size, kind := c.fixed(4), c.fixed(4), c.fixed(4)
		name, content := c.take((nameSize+3)&^3), c.take((size+3)&^3)
		if !c.overrun && kind == buildIDNote && string(name) == "GNU\x00" {
			return bytes.Clone(content[:size])
		}
	}
	return nil
}

// contents returns a section's bytes, and none for a nil section.
func (e *ELF) contents(section *elf.Section) ([]byte, error) {
	switch size := uint64(len(e.data)); {
	case section == nil || section.Type == elf.SHT_NOBITS:
		return nil, nil
	case section.Offset > size || section.FileSize > size-section.Offset:
		return nil, fmt.Errorf("section %s is cut short", section.Name)
	case section.Flags&elf.SHF_COMPRESSED != 0:
		return section.Data()
	}
	return e.data[section.Offset:][:section.FileSize], nil
}

// A Layout returns where a symbol is in memory, if exactly one has the name.
type Layout func(name string) (address uint64, found bool)

// A placement says where a file's code is in memory.
type placement struct {
	// bias is to add to the addresses of a linked file.
	bias uint64
	// symbols have the final addresses of a relocatable file, such as a module.
	symbols []elf.Symbol
}

// unloaded is where sections that are not in memory are put, away from all code.
const unloaded = 1 << 48

// place finds each section's address by one of its functions.
func (e *ELF) place(layout Layout) (placement, error) {
	symbols, err := e.file.Symbols()
	if err != nil {
		return placement{}, err
	}
	definitions := map[string]int{}
	for _, s := range symbols {
		definitions[s.Name]++
	}
	bases := map[elf.SectionIndex]uint64{}
	for _, s := range symbols {
		if _, known := bases[s.Section]; known || elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Section == elf.SHN_UNDEF || definitions[s.Name] > 1 {
			continue
		}
		address, found := layout(s.Name)
		switch {
		case found && e.file.Type != elf.ET_REL:
			return placement{bias: address - s.Value}, nil
		case found:
			bases[s.Section] = address - s.Value
		}
	}
	if e.file.Type != elf.ET_REL {
		return placement{}, errors.New("none of its functions is in memory")
	}
	for i, s := range symbols {
		if base, known := bases[s.Section]; known {
			symbols[i].Value += base
		} else if int(s.Section) < len(e.file.Sections) && e.file.Sections[s.Section].Flags&elf.SHF_ALLOC != 0 {
			symbols[i].Value += unloaded
		}
	}
	return placement{symbols: symbols}, nil
}

// relocated returns a section of DWARF with its references filled in. Go's own
// reader would put every section of a module at address 0.
func (e *ELF) relocated(name string, at placement) ([]byte, error) {
	data, err := e.contents(e.file.Section(name))
	if err != nil || e.file.Type != elf.ET_REL {
		return data, err
	}
	table, err := e.contents(e.file.Section(".rela" + name))
	for c := (cursor{data: table}); len(c.data) > 0; {
		offset, info, addend := c.fixed(8), c.fixed(8), c.fixed(8)
		index, width := int(elf.R_SYM64(info)), e.relocationWidth(elf.R_TYPE64(info))
		if width == 0 || index == 0 {
			continue
		}
		if index > len(at.symbols) || offset > uint64(len(data)) || width > len(data[offset:]) {
			return nil, fmt.Errorf("a relocation of %s is out of range", name)
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], at.symbols[index-1].Value+addend) // Symbols leaves out number 0
		copy(data[offset:], word[:width])
	}
	return data, err
}

// relocationWidth is 0 for the kinds that do not hold an address or an offset.
func (e *ELF) relocationWidth(kind uint32) int {
	is := func(amd64 elf.R_X86_64, arm64 elf.R_AARCH64) bool {
		return e.file.Machine == elf.EM_X86_64 && kind == uint32(amd64) || e.file.Machine == elf.EM_AARCH64 && kind == uint32(arm64)
	}
	switch {
	case is(elf.R_X86_64_64, elf.R_AARCH64_ABS64):
		return 8
	case is(elf.R_X86_64_32, elf.R_AARCH64_ABS32):
		return 4
	}
	return 0
}
