package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"sort"
	"strings"
	"sync"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/binary/internal/guard"
	"gtr/runtime/internal/scan"
)

// A dwarfFile holds the DWARF sections of one file. Each is decompressed on first use.
type dwarfFile struct {
	*dwarf.Data
	// base is added to the offsets of its entries, so that an offset also tells which file an
	// entry is in.
	base     dwarf.Offset
	sections map[string]func() ([]byte, error) // by name, without ".debug_"
	// the same data with the line tables, which are large and seldom needed
	withLines func() (*dwarf.Data, error)
	// skeleton is set if the sections are those of a split unit.
	skeleton *dwarf.Entry
}

func openDWARF(file *elffile.File, at elffile.Placement, base dwarf.Offset) (*dwarfFile, error) {
	const needed, later = "info abbrev str ranges addr line_str str_offsets rnglists", "line loc loclists frame"
	f := &dwarfFile{base: base, sections: map[string]func() ([]byte, error){}}
	for name := range strings.FieldsSeq(needed + " " + later) {
		f.sections[name] = sync.OnceValues(func() (data []byte, err error) {
			defer guard.Recover(&err)()
			return file.Relocated(".debug_"+name, at)
		})
	}
	// Decompression takes most of the time, so the sections are read in parallel.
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
	if base > 0 && len(f.section("info")) == 0 { // a dwz file that holds only strings
		return f, nil
	}
	var err error
	f.Data, err = f.parse(nil)
	return f, err
}

// section returns the contents of a section, or nil if it is missing or damaged.
func (f *dwarfFile) section(name string) []byte {
	if f.sections[name] == nil {
		return nil
	}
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
	return d.files[sort.Search(len(d.files), func(i int) bool { return d.files[i].base > offset })-1]
}

// lineReader returns a reader of a unit's line table, or nil if it has none.
func (d *debugData) lineReader(root *dwarf.Entry) (*dwarf.LineReader, error) {
	root = cmp.Or(d.fileOf(root.Offset).skeleton, root)
	file, own := d.fileOf(root.Offset), *root
	data, err := file.withLines()
	if err != nil {
		return nil, err
	}
	if at, has := root.Val(dwarf.AttrStmtList).(int64); has && !countsFit(file.section("line"), uint64(at)) {
		return nil, guard.ErrDamaged
	}
	own.Offset -= file.base
	return data.LineReader(&own)
}

// A reader reads entries as if all files were one. It also resolves the references and strings
// that point into a dwz file, which debug/dwarf leaves as numbers.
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
	if e == nil || r.shared == nil && r.own.base == 0 {
		return e, err
	}
	e.Offset += r.own.base
	for i, field := range e.Field {
		offset, _ := field.Val.(int64)
		switch class := field.Class; {
		case class == dwarf.ClassReference:
			e.Field[i].Val = field.Val.(dwarf.Offset) + r.own.base
		case r.shared == nil:
		case class == dwarf.ClassReferenceAlt:
			e.Field[i].Val = dwarf.Offset(offset) + r.shared.base
		case class == dwarf.ClassStringAlt:
			e.Field[i].Val = scan.StringAt(r.shared.section("str"), uint64(offset))
		}
	}
	return e, err
}

// openShared opens the dwz file of a debug file. It returns nil if dwz has moved nothing out.
func (p *Program) openShared(debug *elffile.File, base dwarf.Offset) (*dwarfFile, error) {
	switch name, _, linked := debug.SharedLink(); {
	case !linked:
		return nil, nil
	case p.Shared() == nil:
		return nil, fmt.Errorf("a part of it is in %q, which is missing", name)
	}
	return openDWARF(p.Shared(), elffile.Placement{}, base)
}
