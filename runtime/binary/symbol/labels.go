package symbol

// This file names the code that is in no function: the PLT, and assembly code whose symbols have no size.

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"gtr/runtime/binary/symname"
)

// stubAround names an entry of the PLT after the function that it leads to, as in malloc@plt.
func (b *Binary) stubAround(address uint64) (name string, into uint64, found bool) {
	const usualEntrySize = 16
	for _, section := range []*elf.Section{b.SectionNamed(".plt"), b.SectionNamed(".plt.sec"), b.SectionNamed(".plt.got")} {
		if section == nil || address-section.Addr >= section.Size {
			continue
		}
		size := cmp.Or(section.Entsize, usualEntrySize)
		into = (address - section.Addr) % size
		instructions, _ := b.DecodeRange(address-into, size)
		for _, i := range instructions {
			slot := b.SlotAt(i.Slot)
			if resolver, named := b.Around(slot.Resolver); named && slot.Resolver != 0 {
				slot.Symbol = resolver.Symbol
			}
			if slot.Symbol != "" {
				return symname.Demangle(slot.Symbol) + "@plt", into, true
			}
		}
	}
	return "", 0, false
}

// readLabels returns the symbols in code that have no size, sorted by address. It uses only a full
// symbol table. In any other, what follows a label may be a function whose symbol was stripped.
func (b *Binary) readLabels() (labels []Function) {
	for s := range b.fullTable().Symbols() {
		kind := elf.ST_TYPE(s.Info)
		// On arm64, names that start with $ only mark where code and data begin.
		if s.Size == 0 && (kind == elf.STT_FUNC || kind == elf.STT_NOTYPE) && b.IsCode(s.Address) && s.Name[0] != '$' && !strings.HasPrefix(s.Name, ".L") {
			labels = append(labels, Function{Symbol: s.Name, Address: s.Address, global: elf.ST_BIND(s.Info) != elf.STB_LOCAL})
		}
	}
	slices.SortFunc(labels, compareFunctions)
	return slices.CompactFunc(labels, func(f, g Function) bool { return f.Address == g.Address })
}

// labelBefore names an address after the nearest label, unless a function or the end of a section
// lies between them.
func (b *Binary) labelBefore(address uint64) (name string, into uint64, found bool) {
	firstAbove := func(all []Function, address uint64) int {
		return sort.Search(len(all), func(i int) bool { return all[i].Address > address })
	}
	labels, functions := b.labels(), b.Functions()
	next := firstAbove(labels, address)
	// A return address is looked up by the byte before it, but a signal handler returns to the very
	// start of this code. The distance wraps around, and is 0 once the caller has added that byte.
	if next < len(labels) && labels[next].Symbol == "__restore_rt" && labels[next].Address == address+1 {
		return labels[next].Symbol, address - labels[next].Address, true
	}
	if next == 0 {
		return "", 0, false
	}
	label := labels[next-1]
	inOneSection := slices.ContainsFunc(b.Headers.Sections, func(s *elf.Section) bool {
		return s.Flags&elf.SHF_EXECINSTR != 0 && s.Addr <= label.Address && address-s.Addr < s.Size
	})
	before := firstAbove(functions, address)
	if !inOneSection || before > 0 && functions[before-1].Address+functions[before-1].Size > label.Address {
		return "", 0, false
	}
	return label.Name(), address - label.Address, true
}
