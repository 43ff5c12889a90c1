package types

import "encoding/binary"

// A Datum is a value in memory, read and written in place. Both of gtr's
// architectures are little-endian.
type Datum struct {
	Type   *Type
	Memory []byte // at least Type.Size() bytes
}

// Tag returns which alternative of its type the value is.
func (d Datum) Tag() Tag {
	switch {
	case payloadOffset(d.Type) != 0:
		return Tag(d.Memory[0])
	case d.Type.Kind != None:
		return TagPayload
	}
	tag, _ := d.Type.FixedTag()
	return tag
}

// Word returns an integer, pointer or symbol.
func (d Datum) Word() int64 {
	return int64(binary.LittleEndian.Uint64(d.payload()))
}

// Buffer returns the bytes of a string, stack or address, and whether they were cut.
func (d Datum) Buffer() (data []byte, cut bool) {
	p := d.payload()
	length := min(int(binary.LittleEndian.Uint32(p[BufferLength:])), d.Type.Cap)
	return p[BufferBytes : BufferBytes+length], p[BufferCut] != 0
}

// Field returns field i of a record.
func (d Datum) Field(i int) Datum {
	return Datum{&d.Type.Fields[i].Type, d.Memory[fieldOffset(d.Type, i):]}
}

// SetTag sets the alternative, which must be one of the type's.
func (d Datum) SetTag(tag Tag) {
	if d.Type.PayloadOffset() != 0 {
		d.Memory[0] = byte(tag)
	}
}

// SetWord sets an integer, pointer or symbol in zeroed memory.
func (d Datum) SetWord(word int64) {
	d.SetTag(TagPayload)
	binary.LittleEndian.PutUint64(d.payload(), uint64(word))
}

// SetBuffer sets a string, stack or address in zeroed memory. It must fit.
func (d Datum) SetBuffer(data string, cut bool) {
	d.SetTag(TagPayload)
	p := d.payload()
	binary.LittleEndian.PutUint32(p[BufferLength:], uint32(len(data)))
	if cut {
		p[BufferCut] = 1
	}
	copy(p[BufferBytes:], data)
}

func (d Datum) payload() []byte { return d.Memory[payloadOffset(d.Type):] }
