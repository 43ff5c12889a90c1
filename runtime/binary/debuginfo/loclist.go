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
	base, _ := s.unit.Val(dwarf.AttrLowpc).(uint64)
	lists := s.data.section("loclists")
	switch value := field.Val.(type) {
	case int64:
		if s.unit.version < 5 {
			return readOldList(scan.At(s.data.section("loc"), uint64(value)), base)
		}
		return s.readList(scan.At(lists, uint64(value)), base)
	case uint64: // an index into the unit's table of offsets
		table := uint64(numberOf(s.unit.Entry, dwarf.AttrLoclistsBase))
		return s.readList(scan.At(lists, table+scan.At(lists, table+4*value).Fixed(4)), base)
	}
	return nil
}

// readOldList reads a list of DWARF 4 or earlier.
func readOldList(c *scan.Cursor, base uint64) (list []locationEntry) {
	for {
		switch start, end := c.Fixed(8), c.Fixed(8); {
		case start == 0 && end == 0:
			return list
		case start == ^uint64(0):
			base = end
		default:
			list = append(list, locationEntry{base + start, base + end, c.Take(c.Fixed(2))})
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

func (s scope) readList(c *scan.Cursor, base uint64) (list []locationEntry) {
	for {
		var start, end uint64
		switch c.Fixed(1) {
		case listBaseIndex:
			base = s.indexedAddress(c.LEB())
			continue
		case listBase:
			base = c.Fixed(8)
			continue
		case listStartIndexEndIndex:
			start, end = s.indexedAddress(c.LEB()), s.indexedAddress(c.LEB())
		case listStartIndexLength:
			start = s.indexedAddress(c.LEB())
			end = start + c.LEB()
		case listOffsetPair:
			start, end = base+c.LEB(), base+c.LEB()
		case listDefault:
			end = ^uint64(0)
		case listStartEnd:
			start, end = c.Fixed(8), c.Fixed(8)
		case listStartLength:
			start = c.Fixed(8)
			end = start + c.LEB()
		default:
			return list
		}
		list = append(list, locationEntry{start, end, c.Take(c.LEB())})
	}
}

func (s scope) indexedAddress(index uint64) uint64 {
	return scan.At(s.data.section("addr"), uint64(numberOf(s.unit.Entry, dwarf.AttrAddrBase))+8*index).Fixed(8)
}
