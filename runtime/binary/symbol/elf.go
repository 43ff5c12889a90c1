package symbol

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/scan"
)

// An ELF is a 64-bit, little-endian file, mapped so that only what is used of
// hundreds of megabytes is read.
type ELF struct {
	Path   string
	file   *elf.File
	data   []byte
	mapped bool
}

// OpenELF maps a file.
func OpenELF(path string) (*ELF, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	return mapELF(file, path)
}

// mapELF leaves the file to its caller, who may close it at once.
func mapELF(file *os.File, path string) (*ELF, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errNotELF
	}
	// Relocation writes to this private copy.
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	e, err := parseELF(data, path)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(data))
	}
	e.mapped = true
	return e, nil
}

func parseELF(data []byte, path string) (e *ELF, err error) {
	defer guard(&err)()
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		file, err = withoutSections(data)
	}
	if err != nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return nil, errNotELF
	}
	return &ELF{Path: path, file: file, data: data}, nil
}

// withoutSections reads a program whose table of sections is damaged, as the
// kernel does, if all that it loads is there.
func withoutSections(data []byte) (*elf.File, error) {
	const tableOffset, tableCount, headerSize, maxHead = 40, 60, 64, 64 << 10
	if len(data) < headerSize {
		return nil, errNotELF
	}
	head := bytes.Clone(data[:min(len(data), maxHead)])
	clear(head[tableOffset:][:8])
	clear(head[tableCount:headerSize])
	file, err := elf.NewFile(bytes.NewReader(head))
	if err != nil || len(file.Progs) == 0 || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Off+p.Filesz > uint64(len(data)) }) {
		return nil, errNotELF
	}
	return file, nil
}

var errNotELF = errors.New("it is not a whole 64-bit ELF file")

// Close unmaps the file. Nothing that was made from it may be used afterwards.
func (e *ELF) Close() error {
	if !e.mapped {
		return nil
	}
	return unix.Munmap(e.data)
}

// HasDWARF reports whether the file has debugging information.
func (e *ELF) HasDWARF() bool {
	section := e.section(".debug_info")
	return section != nil && section.Type != elf.SHT_NOBITS
}

// section also knows the names that compressed DWARF once had.
func (e *ELF) section(name string) *elf.Section {
	if section := e.file.Section(name); section != nil || !strings.HasPrefix(name, ".debug_") {
		return section
	}
	return e.file.Section(".z" + name[1:])
}

// bytesAt returns as much of a part of the file as there is.
func (e *ELF) bytesAt(offset, size uint64) []byte {
	rest := e.data[min(offset, uint64(len(e.data))):]
	return rest[:min(size, uint64(len(rest)))]
}

// BuildID returns the linker's hash of the file, or nil.
func (e *ELF) BuildID() []byte {
	defer guard(nil)()
	for _, section := range e.file.Sections {
		if section.Type != elf.SHT_NOTE {
			continue
		}
		notes, _ := e.contents(section)
		if id := BuildID(notes); id != nil {
			return id
		}
	}
	for _, segment := range e.file.Progs {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		if id := BuildID(e.bytesAt(segment.Off, segment.Filesz)); id != nil {
			return id
		}
	}
	return nil
}

// BuildID returns the build ID among ELF notes, or nil.
func BuildID(notes []byte) []byte {
	const buildIDNote = 3
	for c := (scan.Cursor{Rest: notes}); len(c.Rest) > 0; {
		nameSize, size, kind := c.Fixed(4), c.Fixed(4), c.Fixed(4)
		name, content := c.Take((nameSize+3)&^3), c.Take((size+3)&^3)
		if !c.Overrun && kind == buildIDNote && string(name) == "GNU\x00" {
			return bytes.Clone(content[:size])
		}
	}
	return nil
}

// maxSectionSize is what the 32-bit offsets of DWARF can reach.
const maxSectionSize = 1 << 32

// contents returns a section's bytes, and none for a nil section.
func (e *ELF) contents(section *elf.Section) ([]byte, error) {
	switch size := uint64(len(e.data)); {
	case section == nil || section.Type == elf.SHT_NOBITS:
		return nil, nil
	case section.Offset > size || section.FileSize > size-section.Offset:
		return nil, fmt.Errorf("section %s is cut short", section.Name)
	case section.Size > maxSectionSize:
		return nil, fmt.Errorf("section %s is too large", section.Name)
	case section.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(section.Name, ".zdebug_"):
		return section.Data()
	}
	return e.data[section.Offset:][:section.FileSize], nil
}

// A Layout returns where a symbol is in memory, if exactly one has the name. With
// none, addresses are as the file has them.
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
	if layout == nil {
		return placement{}, nil
	}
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
	section := e.section(name)
	data, err := e.contents(section)
	if err != nil || section == nil || e.file.Type != elf.ET_REL {
		return data, err
	}
	table, err := e.contents(e.file.Section(".rela" + section.Name))
	for c := (scan.Cursor{Rest: table}); len(c.Rest) > 0; {
		offset, info, addend := c.Fixed(8), c.Fixed(8), c.Fixed(8)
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
