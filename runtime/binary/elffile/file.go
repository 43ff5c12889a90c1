// Package elffile reads the parts of an ELF file that tracing needs: segments, sections,
// symbols, dynamic linking data and relocations.
//
// It maps the file, and uses debug/elf for the headers. Unlike debug/elf, it also reads files
// whose section headers are lost, and it hands out sections without copying them. Loaded,
// BytesAt, Contents, Relocated, DynamicStrings and the symbol iterators use the mapping
// directly, which faults if the file is truncated, so their callers need package guard.
//
// It may import instruction, the compiler's target package, and the internal helpers.
package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/target"
	"gtr/runtime/binary/internal/guard"
)

// A File is a 64-bit, little-endian ELF file. It is mapped into memory, so that only the parts
// that are used of a very large file are ever read. It is safe for concurrent use.
type File struct {
	Path    string
	Headers *elf.File
	// Arch is nil if the code is for a processor that gtr does not know.
	Arch *target.Arch

	data     []byte
	mapped   bool
	fromLibc func() map[string]bool
	slots    func() map[uint64]Slot
}

// Open maps the file at a path.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	return Map(file, path)
}

// Map maps an open file, which the caller may close at once.
func Map(file *os.File, path string) (*File, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, errNotELF
	}
	// The mapping is private and writable because Relocated patches it in place.
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	e, err := Parse(data, path)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(data))
	}
	e.mapped = true
	return e, nil
}

// Parse reads an image that is already in memory. The path only names it.
func Parse(data []byte, path string) (e *File, err error) {
	defer guard.Recover(&err)()
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		file, err = withoutSections(data)
	}
	if err != nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return nil, errNotELF
	}
	e = &File{Path: path, Headers: file, data: data}
	e.Arch = target.ArchNamed(map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[file.Machine])
	e.fromLibc, e.slots = guard.Once(e.readLibcImports), guard.Once(e.readSlots)
	return e, nil
}

// withoutSections reads a file whose section headers are damaged or cut off. The kernel runs
// such a program as long as all its segments are there, so gtr accepts it too.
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
func (e *File) Close() error {
	if !e.mapped {
		return nil
	}
	return unix.Munmap(e.data)
}

// HasDWARF reports whether the file has debugging information.
func (e *File) HasDWARF() bool {
	section := e.SectionNamed(".debug_info")
	return section != nil && section.Type != elf.SHT_NOBITS
}

// HasSymtab reports whether the file has a full symbol table, which stripping removes.
func (e *File) HasSymtab() bool { return e.SectionNamed(".symtab") != nil }

// Checksum returns the CRC-32 of the whole file, as .gnu_debuglink records it.
func (e *File) Checksum() uint32 { return crc32.ChecksumIEEE(e.data) }

// SectionNamed returns the header of a section, or nil. For a DWARF section it also tries the
// .zdebug_ name that older tools gave to compressed ones.
func (e *File) SectionNamed(name string) *elf.Section {
	if section := e.Headers.Section(name); section != nil || !strings.HasPrefix(name, ".debug_") {
		return section
	}
	return e.Headers.Section(".z" + name[1:])
}

// BytesAt returns the mapped bytes at an offset, cut short if the file ends first.
func (e *File) BytesAt(offset, size uint64) []byte {
	rest := e.data[min(offset, uint64(len(e.data))):]
	return rest[:min(size, uint64(len(rest)))]
}

// maxSectionSize is what the 32-bit offsets of DWARF can reach.
const maxSectionSize = 1 << 32

// Contents returns a section's bytes, decompressed if need be. A nil section has none.
func (e *File) Contents(section *elf.Section) ([]byte, error) {
	switch size := uint64(len(e.data)); {
	case section == nil || section.Type == elf.SHT_NOBITS:
		return nil, nil
	case section.Offset > size || section.FileSize > size-section.Offset:
		return nil, fmt.Errorf("section %s is cut short", section.Name)
	case section.Size > maxSectionSize:
		return nil, fmt.Errorf("section %s is too large", section.Name)
	case section.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(section.Name, ".zdebug_"):
		return e.decompress(section)
	}
	return e.data[section.Offset:][:section.FileSize], nil
}

// SharedLink returns the name and build ID of the file that holds the DWARF which dwz moved
// out of this one. linked is false if there is no such file.
func (e *File) SharedLink() (name string, id []byte, linked bool) {
	link, _ := e.Contents(e.SectionNamed(".gnu_debugaltlink"))
	text, id, linked := bytes.Cut(link, []byte{0})
	return string(text), id, linked
}
