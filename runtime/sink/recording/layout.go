package recording

import (
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/stack/addrspace"
)

// These limit what a damaged recording can make gtr allocate. They are far above what a probe can emit.
const (
	maxBody   = 1 << 20
	maxFields = 1 << 12
)

func layoutOf(key types.Key, t types.Type) layout {
	l := layout{Name: text(key.Name), Index: key.Index, Kind: t.Kind.String(), Nil: t.Nil, False: t.False, True: t.True, Cap: t.Cap, Form: t.Form, Shown: t.Shown}
	for _, field := range t.Fields {
		l.Fields = append(l.Fields, layoutOf(field.Key, field.Type))
	}
	return l
}

// parse returns the type, and whether a probe could have such a type. It subtracts each field from left.
func (l layout) parse(left *int) (t types.Type, ok bool) {
	t = types.Type{Nil: l.Nil, False: l.False, True: l.True, Cap: l.Cap, Form: l.Form, Shown: l.Shown}
	for ; t.Kind.String() != l.Kind; t.Kind++ {
		if t.Kind == types.Record {
			return t, false
		}
	}
	for _, field := range l.Fields {
		fieldType, ok := field.parse(left)
		if !ok || field.Index < 0 || field.Index > maxFields {
			return t, false
		}
		t.Fields = append(t.Fields, types.Field{Key: types.Key{Name: string(field.Name), Index: field.Index}, Type: fieldType})
	}
	*left--
	return t, *left >= 0 && 0 <= t.Cap && t.Cap <= maxBody && (t.Kind == types.Record || t.Fields == nil) && (t.Kind != types.Copy || t.Form.Measure())
}

// isSample reports whether a type has only the fields of a sample, each of the right kind.
func isSample(t *types.Type) bool {
	kinds := map[string]types.Kind{
		object.SampleComm: types.String, object.SampleIP: types.Int, object.SampleSymbol: types.Symbol,
		object.SampleAddr: types.Int, object.SamplePeriod: types.Int, object.SampleRaw: types.String,
		object.SampleKernelStack: types.Stack, object.SampleUserStack: types.Stack,
		object.SampleArgs: types.Record, object.SampleData: types.Record, object.ContainerField: types.Container,
	}
	for _, field := range t.Fields {
		kind, known := kinds[field.Key.Name]
		if got := field.Type.Kind; !known || got != kind && got != types.None && (kind != types.Int || got != types.Pointer) {
			return false
		}
	}
	return t.FieldIndex(types.Key{Name: object.SampleComm}) >= 0
}

// canBeInvalid reports whether some byte patterns are not valid values of a type.
func canBeInvalid(t *types.Type) bool { return t.PayloadOffset() != 0 || t.Kind == types.Stack }

func isValid(d types.Datum) bool {
	tag := d.Tag()
	if tag == types.TagPayload && d.Type.Kind == types.Stack {
		words, _ := d.Buffer()
		return len(words)%types.WordSize == 0
	}
	return tag < types.TagPayload || tag == types.TagPayload && d.Type.Kind != types.None
}

func frameOf(f addrspace.Frame) frame {
	return frame{text(f.Name), text(f.Module), text(f.Path), text(f.File), text(f.Language), f.BuildID, f.Offset, f.FileOffset, f.Address, f.Line, f.Inlined, f.Hidden}
}

func (f frame) parse() addrspace.Frame {
	return addrspace.Frame{
		Name: string(f.Name), Module: string(f.Module), Path: string(f.Path), File: string(f.File), BuildID: f.BuildID,
		Offset: f.Offset, FileOffset: f.FileOffset, Address: f.Address, Line: f.Line, Inlined: f.Inlined, Hidden: f.Hidden, Language: string(f.Language),
	}
}
