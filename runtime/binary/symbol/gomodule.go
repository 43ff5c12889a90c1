package symbol

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"iter"

	"gtr/runtime/internal/scan"
)

// This file finds Go's table of functions, and checks that it is laid out as gtr expects.
// The table's magic number has stayed the same through changes to the runtime's moduledata,
// so only the contents can tell.

const (
	goMagic118 = 0xfffffff0
	goMagic120 = 0xfffffff1
)

// The words of the runtime's moduledata.
const (
	moduleNames = 1
	moduleMinPC = 20
	moduleMaxPC = 21
	moduleText  = 22
)

// moduleFuncData has the places of the word gofunc, from Go 1.27, 1.20 and 1.18 on.
func moduleFuncData() []uint64 { return []uint64{43, 40, 38} }

var (
	errGoFunctions = errors.New("its table of Go functions is damaged, or from a version of Go that gtr does not know")
	errGoInlining  = errors.New("its tables of inlined Go calls are damaged, or from a version of Go that gtr does not know")
)

// CheckGo fails for a file with Go code of which gtr cannot read all tables. Probes there
// would miss inlined calls, or count one again as its stack grows.
func (b *Binary) CheckGo() error {
	switch t := b.goTable(); {
	case t == nil && b.isBuiltByGo():
		return errGoFunctions
	case t != nil && t.funcData == nil:
		return errGoInlining
	}
	return nil
}

// HasGo reports whether the file has any Go code that gtr can read.
func (b *Binary) HasGo() bool { return b.goTable() != nil }

func (b *Binary) isBuiltByGo() bool {
	return b.section(".go.buildinfo") != nil || b.section(".note.go.buildid") != nil || b.section(".gopclntab") != nil
}

func (b *Binary) readGoTable() *goTable {
	if !b.isBuiltByGo() {
		return nil
	}
	for address := range b.goHeaders() {
		data := b.loaded(address)
		c := scan.Cursor{Rest: data}
		magic, _, quantum, pointerSize := c.Fixed(4), c.Fixed(2), c.Fixed(1), c.Fixed(1)
		t := &goTable{old: magic == goMagic118, quantum: quantum, count: c.Fixed(8)}
		c.Take(2 * 8) // the number of files, and a field that is no longer set
		namesAt, unitsAt := c.Fixed(8), c.Fixed(8)
		part := func(offset uint64) []byte { return scan.At(data, offset).Rest }
		t.names, t.units, t.files, t.runs, t.funcs = scan.At(data, namesAt).Take(unitsAt-namesAt), part(unitsAt), part(c.Fixed(8)), part(c.Fixed(8)), part(c.Fixed(8))
		if magic != goMagic118 && magic != goMagic120 || pointerSize != 8 || t.count == 0 || t.count >= uint64(len(t.funcs)/8) {
			continue
		}
		word := b.goModule(address, address+namesAt)
		if word == nil {
			continue
		}
		if t.text = word(moduleText); t.start(0) != word(moduleMinPC) || t.start(t.count) != word(moduleMaxPC) || !b.IsCode(t.start(0)) || !t.hasSoundRecords() {
			continue
		}
		for _, index := range moduleFuncData() {
			if t.funcData = b.loaded(word(index)); t.funcData != nil && t.hasSoundInlining() {
				return t
			}
		}
		t.funcData = nil // the names and the stack depths still serve
		return t
	}
	return nil
}

// sample visits some functions from all over the table, and leaves out those of C.
func (t *goTable) sample() iter.Seq[goFunc] {
	const size = 128
	return func(yield func(goFunc) bool) {
		for i := uint64(0); i < t.count; i += t.count/size + 1 {
			if f := t.function(i); f.field(funcStack) != 0 && !yield(f) {
				return
			}
		}
	}
}

func (t *goTable) startsName(offset uint64) bool {
	return offset < uint64(len(t.names)) && (offset == 0 || t.names[offset-1] == 0)
}

// hasSoundRecords reports whether functions' records agree with the index that leads to them,
// and say that each starts with nothing on the stack.
func (t *goTable) hasSoundRecords() bool {
	for f := range t.sample() {
		if t.text+f.field(funcEntry) != f.start || !t.startsName(f.field(funcName)) || f.valueAt(f.field(funcStack), f.start) != 0 {
			return false
		}
	}
	return true
}

// hasSoundInlining reports whether funcData gives each inlined call a name, and a place in
// its function that belongs to an earlier call or to none.
func (t *goTable) hasSoundInlining() bool {
	seen, named := false, false
	for f := range t.sample() {
		table, calls := f.inlining()
		for r := range f.runs(table) {
			if r.Value < 0 {
				continue
			}
			name, parent, found := f.inlinedCall(calls, uint64(r.Value))
			if !found || !t.startsName(name) || f.valueAt(table, parent) >= r.Value {
				return false
			}
			seen, named = true, named || name != 0 // zeros would pass the rest
			break
		}
	}
	return seen == named
}

// goHeaders visits where the table may start. An external linker may have merged
// its section into another.
func (b *Binary) goHeaders() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
			if section := b.section(name); section != nil {
				yield(section.Addr)
				return
			}
		}
		const maxTries = 16
		tries, section := 0, b.section(".data.rel.ro")
		data, _ := b.contents(section)
		for at := 0; at+8 <= len(data) && tries < maxTries; at += 8 {
			if binary.LittleEndian.Uint32(data[at:])|1 == goMagic120 && data[at+4] == 0 && data[at+7] == 8 {
				if tries++; !yield(section.Addr + uint64(at)) {
					return
				}
			}
		}
	}
}

// goModule finds the moduledata by its first two words, and returns a reader of
// its words, or nil. Some linkers leave those only in the relocations.
func (b *Binary) goModule(header, names uint64) func(index uint64) uint64 {
	start := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, header), names)
	for _, p := range b.file.Progs {
		if p.Type != elf.PT_LOAD || p.Flags&elf.PF_W == 0 {
			continue
		}
		data := b.bytesAt(p.Off, p.Filesz)
		if at := bytes.Index(data, start); at >= 0 {
			return func(index uint64) uint64 { return scan.At(data[at:], 8*index).Fixed(8) }
		}
	}
	slots := b.slots()
	for at, slot := range slots {
		if slot.Address == header && slots[at+8*moduleNames].Address == names {
			return func(index uint64) uint64 { return slots[at+8*index].Address }
		}
	}
	return nil
}
