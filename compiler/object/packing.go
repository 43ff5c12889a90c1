package object

import (
	"encoding/binary"

	"gtr/compiler/types"
)

// Most of a long string or stack is unused, so a record travels packed. In the packed form such a
// buffer keeps only its length word in its place. The used bytes of all of them follow the rest of
// the record, in the order of the fields and with no padding. The host unpacks a record just
// before it is handled, so that every reader finds each field at a fixed offset.

// longestUnpacked is the capacity up to which copying a buffer whole is the quicker way.
const longestUnpacked = 64

// IsPacked reports whether only the used bytes of a field of type t are sent.
func IsPacked(t *types.Type) bool {
	return (t.Kind == types.String || t.Kind == types.Stack) && t.Cap > longestUnpacked
}

// FixedPart returns the layout of what has a fixed place in a packed record of type t.
func FixedPart(t types.Type) types.Type {
	if IsPacked(&t) {
		t.Cap = 0
	}
	fields := make([]types.Field, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = types.Field{Key: field.Key, Type: FixedPart(field.Type)}
	}
	t.Fields = fields
	return t
}

// TrailerSize returns how many bytes follow the fields in a kind of record. They hold the task's
// command name, and in a packed record belong to the fixed part.
func (s *Setting) TrailerSize(kind RecordKind) int {
	if s.Comms && (kind == EventRecord || kind == SpanRecord) {
		return CommSize
	}
	return 0
}

// An Unpacker restores the full layout of one type's records.
type Unpacker struct {
	// buffers are the places of the packed buffers' bytes in the full layout.
	buffers   []place
	fixedSize int
	// record is the last one that was unpacked. It is made at the first need.
	record []byte
	size   int
}

type place struct{ offset, room int }

// NewUnpacker returns an Unpacker for records that have a header, fields of type t, and a trailer.
func NewUnpacker(t *types.Type, trailerSize int) *Unpacker {
	u := &Unpacker{size: HeaderSize + t.Size() + trailerSize}
	u.fixedSize = u.size
	u.addBuffers(t, HeaderSize)
	return u
}

func (u *Unpacker) addBuffers(t *types.Type, offset int) {
	if offset += t.PayloadOffset(); IsPacked(t) {
		u.buffers = append(u.buffers, place{offset + types.BufferBytes, types.RoundUp(t.Cap)})
		u.fixedSize -= types.RoundUp(t.Cap)
	}
	for i := range t.Fields {
		u.addBuffers(&t.Fields[i].Type, offset)
		offset += t.Fields[i].Type.Size()
	}
}

// Unpack returns the full form of a record. That is valid until the next call.
func (u *Unpacker) Unpack(packed []byte) []byte {
	if u.buffers == nil {
		return packed
	}
	if u.record == nil {
		u.record = make([]byte, u.size)
	}
	fixed, used, done := packed[:u.fixedSize], packed[u.fixedSize:], 0
	for _, b := range u.buffers {
		lengthWord := u.record[b.offset-types.BufferBytes+types.BufferLength:]
		before := int(binary.LittleEndian.Uint32(lengthWord))
		fixed = fixed[copy(u.record[done:b.offset], fixed):]
		length, bytes := int(binary.LittleEndian.Uint32(lengthWord)), u.record[b.offset:][:b.room]
		used = used[copy(bytes[:length], used):]
		// Unused bytes must be zero, and only those of the last record are not.
		if before > length {
			clear(bytes[length:before])
		}
		done = b.offset + b.room
	}
	copy(u.record[done:], fixed)
	return u.record
}
