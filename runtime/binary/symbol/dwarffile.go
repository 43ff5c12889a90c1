package symbol

import (
	"debug/dwarf"
	"strings"
	"sync"
)

// A dwarfFile is the sections of one file, each unpacked on first use.
type dwarfFile struct {
	*dwarf.Data
	// base is added to its entries' offsets, so that those of two files differ.
	base      dwarf.Offset
	sections  map[string]func() ([]byte, error) // by name, without ".debug_"
	withLines func() (*dwarf.Data, error)
}

func openDWARF(file *ELF, at placement, base dwarf.Offset) (*dwarfFile, error) {
	const needed, later = "info abbrev str ranges addr line_str str_offsets rnglists", "line loc loclists frame"
	f := &dwarfFile{base: base, sections: map[string]func() ([]byte, error){}}
	for name := range strings.FieldsSeq(needed + " " + later) {
		f.sections[name] = sync.OnceValues(func() (data []byte, err error) {
			defer guard(&err)()
			return file.relocated(".debug_"+name, at)
		})
	}
	var group sync.WaitGroup
	for name := range strings.FieldsSeq(needed) {
		group.Go(func() { f.section(name) })
	}
	group.Wait()
	for name := range strings.FieldsSeq(needed) {
		if _, err := f.sections[name](); err != nil {
			return nil, err
		}
	}
	f.withLines = sync.OnceValues(func() (*dwarf.Data, error) { return f.parse(f.section("line")) })
	if base > 0 && len(f.section("info")) == 0 { // it shares only strings
		return f, nil
	}
	var err error
	f.Data, err = f.parse(nil)
	return f, err
}

// section returns none of one that is damaged.
func (f *dwarfFile) section(name string) []byte {
	data, _ := f.sections[name]()
	return data
}

func (f *dwarfFile) parse(lines []byte) (*dwarf.Data, error) {
	data, err := dwarf.New(f.section("abbrev"), nil, nil, f.section("info"), lines, nil, f.section("ranges"), f.section("str"))
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if err == nil {
			err = data.AddSection(".debug_"+name, f.section(name))
		}
	}
	return data, err
}

func (d *debugData) fileOf(offset dwarf.Offset) *dwarfFile {
	if d.shared != nil && d.shared.Data != nil && offset >= d.shared.base {
		return d.shared
	}
	return d.dwarfFile
}

// lineReader returns nil if a unit has no lines.
func (d *debugData) lineReader(root *dwarf.Entry) (*dwarf.LineReader, error) {
	file, own := d.fileOf(root.Offset), *root
	data, err := file.withLines()
	if err != nil {
		return nil, err
	}
	if at, has := root.Val(dwarf.AttrStmtList).(int64); has && !countsFit(file.section("line"), uint64(at)) {
		return nil, errDamaged
	}
	own.Offset -= file.base
	return data.LineReader(&own)
}

// A reader reads entries as if a debug file and its shared file were one.
type reader struct {
	*dwarf.Reader
	own, shared *dwarfFile
}

func (d *debugData) readerAt(offset dwarf.Offset) reader {
	file := d.fileOf(offset)
	r := reader{file.Reader(), file, d.shared}
	r.Seek(offset - file.base)
	return r
}

func (r reader) Next() (*dwarf.Entry, error) {
	e, err := r.Reader.Next()
	if e == nil || r.shared == nil {
		return e, err
	}
	e.Offset += r.own.base
	for i, field := range e.Field {
		offset, _ := field.Val.(int64)
		switch field.Class {
		case dwarf.ClassReference:
			e.Field[i].Val = field.Val.(dwarf.Offset) + r.own.base
		case dwarf.ClassReferenceAlt:
			e.Field[i].Val = dwarf.Offset(offset) + r.shared.base
		case dwarf.ClassStringAlt:
			e.Field[i].Val = textAt(r.shared.section("str"), uint64(offset))
		}
	}
	return e, err
}
