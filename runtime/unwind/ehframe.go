package unwind

import (
	"bytes"
	"math"
	"slices"

	"gtr/compiler/object"
)

// A common is a CIE: what the descriptions of several functions share.
type common struct {
	codeUnit     uint64
	dataUnit     int64
	returnColumn uint64
	encoding     byte // of the functions' addresses
	augmented    bool // each description has data before its instructions
	signal       bool
	initial      state
}

// readEHFrame adds the functions of an .eh_frame, as the Linux Standard Base lays it out.
func (t *builder) readEHFrame(data []byte, address uint64) {
	const bytesPerRow = 5 // in typical code
	commons := map[uint64]*common{}
	t.rows = slices.Grow(t.rows, min(len(data)/bytesPerRow, maxRows))
	for r := (reader{data: data, base: address}); len(r.data) > 0 && !t.isSpent(); {
		start, length := r.base, r.fixed(4)
		if length == math.MaxUint32 {
			length = r.fixed(8)
		}
		if length == 0 {
			return
		}
		entry := r.part(length)
		idAt, back := entry.base, entry.fixed(4)
		if back == 0 {
			commons[start] = t.readCommon(entry)
		} else if c := commons[idAt-back]; c != nil {
			t.readFunction(c, entry)
		}
	}
}

// readCommon returns nil for one that is damaged, or of an unknown kind.
func (t *builder) readCommon(r reader) *common {
	version := r.fixed(1)
	letters, _, _ := bytes.Cut(r.data, []byte{0})
	r.take(uint64(len(letters) + 1))
	c := &common{codeUnit: r.unsigned(), dataUnit: r.signed()}
	switch version {
	case 1:
		c.returnColumn = r.fixed(1)
	case 3:
		c.returnColumn = r.unsigned()
	default:
		return nil
	}
	if letters, c.augmented = bytes.CutPrefix(letters, []byte("z")); c.augmented {
		if !c.augment(letters, r.part(r.unsigned())) {
			return nil
		}
	} else if len(letters) > 0 {
		return nil
	}
	m := machine{common: c, amd64: t.amd64}
	if !m.run(r, func(uint64) {}) {
		return nil
	}
	c.initial = m.state
	return c
}

func (c *common) augment(letters []byte, r reader) bool {
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.encoding = byte(r.fixed(1))
		case 'P': // the personality routine
			r.pointer(byte(r.fixed(1)) & formatMask)
		case 'L': // the encoding of exception tables
			r.fixed(1)
		case 'S':
			c.signal = true
		case 'B', 'G': // arm64's second signing key, and tagged stacks
		default:
			return false
		}
	}
	return !r.failed
}

func (t *builder) readFunction(c *common, r reader) {
	start, size := r.pointer(c.encoding), r.pointer(c.encoding&formatMask)
	if c.augmented {
		r.take(r.unsigned())
	}
	t.function(start, size, func() bool {
		m := machine{common: c, amd64: t.amd64, state: c.initial, address: start}
		ok := m.run(r, func(end uint64) { t.addState(&m, end) })
		t.addState(&m, t.end)
		return ok
	})
}

// addState adds the rule that the machine has, from its address up to end.
func (t *builder) addState(m *machine, end uint64) {
	if m.address >= end {
		return
	}
	if m.base.kind != baseInPLT || !t.amd64 {
		t.add(m.address, m.rule())
		return
	}
	// Each entry of a PLT pushes a word part of the way through.
	const entrySize = 16
	for address := m.address; address < min(end, t.end) && len(t.rows) < maxRows; {
		entry := address &^ (entrySize - 1)
		words, next := object.Rule(1), entry+uint64(m.base.offset)
		if address >= next {
			words, next = 2, entry+entrySize
		}
		t.add(address, object.RuleFromSP|words<<object.RuleWordsShift)
		address = next
	}
}
