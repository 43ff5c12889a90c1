// Package proto writes the wire format of protocol buffers.
package proto

import (
	"encoding/binary"
	"slices"
)

// A Buffer is a message being written.
type Buffer []byte

const lengthDelimited = 2

// Int writes an integer, boolean or enum field.
func (b *Buffer) Int(field int, value int64) {
	*b = binary.AppendUvarint(binary.AppendUvarint(*b, uint64(field)<<3), uint64(value))
}

// String writes a string field.
func (b *Buffer) String(field int, text string) {
	*b = binary.AppendUvarint(*b, uint64(field)<<3|lengthDelimited)
	*b = append(binary.AppendUvarint(*b, uint64(len(text))), text...)
}

// Message writes a field with what fill writes to b as its message.
func (b *Buffer) Message(field int, fill func()) {
	*b = binary.AppendUvarint(*b, uint64(field)<<3|lengthDelimited)
	start := len(*b)
	fill()
	var length [binary.MaxVarintLen64]byte
	*b = slices.Insert(*b, start, length[:binary.PutUvarint(length[:], uint64(len(*b)-start))]...)
}
