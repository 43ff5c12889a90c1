package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"gtr/runtime/internal/scan"
)

// A Layout returns the address in memory of the symbol with a name. It must fail unless
// exactly one symbol has that name.
type Layout func(name string) (address uint64, found bool)

// A Placement says where a file's code is in memory. The zero Placement keeps the file's own
// addresses.
type Placement struct {
	// Bias is added to the addresses of a linked file.
	Bias uint64
	// symbols has the final addresses of the symbols of a relocatable file, such as a kernel
	// module.
	symbols []elf.Symbol
}

// Unloaded is the address given to the sections of a module whose place in memory is not
// known. It is far from all real code.
const Unloaded = 1 << 48

// Place works out where the file is in memory. A linked file moves as a whole, so one function
// is enough to locate it. The sections of a relocatable file are placed independently, so each
// is located by one of its own functions. A nil layout gives the zero Placement.
func (e *File) Place(layout Layout) (Placement, error) {
	if layout == nil {
		return Placement{}, nil
	}
	symbols, err := e.Headers.Symbols()
	if err != nil {
		return Placement{}, err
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
		case found && e.Headers.Type != elf.ET_REL:
			return Placement{Bias: address - s.Value}, nil
		case found:
			bases[s.Section] = address - s.Value
		}
	}
	if e.Headers.Type != elf.ET_REL {
		return Placement{}, errors.New("none of its functions is in memory")
	}
	for i, s := range symbols {
		if base, known := bases[s.Section]; known {
			symbols[i].Value += base
		} else if int(s.Section) < len(e.Headers.Sections) && e.Headers.Sections[s.Section].Flags&elf.SHF_ALLOC != 0 {
			symbols[i].Value += Unloaded
		}
	}
	return Placement{symbols: symbols}, nil
}

// Relocated returns a DWARF section with its relocations applied. debug/elf can do that too,
// but it puts every section of a module at address 0, where their functions would overlap.
func (e *File) Relocated(name string, at Placement) ([]byte, error) {
	section := e.SectionNamed(name)
	data, err := e.Contents(section)
	if err != nil || section == nil || e.Headers.Type != elf.ET_REL {
		return data, err
	}
	table, err := e.Contents(e.Headers.Section(".rela" + section.Name))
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
		binary.LittleEndian.PutUint64(word[:], at.symbols[index-1].Value+addend) // debug/elf leaves out symbol 0
		copy(data[offset:], word[:width])
	}
	return data, err
}

// relocationWidth returns how many bytes a relocation writes, or 0 for a kind that holds
// neither an address nor an offset.
func (e *File) relocationWidth(kind uint32) int {
	is := func(amd64 elf.R_X86_64, arm64 elf.R_AARCH64) bool {
		return e.Headers.Machine == elf.EM_X86_64 && kind == uint32(amd64) || e.Headers.Machine == elf.EM_AARCH64 && kind == uint32(arm64)
	}
	switch {
	case is(elf.R_X86_64_64, elf.R_AARCH64_ABS64):
		return 8
	case is(elf.R_X86_64_32, elf.R_AARCH64_ABS32):
		return 4
	}
	return 0
}
