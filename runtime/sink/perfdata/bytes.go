package perfdata

import (
	"encoding/binary"
	"slices"

	"gtr/runtime/internal/scan"
)

// A buffer is bytes being written.
type buffer []byte

func (b *buffer) u32(n int)        { *b = binary.LittleEndian.AppendUint32(*b, uint32(n)) }
func (b *buffer) u64(n uint64)     { *b = binary.LittleEndian.AppendUint64(*b, n) }
func (b *buffer) zeros(n int)      { *b = append(*b, make([]byte, n)...) }
func (b *buffer) bytes(s string)   { *b = append(*b, s...) }
func (b *buffer) cString(s string) { *b = append(append(*b, s...), 0) }

// extend grows the buffer by n bytes and returns them. They are not zeroed, so the caller must
// fill them all. For a sample's fields, that is much faster than appending each.
func (b *buffer) extend(n int) []byte {
	start := len(*b)
	if cap(*b)-start < n {
		*b = slices.Grow(*b, n)
	}
	*b = (*b)[:start+n]
	return (*b)[start:]
}

// pair returns the word that holds two numbers of 32 bits.
func pair(first, second int) uint64 { return uint64(uint32(first)) | uint64(second)<<32 }

// align pads what was written since start to whole words.
func (b *buffer) align(start int) {
	if over := (len(*b) - start) % 8; over > 0 {
		b.u64(0)
		*b = (*b)[:len(*b)-over]
	}
}

// text writes a string as the feature sections store it: a length, and the bytes padded with
// zeros.
func (b *buffer) text(s string) {
	size := (len(s) + 8) &^ 7
	b.u32(size)
	b.bytes(s)
	b.zeros(size - len(s))
}

// buildID writes a build id, cut or padded to 20 bytes, and returns its length without the
// padding.
func (b *buffer) buildID(id []byte) int {
	id = id[:min(len(id), buildIDSize)]
	*b = append(*b, id...)
	b.zeros(buildIDSize - len(id))
	return len(id)
}

// record writes a record's header, and what fill writes.
func (b *buffer) record(kind, misc int, fill func()) {
	start := len(*b)
	b.u64(pair(kind, misc))
	fill()
	b.align(start)
	binary.LittleEndian.PutUint16((*b)[start+6:], uint16(len(*b)-start))
}

// A cursor reads the types of perf.data.
type cursor struct{ scan.Cursor }

func newCursor(data []byte) *cursor { return &cursor{scan.Cursor{Rest: data}} }

func (c *cursor) words(n uint64) []byte { return c.Take(min(n, 1<<32) * 8) }

// u64 is Fixed(8), but quicker. Most of a sample is read with it.
func (c *cursor) u64() uint64 {
	if word := c.Take(8); word != nil {
		return binary.LittleEndian.Uint64(word)
	}
	return 0
}

func (c *cursor) u32() uint64 { return c.Fixed(4) }
func (c *cursor) s32() int    { return int(int32(c.u32())) }

func (c *cursor) text() string    { return untilZero(c.Take(c.u32())) }
func (c *cursor) cString() string { return string(c.Terminated()) }

func untilZero(data []byte) string { return string(newCursor(data).Terminated()) }
