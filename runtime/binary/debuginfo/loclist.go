package debuginfo

import (
	"debug/dwarf"

	"gtr/runtime/internal/scan"
)

// A locationEntry is one entry of a location list. Its expression locates the variable for the
// instructions from start up to end.
type locationEntry struct {
	start, end uint64
	expression []byte
}

// expression returns the location expression that an attribute has for the scope's
// instruction, or nil.
//
// Several statements may start at one address. A location that holds for only some of them has
// an entry with an empty range. At a function's entry the first such entry is wanted, because
// it describes the parameter before any statement has changed it. Elsewhere an empty entry is
// the last resort.
func (s scope) expression(field *dwarf.Field, atEntry bool) []byte {
	if field == nil {
		return nil
	}
	if expression, isSingle := field.Val.([]byte); isSingle {
		return expression
	}
	var passing []byte
	for _, r := range s.locationList(field) {
		if r.start <= s.pc && s.pc < r.end || atEntry && r.start == s.pc {
			return r.expression
		}
		if r.start == s.pc {
			passing = r.expression
		}
	}
	return passing
}

func (s scope) locationList(field *dwarf.Field) []locationEntry {
	file := s.data.fileOf(s.unit.Offset)
	switch value := field.Val.(type) {
	case int64:
		if s.unit.version >= 5 {
			return s.lists().read(scan.At(file.section("loclists"), uint64(value)))
		} else if file.skeleton != nil {
			return s.lists().readOldSplit(scan.At(file.section("loc"), uint64(value)))
		}
		return s.lists().readOld(scan.At(file.section("loc"), uint64(value)))
	case uint64: // an index into the unit's table of offsets
		lists, table := file.section("loclists"), uint64(numberOf(s.unit.Entry, dwarf.AttrLoclistsBase))
		return s.lists().read(scan.At(lists, table+scan.At(lists, table+4*value).Fixed(4)))
	}
	return nil
}

// A listReader reads the location lists of one unit, or its range lists, which are much the same
// without the expressions.
type listReader struct {
	base      uint64
	addresses []byte // the unit's table
	isRanges  bool
}

func (s scope) lists() listReader {
	base, _ := s.unit.Val(dwarf.AttrLowpc).(uint64)
	addresses := scan.At(s.data.fileOf(s.unit.Offset).section("addr"), uint64(numberOf(s.unit.Entry, dwarf.AttrAddrBase)))
	return listReader{base: base, addresses: addresses.Rest}
}

func (r listReader) address(index uint64) uint64 { return scan.At(r.addresses, 8*index).Fixed(8) }

// readOld reads a list of DWARF 4 or earlier.
func (r listReader) readOld(c *scan.Cursor) (list []locationEntry) {
	for {
		switch start, end := c.Fixed(8), c.Fixed(8); {
		case start == 0 && end == 0:
			return list
		case start == ^uint64(0):
			r.base = end
		case r.isRanges:
			list = append(list, locationEntry{r.base + start, r.base + end, nil})
		default:
			list = append(list, locationEntry{r.base + start, r.base + end, c.Take(c.Fixed(2))})
		}
	}
}

// The kinds of entry in a DWARF 5 location list (DW_LLE_...).
const (
	listBaseIndex = iota + 1
	listStartIndexEndIndex
	listStartIndexLength
	listOffsetPair
	listDefault
	listBase
	listStartEnd
	listStartLength
)

// readOldSplit reads a location list of DWARF 4 in a split unit. Compilers write only two kinds of
// entry there.
func (r listReader) readOldSplit(c *scan.Cursor) (list []locationEntry) {
	for {
		var end uint64
		kind, start := c.Fixed(1), r.address(c.LEB())
		switch kind {
		case listStartIndexEndIndex:
			end = r.address(c.LEB())
		case listStartIndexLength:
			end = start + c.Fixed(4)
		default:
			return list
		}
		list = append(list, locationEntry{start, end, c.Take(c.Fixed(2))})
	}
}

func (r listReader) read(c *scan.Cursor) (list []locationEntry) {
	for {
		var entry locationEntry
		kind := c.Fixed(1)
		if r.isRanges && kind >= listDefault { // Range lists have no default, and number the rest from there.
			kind++
		}
		switch kind {
		case listBaseIndex:
			r.base = r.address(c.LEB())
			continue
		case listBase:
			r.base = c.Fixed(8)
			continue
		case listStartIndexEndIndex:
			entry.start, entry.end = r.address(c.LEB()), r.address(c.LEB())
		case listStartIndexLength:
			entry.start = r.address(c.LEB())
			entry.end = entry.start + c.LEB()
		case listOffsetPair:
			entry.start, entry.end = r.base+c.LEB(), r.base+c.LEB()
		case listDefault:
			entry.end = ^uint64(0)
		case listStartEnd:
			entry.start, entry.end = c.Fixed(8), c.Fixed(8)
		case listStartLength:
			entry.start = c.Fixed(8)
			entry.end = entry.start + c.LEB()
		default:
			return list
		}
		if !r.isRanges {
			entry.expression = c.Take(c.LEB())
		}
		list = append(list, entry)
	}
}
