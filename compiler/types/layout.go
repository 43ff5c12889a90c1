package types

// In memory, a value is a tag word followed by its payload. The tag is left out if the type has
// only one alternative. A buffer's payload is a 32-bit length, a 32-bit flag that says whether it
// was truncated, and its bytes. Every byte that a value does not use is zero. So equal values are
// equal bytes, and can be used as keys.

// A Tag says which alternative of its type a value is. The odd tags are truthy.
type Tag uint8

// The tags.
const (
	TagFalse Tag = iota
	TagTrue
	TagNil
	TagPayload
)

// Offsets in a buffer's payload.
const (
	BufferLength = 0
	BufferCut    = 4
	BufferBytes  = 8
)

// WordSize is the size and alignment of every part of a value.
const WordSize = 8

// RoundUp returns size as a whole number of words.
func RoundUp(size int) int { return (size + WordSize - 1) &^ (WordSize - 1) }

// FixedTag returns the tag of all values of t, if they have only one.
func (t Type) FixedTag() (Tag, bool) {
	only := TagNil
	for tag, possible := range [...]bool{t.False, t.True, t.Nil, t.Kind != None} {
		if possible {
			only = Tag(tag)
		}
	}
	return only, payloadOffset(&t) == 0
}

// PayloadOffset returns where the payload starts.
func (t Type) PayloadOffset() int { return payloadOffset(&t) }

// FieldOffset returns where field i starts, from the start of the record.
func (t Type) FieldOffset(i int) int { return fieldOffset(&t, i) }

// Size returns the bytes that a value takes.
func (t Type) Size() int { return size(&t) }

// EntrySize returns the size of a map's key or value of type t. It is never zero, which the kernel
// refuses.
func (t Type) EntrySize() int { return max(t.Size(), WordSize) }

// The functions below take pointers, since a Datum would otherwise copy a Type for each field of
// each event.

func payloadOffset(t *Type) int {
	if t.Nil && (t.False || t.True) || t.False && t.True || t.Kind != None && (t.Nil || t.False || t.True) {
		return WordSize
	}
	return 0
}

func fieldOffset(t *Type, i int) int {
	offset := payloadOffset(t)
	for j := range t.Fields[:i] {
		offset += size(&t.Fields[j].Type)
	}
	return offset
}

func size(t *Type) int {
	switch {
	case t.Kind.IsWord():
		return payloadOffset(t) + WordSize
	case t.Kind.IsBuffer():
		return payloadOffset(t) + BufferBytes + RoundUp(t.Cap)
	}
	return fieldOffset(t, len(t.Fields))
}
