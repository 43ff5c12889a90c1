package symbol

import "encoding/binary"

// A cursor reads little-endian data. Past the end it gives zeros, and says so.
type cursor struct {
	data    []byte
	overrun bool
}

func cursorAt(data []byte, offset uint64) *cursor {
	c := &cursor{data: data}
	c.take(offset)
	return c
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.data, c.overrun = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

// fixed reads an unsigned integer of up to 8 bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// leb reads an unsigned LEB128 number.
func (c *cursor) leb() uint64 {
	value, _ := c.lebBits()
	return value
}

func (c *cursor) signedLEB() int64 {
	value, bits := c.lebBits()
	return signExtend(value, bits)
}

func (c *cursor) lebBits() (value, bits uint64) {
	for {
		b := c.fixed(1)
		value |= b & 0x7f << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
}

func signExtend(value, bits uint64) int64 {
	spare := 64 - min(bits, 64)
	return int64(value<<spare) >> spare
}
