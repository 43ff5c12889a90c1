package perfetto

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is a protocol buffer that is being encoded, one field after another.
type message []byte

// Int appends an integer, boolean or enum field.
func (m *message) Int(field protowire.Number, value int64) {
	*m = protowire.AppendVarint(protowire.AppendTag(*m, field, protowire.VarintType), uint64(value))
}

// Fixed appends a fixed64 field.
func (m *message) Fixed(field protowire.Number, value int64) {
	*m = protowire.AppendFixed64(protowire.AppendTag(*m, field, protowire.Fixed64Type), uint64(value))
}

// Packed appends a repeated field whose integers are already encoded.
func (m *message) Packed(field protowire.Number, varints []byte) {
	*m = protowire.AppendBytes(protowire.AppendTag(*m, field, protowire.BytesType), varints)
}

// String appends a string field.
func (m *message) String(field protowire.Number, text string) {
	*m = protowire.AppendString(protowire.AppendTag(*m, field, protowire.BytesType), text)
}

// Message appends a field that holds a nested message, whose own fields fill appends to m.
// Their length is inserted afterwards, so that nesting needs no second buffer.
func (m *message) Message(field protowire.Number, fill func()) {
	*m = protowire.AppendTag(*m, field, protowire.BytesType)
	start := len(*m)
	fill()
	var length [binary.MaxVarintLen64]byte
	*m = slices.Insert(*m, start, protowire.AppendVarint(length[:0], uint64(len(*m)-start))...)
}
