// Package callframe reads call frame information (CFI), which says for each instruction how to
// find the caller's frame. It reads .eh_frame as the Linux Standard Base defines it, and
// .debug_frame as section 6.4 of DWARF 5 does. A damaged entry is skipped.
//
// The parser is written by hand because no Go library does this job:
//
//   - debug/dwarf accepts the .debug_frame section, but does not parse it.
//   - Delve's pkg/dwarf/frame computes the rules for one address at a time, by running the
//     function's instructions from their start. An unwind table needs every row of every
//     function, in one pass. As of version 1.27 it also lacks 64-bit DWARF and arm64's
//     pointer authentication instructions, and one bad entry makes it reject the whole
//     section.
//   - Parca's extended copy of that package is internal, so it cannot be imported.
//   - OpenTelemetry's eBPF profiler gives only the stack deltas of its own unwinder, and
//     reads files through its own ELF package.
//
// It takes the names of the instructions from Delve, and may otherwise import only the internal
// helpers.
package callframe

import (
	"bytes"
	"iter"
	"math"
)

// A Section is the contents of .eh_frame with its address or, if IsDebug is set, of
// .debug_frame.
type Section struct {
	Data    []byte
	Address uint64
	IsDebug bool
}

// An FDE (frame description entry) describes the code of one function.
type FDE struct {
	Start, Size  uint64
	cie          *cie
	instructions reader
}

// A cie (common information entry) holds what the FDEs of several functions share.
type cie struct {
	// the code alignment factor
	codeUnit uint64
	// the data alignment factor
	dataUnit     int64
	returnColumn uint64
	encoding     byte // of the functions' addresses
	augmented    bool // each FDE has augmentation data before its instructions
	initial      State
}

// AddressInIndex returns the address of .eh_frame, given the start of .eh_frame_hdr.
func AddressInIndex(index []byte, address uint64) (_ uint64, found bool) {
	r := readerAt(index, address)
	version, encoding, _ := r.Fixed(1), r.Fixed(1), r.Fixed(2)
	address = r.pointer(byte(encoding))
	return address, version == 1 && !r.Overrun
}

// FDEs visits the section's function descriptions in the order in which they are stored.
func (s Section) FDEs() iter.Seq[FDE] {
	return func(yield func(FDE) bool) {
		cies := map[uint64]*cie{}
		for r := readerAt(s.Data, s.Address); len(r.Rest) > 0; {
			start, length, isLong := r.address(), r.Fixed(4), false
			if length == math.MaxUint32 {
				length, isLong = r.Fixed(8), true
			}
			if length == 0 && !s.IsDebug { // the terminator; other tables may follow in the segment
				return
			}
			entry := r.part(length)
			if cieAt, isCIE := s.readID(&entry, isLong); isCIE {
				cies[start] = readCIE(entry)
			} else if f, ok := cies[cieAt].readFDE(entry); ok && !yield(f) {
				return
			}
		}
	}
}

// readID reads the field that tells a CIE from an FDE. For an FDE, it returns the address of
// its CIE.
func (s Section) readID(entry *reader, isLong bool) (cieAt uint64, isCIE bool) {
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

// readCIE returns nil for an entry that is damaged, or of an unknown version or kind.
func readCIE(r reader) *cie {
	const sizesOfFlat64 = "\x08\x00" // of an address, and of a segment
	version, letters := r.Fixed(1), r.Terminated()
	if version == 4 && string(r.Take(2)) != sizesOfFlat64 {
		return nil
	}
	c := &cie{codeUnit: r.LEB(), dataUnit: r.SignedLEB()}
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
	m := interpreter{cie: c, State: c.initial}
	if !m.run(r, func(uint64) {}) {
		return nil
	}
	c.initial = m.State
	return c
}

// augment reads the augmentation data, whose fields are named by letters.
func (c *cie) augment(letters []byte, r reader) bool {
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

func (c *cie) readFDE(r reader) (f FDE, ok bool) {
	if c == nil {
		return f, false
	}
	f.Start, f.Size = r.pointer(c.encoding), r.pointer(c.encoding&formatMask)
	if c.augmented {
		r.Take(r.LEB())
	}
	f.cie, f.instructions = c, r
	return f, !r.Overrun
}

// Rows calls row for each range of the function's code in turn, with the rules that hold
// there. The state is valid only during the call. Rows reports whether the whole description
// was valid.
func (f FDE) Rows(row func(from, to uint64, s *State)) bool {
	m := interpreter{cie: f.cie, State: f.cie.initial, address: f.Start}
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
