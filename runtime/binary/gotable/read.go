package gotable

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"iter"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/internal/scan"
)

// This file finds Go's function table, and checks that it is laid out as gtr expects. The
// runtime's moduledata has changed without a change of the table's magic number, so the
// version can be told only by checking the contents.

const (
	goMagic118 = 0xfffffff0
	goMagic120 = 0xfffffff1
)

// The indexes of fields in the runtime's moduledata, counted in words.
const (
	moduleNames = 1
	moduleMinPC = 20
	moduleMaxPC = 21
	moduleText  = 22
)

// moduleFuncData returns the possible indexes of moduledata.gofunc: from Go 1.27, from 1.20
// and from 1.18.
func moduleFuncData() []uint64 { return []uint64{43, 40, 38} }

var (
	errGoFunctions = errors.New("its table of Go functions is damaged, or from a version of Go that gtr does not know")
	errGoInlining  = errors.New("its tables of inlined Go calls are damaged, or from a version of Go that gtr does not know")
)

// Check fails if a file has Go code whose tables gtr cannot fully read. It takes what Read
// returned for the file. Probes in such a file would miss inlined calls, or count a call again
// each time that the goroutine's stack grows.
func Check(file *elffile.File, t *Table) error {
	switch {
	case t == nil && isBuiltByGo(file):
		return errGoFunctions
	case t != nil && t.funcData == nil:
		return errGoInlining
	}
	return nil
}

func isBuiltByGo(file *elffile.File) bool {
	return file.SectionNamed(".go.buildinfo") != nil || file.SectionNamed(".note.go.buildid") != nil || file.SectionNamed(".gopclntab") != nil
}

// Read returns a file's table, or nil if it has none that gtr can read.
func Read(file *elffile.File) *Table {
	if !isBuiltByGo(file) {
		return nil
	}
	for address := range headerCandidates(file) {
		data := file.Loaded(address)
		c := scan.Cursor{Rest: data}
		magic, _, quantum, pointerSize := c.Fixed(4), c.Fixed(2), c.Fixed(1), c.Fixed(1)
		t := &Table{file: file, old: magic == goMagic118, quantum: quantum, count: c.Fixed(8)}
		c.Take(2 * 8) // the number of files, and a field that is no longer set
		namesAt, unitsAt := c.Fixed(8), c.Fixed(8)
		part := func(offset uint64) []byte { return scan.At(data, offset).Rest }
		t.names, t.units, t.files, t.runs, t.funcs = scan.At(data, namesAt).Take(unitsAt-namesAt), part(unitsAt), part(c.Fixed(8)), part(c.Fixed(8)), part(c.Fixed(8))
		if magic != goMagic118 && magic != goMagic120 || pointerSize != 8 || t.count == 0 || t.count >= uint64(len(t.funcs)/8) {
			continue
		}
		word := findModuleData(file, address, address+namesAt)
		if word == nil {
			continue
		}
		if t.text = word(moduleText); t.start(0) != word(moduleMinPC) || t.start(t.count) != word(moduleMaxPC) || !file.IsCode(t.start(0)) || !t.hasSoundRecords() {
			continue
		}
		for _, index := range moduleFuncData() {
			if t.funcData = file.Loaded(word(index)); t.funcData != nil && t.hasSoundInlining() {
				return t
			}
		}
		t.funcData = nil // names and stack depths are still usable
		return t
	}
	return nil
}

// sample visits about 128 functions from all over the table, leaving out C functions.
func (t *Table) sample(yield func(Func) bool) {
	const size = 128
	for i := uint64(0); i < t.count; i += t.count/size + 1 {
		if f := t.function(i); f.field(funcStack) != 0 && !yield(f) {
			return
		}
	}
}

func (t *Table) startsName(offset uint64) bool {
	return offset < uint64(len(t.names)) && (offset == 0 || t.names[offset-1] == 0)
}

// hasSoundRecords checks a sample of the function records. Each must agree with the index that
// leads to it, have a valid name, and have a stack depth of 0 at its entry.
func (t *Table) hasSoundRecords() bool {
	for f := range t.sample {
		if t.text+f.field(funcEntry) != f.Start || !t.startsName(f.field(funcName)) || f.valueAt(f.field(funcStack), f.Start) != 0 {
			return false
		}
	}
	return true
}

// hasSoundInlining checks a guess at funcData on a sample of functions. An inlined call must
// have a valid name, and its mark must lie in the function and belong to an earlier call or to
// none.
func (t *Table) hasSoundInlining() bool {
	seen, named := false, false
	for f := range t.sample {
		table, calls := f.inlining()
		for r := range f.runs(table) {
			if r.Value < 0 {
				continue
			}
			name, parent, found := f.inlinedCall(calls, uint64(r.Value))
			if !found || !t.startsName(name) || f.valueAt(table, parent) >= r.Value {
				return false
			}
			seen, named = true, named || name != 0 // a run of zeros would pass the other checks
			break
		}
	}
	return seen == named
}

// headerCandidates visits the addresses at which the table may start. An external linker may
// have merged the table's section into .data.rel.ro, which is then searched for the magic number.
func headerCandidates(file *elffile.File) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
			if section := file.SectionNamed(name); section != nil {
				yield(section.Addr)
				return
			}
		}
		const maxTries = 16
		tries, section := 0, file.SectionNamed(".data.rel.ro")
		data, _ := file.Contents(section)
		for at := 0; at+8 <= len(data) && tries < maxTries; at += 8 {
			if binary.LittleEndian.Uint32(data[at:])|1 == goMagic120 && data[at+4] == 0 && data[at+7] == 8 {
				if tries++; !yield(section.Addr + uint64(at)) {
					return
				}
			}
		}
	}
}

// findModuleData finds the runtime's moduledata by its first two words, which point to the
// table's header and to its names. It returns a function that reads a word of it, or nil. In a
// PIE, some linkers leave the words zero and put their values only in the relocations.
func findModuleData(file *elffile.File, header, names uint64) func(index uint64) uint64 {
	start := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, header), names)
	for _, p := range file.Headers.Progs {
		if p.Type != elf.PT_LOAD || p.Flags&elf.PF_W == 0 {
			continue
		}
		data := file.BytesAt(p.Off, p.Filesz)
		if at := bytes.Index(data, start); at >= 0 {
			return func(index uint64) uint64 { return scan.At(data[at:], 8*index).Fixed(8) }
		}
	}
	slots := file.Slots()
	for at, slot := range slots {
		if slot.Address == header && slots[at+8*moduleNames].Address == names {
			return func(index uint64) uint64 { return slots[at+8*index].Address }
		}
	}
	return nil
}
