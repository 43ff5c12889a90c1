// Package scan reads little-endian numbers and strings from bytes that cannot be trusted.
//
// A read past the end does not panic. It returns zero and sets a flag, so a parser can check
// once, after several reads. The package imports only the standard library.
package scan

import (
	"bytes"
	"encoding/binary"
)

// A Cursor reads from the front of Rest. Past the end, it returns zeros and sets Overrun.
type Cursor struct {
	Rest    []byte
	Overrun bool
}

// At returns a cursor at an offset in data.
func At(data []byte, offset uint64) *Cursor {
	c := &Cursor{Rest: data}
	c.Take(offset)
	return c
}

// Take returns the next n bytes, or nil if there are fewer.
func (c *Cursor) Take(n uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Overrun = nil, true
		return nil
	}
	taken := c.Rest[:n]
	c.Rest = c.Rest[n:]
	return taken
}

// Terminated returns the bytes before the next zero, and moves past that.
func (c *Cursor) Terminated() []byte {
	text, _, _ := bytes.Cut(c.Rest, []byte{0})
	c.Take(uint64(len(text)) + 1)
	return text
}

// Fixed reads an unsigned integer of up to 8 bytes.
func (c *Cursor) Fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.Take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// LEB reads an unsigned LEB128 number.
func (c *Cursor) LEB() uint64 {
	value, _ := c.lebBits()
	return value
}

// SignedLEB reads a signed LEB128 number.
func (c *Cursor) SignedLEB() int64 { return SignExtend(c.lebBits()) }

func (c *Cursor) lebBits() (value, bits uint64) {
	for len(c.Rest) > 0 {
		b := c.Rest[0]
		c.Rest = c.Rest[1:]
		value |= uint64(b&0x7f) << bits
		if bits += 7; b < 0x80 {
			return value, bits
		}
	}
	c.Overrun = true
	return 0, 0
}

// SignExtend interprets the lowest bits of a value as a signed number.
func SignExtend(value, bits uint64) int64 {
	spare := 64 - min(bits, 64)
	return int64(value<<spare) >> spare
}

// MaxString bounds the length of a name. Without it, a damaged table in which many names share
// one long run of bytes would take quadratic time and memory.
const MaxString = 16 << 10

// StringAt returns a copy of the C string at an offset in a string table.
func StringAt(pool []byte, offset uint64) string {
	rest := At(pool, offset).Rest
	text, _, _ := bytes.Cut(rest[:min(len(rest), MaxString)], []byte{0})
	return string(text)
}
