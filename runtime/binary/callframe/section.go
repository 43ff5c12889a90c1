// Package callframe reads call frame information: for each instruction, where the
// caller's frame is. It takes .eh_frame as the Linux Standard Base lays it out, and
// .debug_frame as section 6.4 of DWARF 5 does. What is damaged is left out.
package callframe

import (
	"bytes"
	"iter"
	"math"
)

// A Section is an .eh_frame at its address, or a .debug_frame.
type Section struct {
	Data    []byte
	Address uint64
	IsDebug bool
}

// A Function is an FDE: the description of some code.
type Function struct {
	Start, Size  uint64
	common       *common
	instructions reader
}

// A common is a CIE: what the descriptions of several functions share.
type common struct {
	codeUnit     uint64
	dataUnit     int64
	returnColumn uint64
	encoding     byte // of the functions' addresses
	augmented    bool // each description has data before its instructions
	initial      State
}

// AddressInIndex returns the address of .eh_frame, given the start of .eh_frame_hdr.
func AddressInIndex(index []byte, address uint64) (_ uint64, found bool) {
	r := readerAt(index, address)
	version, encoding, _ := r.Fixed(1), r.Fixed(1), r.Fixed(2)
	address = r.pointer(byte(encoding))
	return address, version == 1 && !r.Overrun
}

// Functions gives the descriptions in the section's order.
func (s Section) Functions() iter.Seq[Function] {
	return func(yield func(Function) bool) {
		commons := map[uint64]*common{}
		for r := readerAt(s.Data, s.Address); len(r.Rest) > 0; {
			start, length, isLong := r.address(), r.Fixed(4), false
			if length == math.MaxUint32 {
				length, isLong = r.Fixed(8), true
			}
			if length == 0 && !s.IsDebug { // other tables may follow in the segment
				return
			}
			entry := r.part(length)
			if commonAt, isCommon := s.readID(&entry, isLong); isCommon {
				commons[start] = readCommon(entry)
			} else if f, ok := commons[commonAt].readFunction(entry); ok && !yield(f) {
				return
			}
		}
	}
}

// readID tells a common from a function, and gives the address of a function's common.
func (s Section) readID(entry *reader, isLong bool) (commonAt uint64, isCommon bool) {
	switch {
	case !s.IsDebug:
		at, back := entry.address(), entry.Fixed(4)
		return at - back, back == 0
	case isLong:
		id := entry.Fixed(8)
		return s.Address + id, id == math.MaxUint64
	}
	id := entry.Fixed(4)
	return s.Address + id, id == math.MaxUint32
}

// readCommon returns nil for one that is damaged, or of an unknown kind.
func readCommon(r reader) *common {
	const sizesOfFlat64 = "\x08\x00" // of an address, and of a segment
	version, letters := r.Fixed(1), r.Terminated()
	if version == 4 && string(r.Take(2)) != sizesOfFlat64 {
		return nil
	}
	c := &common{codeUnit: r.LEB(), dataUnit: r.SignedLEB()}
	switch version {
	case 1:
		c.returnColumn = r.Fixed(1)
	case 3, 4:
		c.returnColumn = r.LEB()
	default:
		return nil
	}
	if letters, c.augmented = bytes.CutPrefix(letters, []byte("z")); c.augmented {
		if !c.augment(letters, r.part(r.LEB())) {
			return nil
		}
	} else if len(letters) > 0 {
		return nil
	}
	m := machine{common: c, State: c.initial}
	if !m.run(r, func(uint64) {}) {
		return nil
	}
	c.initial = m.State
	return c
}

func (c *common) augment(letters []byte, r reader) bool {
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.encoding = byte(r.Fixed(1))
		case 'P': // the personality routine
			r.pointer(byte(r.Fixed(1)) & formatMask)
		case 'L': // the encoding of exception tables
			r.Fixed(1)
		case 'S':
			c.initial.IsSignal = true
		case 'B', 'G': // arm64's second signing key, and tagged stacks
		default:
			return false
		}
	}
	return !r.Overrun
}

func (c *common) readFunction(r reader) (f Function, ok bool) {
	if c == nil {
		return f, false
	}
	f.Start, f.Size = r.pointer(c.encoding), r.pointer(c.encoding&formatMask)
	if c.augmented {
		r.Take(r.LEB())
	}
	f.common, f.instructions = c, r
	return f, !r.Overrun
}

// Rows calls row with each stretch of the code in turn, and reports whether all of the
// description made sense. The state is valid during the call.
func (f Function) Rows(row func(from, to uint64, s *State)) bool {
	m := machine{common: f.common, State: f.common.initial, address: f.Start}
	end := f.Start + min(f.Size, math.MaxUint64-f.Start)
	upTo := func(to uint64) {
		if to = min(to, end); m.address < to {
			row(m.address, to, &m.State)
		}
	}
	ok := m.run(f.instructions, upTo)
	upTo(end)
	return ok
}
