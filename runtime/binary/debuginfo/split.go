package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"math"
	"slices"
	"sync"

	"gtr/runtime/binary/elffile"
	"gtr/runtime/internal/scan"
)

// With -gsplit-dwarf, a program keeps only a skeleton of each unit, with its line table and its
// table of addresses. The unit's entries are in a .dwo file, or in a .dwp file that packs those of
// all units. This is part of DWARF 5, and a GNU extension to DWARF 4.
//
// debug/dwarf knows nothing of that. So each split unit gets a dwarf.Data of its own, whose sections
// are cut to start at the unit's own tables.

// SplitFiles finds the files that have a program's split DWARF.
type SplitFiles interface {
	// Package returns the program's .dwp file, or nil.
	Package() *elffile.File
	// SplitUnit returns the first .dwo file that fits, or nil. A skeleton gives its name, and the
	// folder in which it was compiled.
	SplitUnit(folder, name string, fits func(*elffile.File) bool) *elffile.File
}

// The attributes of the GNU extension.
const (
	attrOldSplitName  dwarf.Attr = 0x2130
	attrOldSplitID    dwarf.Attr = 0x2131
	attrOldRangesBase dwarf.Attr = 0x2132
	attrOldAddrBase   dwarf.Attr = 0x2133
)

// The sizes of the headers that DWARF 5 puts before a unit's tables.
const (
	stringOffsetsHeader = 8
	listsHeader         = 12
)

// splitName returns the name of a skeleton's .dwo file, or "" for any other unit.
func splitName(root *dwarf.Entry) string {
	name, _ := cmp.Or(root.Val(dwarf.AttrDwoName), root.Val(attrOldSplitName)).(string)
	return name
}

// id returns the number by which a skeleton and its split unit recognise each other.
func (u unit) id() uint64 {
	const inHeader = 8
	if u.version >= 5 {
		return scan.At(u.bytes, inHeader).Fixed(8)
	}
	return uint64(numberOf(u.Entry, attrOldSplitID))
}

// splitSections gives the sections of one split unit, by their names without ".debug_" and ".dwo".
type splitSections func(name string) []byte

func sectionsOf(file *elffile.File) splitSections {
	var mu sync.Mutex
	read := map[string][]byte{}
	return func(name string) []byte {
		mu.Lock()
		defer mu.Unlock()
		if read[name] == nil {
			read[name], _ = file.Contents(file.SectionNamed(".debug_" + name + ".dwo")) // A damaged section counts as missing.
		}
		return read[name]
	}
}

// readPackage returns the sections of each unit in a .dwp file, by the unit's id. Its index is a
// hash table of ids, and then for each unit a row of offsets and a row of sizes, with a column for
// each section.
func readPackage(file *elffile.File) map[uint64]splitSections {
	if file == nil {
		return nil
	}
	index, _ := file.Contents(file.SectionNamed(".debug_cu_index"))
	c, whole := scan.Cursor{Rest: index}, sectionsOf(file)
	version, columns, count, slots := c.Fixed(4), c.Fixed(4), c.Fixed(4), c.Fixed(4)
	ids, rows, kinds := c.Take(8*slots), c.Take(4*slots), c.Take(4*columns)
	offsets, sizes := c.Take(4*columns*count), c.Take(4*columns*count)
	if c.Overrun {
		return nil
	}
	names := map[uint64]string{1: "info", 3: "abbrev", 5: "loclists", 6: "str_offsets", 8: "rnglists"}
	if version < 5 {
		names[5], names[8] = "loc", ""
	}
	columnOf := map[string]uint64{}
	for column := range columns {
		columnOf[names[scan.At(kinds, 4*column).Fixed(4)]] = column
	}
	units := map[uint64]splitSections{}
	for slot := range slots {
		row := scan.At(rows, 4*slot).Fixed(4)
		if row == 0 {
			continue
		}
		units[scan.At(ids, 8*slot).Fixed(8)] = func(name string) []byte {
			column, isDivided := columnOf[name]
			if !isDivided {
				return whole(name)
			}
			cell := 4 * ((row-1)*columns + column)
			return scan.At(whole(name), scan.At(offsets, cell).Fixed(4)).Take(scan.At(sizes, cell).Fixed(4))
		}
	}
	return units
}

// joinSplitUnits puts each split unit in the place of its skeleton. A skeleton whose unit cannot be
// found stays, and then only has no entries.
func (d *debugData) joinSplitUnits(files SplitFiles) {
	packed := sync.OnceValue(func() map[uint64]splitSections { return readPackage(files.Package()) })
	for i, skeleton := range d.units {
		name := splitName(skeleton.Entry)
		if name == "" {
			continue
		}
		if sections := packed()[skeleton.id()]; sections != nil && d.join(i, sections) {
			continue
		}
		folder, _ := skeleton.Val(dwarf.AttrCompDir).(string)
		files.SplitUnit(folder, name, func(file *elffile.File) bool { return d.join(i, sectionsOf(file)) })
	}
	slices.SortFunc(d.units, func(a, b unit) int { return cmp.Compare(a.Offset, b.Offset) })
}

