package perfdata

import (
	"bytes"
	"encoding/binary"
)

// A buffer is bytes being written.
type buffer []byte

func (b *buffer) u16(n int)        { *b = binary.LittleEndian.AppendUint16(*b, uint16(n)) }
func (b *buffer) u32(n int)        { *b = binary.LittleEndian.AppendUint32(*b, uint32(n)) }
func (b *buffer) u64(n uint64)     { *b = binary.LittleEndian.AppendUint64(*b, n) }
func (b *buffer) zeros(n int)      { *b = append(*b, make([]byte, n)...) }
func (b *buffer) bytes(s string)   { *b = append(*b, s...) }
func (b *buffer) cString(s string) { *b = append(append(*b, s...), 0) }

// align pads what was written since start to whole words.
func (b *buffer) align(start int) { b.zeros(-(len(*b) - start) & 7) }

// text writes a string as the feature sections have them.
func (b *buffer) text(s string) {
	size := (len(s) + 8) &^ 7
	b.u32(size)
	b.bytes(s)
	b.zeros(size - len(s))
}

// buildID writes the 20 bytes of a build id, and returns how many it uses.
func (b *buffer) buildID(id []byte) int {
	id = id[:min(len(id), buildIDSize)]
	*b = append(*b, id...)
	b.zeros(buildIDSize - len(id))
	return len(id)
}

// record writes a record's header, and what fill writes.
func (b *buffer) record(kind, misc int, fill func()) {
	start := len(*b)
	b.u32(kind)
	b.u16(misc)
	b.u16(0)
	fill()
	b.align(start)
	binary.LittleEndian.PutUint16((*b)[start+6:], uint16(len(*b)-start))
}

// A cursor is bytes being read. Past their end it gives zeros, and is short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) words(n uint64) []byte { return c.take(min(n, 1<<32) * 8) }

func (c *cursor) number(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) u32() uint64 { return c.number(4) }
func (c *cursor) u64() uint64 { return c.number(8) }
func (c *cursor) s32() int    { return int(int32(c.u32())) }

func (c *cursor) text() string { return untilZero(c.take(c.u32())) }

func (c *cursor) cString() string {
	text := untilZero(c.rest)
	c.take(uint64(len(text)) + 1)
	return text
}

func untilZero(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}
