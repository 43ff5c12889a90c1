package symbol

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"sync"

	"gtr/compiler/target"
)

// An Opener opens a regular file as a traced process would find it.
type Opener func(path string) (*os.File, error)

// A Binary is a user program or library. Addresses are the file's own, before it
// is loaded; offsets count from the file's start. It reads each part on first
// use, trusts none, and is safe for concurrent use.
type Binary struct {
	*ELF
	// Arch is nil if the code is for a processor that gtr does not know.
	Arch *target.Arch

	open          Opener
	debugFile     func() *ELF
	separate      func() *ELF
	shared        func() *ELF
	functions     func() *functionTable
	goTable       func() *goTable
	debug         func() *Debug
	frames        func() callFrames
	hasExceptions func() bool
	fromLibc      func() map[string]bool
	slots         func() map[uint64]Slot

	mu     sync.Mutex
	others []*ELF // to close
}

// OpenBinary maps a file, which the caller may then close. Debug files are looked
// for beside path and in the usual folders, through open, which may be nil.
func OpenBinary(file *os.File, path string, open Opener) (*Binary, error) {
	image, err := mapELF(file, path)
	if err != nil {
		return nil, err
	}
	return newBinary(image, open)
}

// ParseBinary reads an image that is in memory, such as the vDSO.
func ParseBinary(data []byte, name string) (*Binary, error) {
	image, err := parseELF(data, name)
	if err != nil {
		return nil, err
	}
	return newBinary(image, nil)
}

func newBinary(image *ELF, open Opener) (*Binary, error) {
	if image.file.Type != elf.ET_EXEC && image.file.Type != elf.ET_DYN {
		return nil, errors.Join(errors.New("it is not a linked program or library"), image.Close())
	}
	b := &Binary{ELF: image, open: open}
	switch image.file.Machine {
	case elf.EM_X86_64:
		b.Arch = target.ArchNamed("amd64")
	case elf.EM_AARCH64:
		b.Arch = target.ArchNamed("arm64")
	}
	b.debugFile = lazily(b.findDebugFile)
	b.separate = lazily(b.findSeparate)
	b.shared = lazily(b.findShared)
	b.goTable = lazily(b.readGoTable)
	b.functions = sync.OnceValue(b.readFunctions)
	b.debug = lazily(b.findDebug)
	b.frames = lazily(b.readCallFrames)
	b.hasExceptions = lazily(b.findExceptions)
	b.fromLibc = lazily(b.readLibcImports)
	b.slots = lazily(b.readSlots)
	return b, nil
}

// lazily reads a part once. A part that is damaged is as good as missing.
func lazily[T any](read func() T) func() T {
	return sync.OnceValue(func() T {
		defer guard(nil)()
		return read()
	})
}

// Close unmaps the file and its debug files.
func (b *Binary) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	errs := []error{b.ELF.Close()}
	for _, other := range b.others {
		errs = append(errs, other.Close())
	}
	return errors.Join(errs...)
}

// Debug returns the DWARF, from the file or from a separate one, or nil.
func (b *Binary) Debug() *Debug {
	return b.debug()
}

func (b *Binary) findDebug() *Debug {
	file := b.withDWARF()
	if file == nil || b.Arch == nil {
		return nil
	}
	return NewDebug(file, DebugOptions{Arch: b.Arch, program: b})
}

// withDWARF returns the file itself, its debug file, or nil.
func (b *Binary) withDWARF() *ELF {
	if b.HasDWARF() {
		return b.ELF
	}
	if file := b.debugFile(); file != nil && file.HasDWARF() {
		return file
	}
	return nil
}

// A Segment is a part of the file that is loaded.
type Segment struct {
	Offset, Address, Size uint64
	IsCode, IsWritable    bool
}

func segmentOf(p *elf.Prog) Segment {
	return Segment{p.Off, p.Vaddr, p.Filesz, p.Flags&elf.PF_X != 0, p.Flags&elf.PF_W != 0}
}

// Segments returns the parts of the file that are loaded.
func (b *Binary) Segments() (segments []Segment) {
	for _, p := range b.file.Progs {
		if p.Type == elf.PT_LOAD {
			segments = append(segments, segmentOf(p))
		}
	}
	return segments
}

// Address returns the address of an offset that is loaded.
func (b *Binary) Address(offset uint64) (address uint64, found bool) {
	for _, p := range b.file.Progs {
		if p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
			return offset - p.Off + p.Vaddr, true
		}
	}
	return 0, false
}

// Offset returns the offset of an address that is loaded from the file.
func (b *Binary) Offset(address uint64) (offset uint64, found bool) {
	if p := b.segmentAt(address); p != nil {
		return address - p.Vaddr + p.Off, true
	}
	return 0, false
}

// IsCode reports whether an address is in an executable segment.
func (b *Binary) IsCode(address uint64) bool {
	p := b.segmentAt(address)
	return p != nil && p.Flags&elf.PF_X != 0
}

func (b *Binary) segmentAt(address uint64) *elf.Prog {
	for _, p := range b.file.Progs {
		if p.Type == elf.PT_LOAD && address-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

// loaded returns the mapping from an address to the end of its segment.
func (b *Binary) loaded(address uint64) []byte {
	p := b.segmentAt(address)
	if p == nil {
		return nil
	}
	return b.bytesAt(address-p.Vaddr+p.Off, p.Filesz-(address-p.Vaddr))
}

// Read returns a copy of up to size bytes at an address.
func (b *Binary) Read(address, size uint64) []byte {
	defer guard(nil)()
	data := b.loaded(address)
	return bytes.Clone(data[:min(size, uint64(len(data)))])
}

// Section returns a copy of a section, and its address. One that is not loaded,
// such as .debug_frame, may come from the separate debug file.
func (b *Binary) Section(name string) (data []byte, address uint64) {
	defer guard(nil)()
	file := b.ELF
	if file.section(name) == nil && b.separate() != nil {
		file = b.separate()
	}
	section := file.section(name)
	if data, _ = file.contents(section); len(data) == 0 {
		return nil, 0
	}
	return bytes.Clone(data), section.Addr
}

// SegmentOfType returns the first segment of a type, such as PT_GNU_EH_FRAME.
func (b *Binary) SegmentOfType(kind elf.ProgType) (Segment, bool) {
	for _, p := range b.file.Progs {
		if p.Type == kind {
			return segmentOf(p), true
		}
	}
	return Segment{}, false
}

// Entry returns the address at which a program starts.
func (b *Binary) Entry() uint64 {
	return b.file.Entry
}