// join replaces a skeleton by the unit in some sections, and reports whether it is there.
func (d *debugData) join(index int, sections splitSections) bool {
	skeleton, last := d.units[index], d.files[len(d.files)-1]
	base := uint64(last.base) + uint64(len(last.section("info")))
	if base+uint64(len(sections("info"))) > math.MaxUint32 {
		return false
	}
	file, err := d.openSplit(skeleton, sections, dwarf.Offset(base))
	if err != nil {
		return false
	}
	d.files = append(d.files, file)
	units, _ := d.unitsIn(file)
	found := slices.IndexFunc(units, func(u unit) bool { return u.version == skeleton.version && u.id() == skeleton.id() })
	if found < 0 {
		d.files = d.files[:len(d.files)-1]
		return false
	}
	// Val finds the first of two attributes, so the unit's own hide those that it inherits.
	root := units[found].Entry
	root.Field = append(root.Field, dwarf.Field{Attr: dwarf.AttrLoclistsBase, Val: int64(listsHeader)}, dwarf.Field{Attr: dwarf.AttrAddrBase, Val: int64(0)})
	root.Field = append(root.Field, skeleton.Field...)
	d.units[index] = units[found]
	d.units[index].ranges = skeleton.ranges
	return true
}

func (d *debugData) openSplit(skeleton unit, sections splitSections, base dwarf.Offset) (_ *dwarfFile, err error) {
	from := func(section []byte, start int64) []byte { return scan.At(section, uint64(start)).Rest }
	own := map[string][]byte{"info": sections("info"), "abbrev": sections("abbrev"), "str": sections("str")}
	if skeleton.version >= 5 {
		own["addr"] = from(d.section("addr"), numberOf(skeleton.Entry, dwarf.AttrAddrBase))
		own["str_offsets"], own["rnglists"] = from(sections("str_offsets"), stringOffsetsHeader), from(sections("rnglists"), listsHeader)
		own["loclists"] = sections("loclists")
	} else {
		own["addr"] = from(d.section("addr"), numberOf(skeleton.Entry, attrOldAddrBase))
		own["ranges"] = from(d.section("ranges"), numberOf(skeleton.Entry, attrOldRangesBase))
		own["str_offsets"], own["loc"], own["abbrev"] = sections("str_offsets"), sections("loc"), withStandardForms(own["abbrev"])
	}
	f := &dwarfFile{base: base, skeleton: skeleton.Entry, sections: map[string]func() ([]byte, error){}}
	for name, data := range own {
		f.sections[name] = func() ([]byte, error) { return data, nil }
	}
	f.Data, err = f.parse(nil)
	return f, err
}

// withStandardForms returns a copy of some abbreviations in which the two forms of the GNU extension
// are replaced by their equals in DWARF 5. The new numbers are padded to the same two bytes.
func withStandardForms(abbreviations []byte) []byte {
	const formAddrx, formStrx, formImplicitConst = 0x1b, 0x1a, 0x21
	standard := map[uint64]byte{0x1f01: formAddrx, 0x1f02: formStrx}
	changed := slices.Clone(abbreviations)
	for c := (scan.Cursor{Rest: changed}); len(c.Rest) > 0; {
		if code := c.LEB(); code == 0 {
			continue
		}
		c.LEB()   // the tag
		c.Take(1) // whether it has children
		for attribute := c.LEB(); ; attribute = c.LEB() {
			at := c.Rest
			form := c.LEB()
			if attribute == 0 && form == 0 {
				break
			}
			if number, isOld := standard[form]; isOld && len(at)-len(c.Rest) == 2 {
				at[0], at[1] = 0x80|number, 0
			} else if form == formImplicitConst {
				c.SignedLEB()
			}
		}
	}
	return changed
}

// splitRanges is rangesOf for an entry of a split unit, whose range lists count from the address
// that its skeleton gives.
func (f *dwarfFile) splitRanges(e *dwarf.Entry) (ranges [][2]uint64) {
	if low, has := e.Val(dwarf.AttrLowpc).(uint64); has && e.Val(dwarf.AttrHighpc) != nil {
		high, _ := e.Val(dwarf.AttrHighpc).(uint64)
		return [][2]uint64{{low, cmp.Or(high, low+uint64(numberOf(e, dwarf.AttrHighpc)))}}
	}
	lists := listReader{addresses: f.section("addr"), isRanges: true}
	lists.base, _ = f.skeleton.Val(dwarf.AttrLowpc).(uint64)
	var list []locationEntry
	switch offset := e.Val(dwarf.AttrRanges).(type) {
	case uint64: // debug/dwarf has looked the index up
		list = lists.read(scan.At(f.section("rnglists"), offset))
	case int64:
		if f.skeleton.Tag == dwarf.TagSkeletonUnit {
			list = lists.read(scan.At(f.section("rnglists"), uint64(offset-listsHeader)))
		} else {
			list = lists.readOld(scan.At(f.section("ranges"), uint64(offset)))
		}
	}
	for _, entry := range list {
		ranges = append(ranges, [2]uint64{entry.start, entry.end})
	}
	return ranges
}

// undescribed returns the error for an instruction that belongs to no known function.
func (d *debugData) undescribed(pc uint64) error {
	for _, i := range extentsAt(d.byPC(), pc) {
		if u := d.units[i]; splitName(u.Entry) != "" && d.fileOf(u.Offset).skeleton == nil {
			return fmt.Errorf("this function's DWARF is in %q, which is missing or from another build; put that file, or a .dwp file, beside the program", splitName(u.Entry))
		}
	}
	return errUndescribed
}
