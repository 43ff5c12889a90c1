package lower

import (
	"encoding/binary"

	"gtr/compiler/capture"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/types"
)

// A value is a Lua value in the intermediate form. Unless its tag is TagPayload, all its other
// parts are zero.
type value struct {
	types.Type
	tag  *ssa.Value
	word *ssa.Value // a word, or a buffer's length
	cut  *ssa.Value // 1 if a buffer was truncated, else 0
	// A buffer's bytes are the constant text if data is nil. Otherwise data points to a slot that
	// is written once, and padded with zeros up to room().
	data   *ssa.Value
	text   string
	fields []value
}

func (v value) room() int { return types.RoundUp(v.Cap) }

// blank returns a value of type t with a tag and no payload.
func (p *Program) blank(t types.Type, tag types.Tag) value {
	v := value{Type: t, tag: p.Const(int64(tag)), word: p.Const(0), cut: p.Const(0)}
	for _, field := range t.Fields {
		v.fields = append(v.fields, p.blank(field.Type, 0))
	}
	return v.withFixedTag(p)
}

// withFixedTag makes the tag a constant if the type allows only one.
func (v value) withFixedTag(p *Program) value {
	if tag, fixed := v.FixedTag(); fixed {
		v.tag = p.Const(int64(tag))
	}
	return v
}

func (p *Program) wordValue(t types.Type, word *ssa.Value) value {
	v := p.blank(t, types.TagPayload)
	v.word = word
	return v
}

// presentIf makes v nil if cond is 0. Its payload must be zero in that case.
func (p *Program) presentIf(cond *ssa.Value, v value) value {
	v.tag = p.Immediate(ssa.OpOr, cond, int64(types.TagNil))
	return v.withFixedTag(p)
}

func (p *Program) boolean(cond *ssa.Value) value {
	v := p.blank(types.Boolean(), 0)
	v.tag = cond
	return v
}

func (p *Program) buffer(t types.Type, data, length, cut *ssa.Value) value {
	v := p.wordValue(t, length)
	v.data, v.cut = data, cut
	return v
}

func (p *Program) truthy(v value) *ssa.Value { return p.Immediate(ssa.OpAnd, v.tag, 1) }

func (p *Program) hasTag(v value, tag types.Tag) *ssa.Value {
	switch {
	case tag == types.TagNil && !v.False, tag == types.TagFalse && !v.Nil:
		return p.Not(p.truthy(v))
	case tag == types.TagPayload && !v.True, tag == types.TagTrue && v.Kind == types.None:
		return p.truthy(v)
	}
	return p.Immediate(ssa.OpEq, v.tag, int64(tag))
}

func (p *Program) constant(t types.Type, k capture.Value) value {
	v := p.blank(t, types.TagPayload)
	switch k := k.(type) {
	case capture.Int:
		v.word = p.Const(int64(k))
	case capture.Pointer:
		v.word = p.Const(int64(k))
	case capture.Container:
		v.word = p.Const(int64(k.Cgroup))
	case capture.String:
		v.text, v.word = string(k), p.Const(int64(len(k)))
	case capture.Packed:
		v.text, v.word = k.Data, p.Const(int64(len(k.Data)))
		if k.Cut {
			v.cut = p.Const(1)
		}
	case *capture.Table:
		for i, field := range t.Fields {
			v.fields[i] = p.constant(field.Type, k.Get(capture.KeyOfField(field.Key)))
		}
	}
	return v
}

// as converts v to the type t, which must hold every value that v can have here.
func (p *Program) as(t types.Type, v value) value {
	if v.Kind == types.None || t.Kind == types.None {
		wide := p.blank(t, 0)
		wide.tag = v.tag
		return wide.withFixedTag(p)
	}
	fields := make([]value, len(t.Fields))
	for i, field := range t.Fields {
		if j := v.FieldIndex(field.Key); j >= 0 {
			fields[i] = p.as(field.Type, v.fields[j])
		} else {
			fields[i] = p.blank(field.Type, types.TagNil)
		}
	}
	t.Cap = v.Cap // the bytes stay where they are
	v.Type, v.fields = t, fields
	return v.withFixedTag(p)
}

// bytes returns a pointer to a buffer's bytes.
func (p *Program) bytes(v value) *ssa.Value {
	if v.data != nil {
		return v.data
	}
	if v.text == "" {
		return p.zeros()
	}
	return p.Global(p.pooledText(v.text))
}

func (p *Program) zeros() *ssa.Value { return p.Global(p.poolMap(), 0) }

// alignedWord returns word i of a buffer, which is 0 past its room.
func (p *Program) alignedWord(v value, i int) *ssa.Value {
	offset := i * types.WordSize
	switch {
	case v.data != nil && offset < v.room():
		return p.Load(v.data, offset, types.WordSize)
	case v.data == nil && offset < len(v.text):
		var word [types.WordSize]byte
		copy(word[:], v.text[offset:])
		return p.Const(int64(binary.LittleEndian.Uint64(word[:])))
	}
	return p.Const(0)
}
