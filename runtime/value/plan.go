package value

import (
	"encoding/binary"

	"gtr/compiler/types"
)

// A Plan says where a value lies in a record's bytes. For a value that is a record
// itself, it holds the plans of its fields.
//
// A field's offset depends on the sizes of all the fields before it. A Plan is made once
// for a type, so that no reader of millions of records has to add those up again.
type Plan struct {
	// Key is the field's name or position. It is zero for the outermost value.
	Key  types.Key
	Type *types.Type
	// Offset counts from the start of the outermost value.
	Offset int
	Fields []Plan
}

// NewPlan returns the plan of a type.
func NewPlan(t *types.Type) *Plan {
	plan := &Plan{Type: t}
	plan.addFields()
	return plan
}

func (p *Plan) addFields() {
	p.Fields = make([]Plan, len(p.Type.Fields))
	for i := range p.Fields {
		field := &p.Type.Fields[i]
		p.Fields[i] = Plan{Key: field.Key, Type: &field.Type, Offset: p.Offset + p.Type.FieldOffset(i)}
		p.Fields[i].addFields()
	}
}

// In returns the value within the bytes of the outermost one.
func (p *Plan) In(memory []byte) types.Datum {
	return types.Datum{Type: p.Type, Memory: memory[p.Offset:]}
}

// AppendIdentity appends bytes that are equal for two values of the plan exactly if the values are.
// Unlike the value's own bytes, they leave out the unused room of its buffers.
func (p *Plan) AppendIdentity(dst, memory []byte) []byte {
	d := p.In(memory)
	switch dst = append(dst, byte(d.Tag())); {
	case d.Type.Kind.IsWord():
		return binary.LittleEndian.AppendUint64(dst, uint64(d.Word()))
	case d.Type.Kind.IsBuffer():
		data, _ := d.Buffer()
		return append(dst, d.Memory[d.Type.PayloadOffset():][:types.BufferBytes+len(data)]...)
	}
	for i := range p.Fields {
		dst = p.Fields[i].AppendIdentity(dst, memory)
	}
	return dst
}

// Field returns the plan of the field with a name, or nil if there is none.
func (p *Plan) Field(name string) *Plan {
	if i := p.Type.FieldIndex(types.Key{Name: name}); i >= 0 {
		return &p.Fields[i]
	}
	return nil
}

// Select returns p and the plans at any depth within it, as far as their types pass a test.
func (p *Plan) Select(passes func(*types.Type) bool) (selected []*Plan) {
	if passes(p.Type) {
		selected = append(selected, p)
	}
	for i := range p.Fields {
		selected = append(selected, p.Fields[i].Select(passes)...)
	}
	return selected
}
