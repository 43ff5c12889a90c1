package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"gtr/compiler/types"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/value"
)

// An argument is a tracepoint's field, and its place in a sample's args.
type argument struct {
	kernel.Field
	plan *value.Plan
}

// argumentsOf parses a tracepoint's format. The type has the same fields as a probe's args would.
func argumentsOf(text string) (t types.Type, args []argument, err error) {
	format, err := kernel.ParseFormat(text)
	if err != nil {
		return t, nil, err
	}
	const mostFields = 256
	if len(format.Fields) > mostFields {
		return t, nil, errors.New("too many fields")
	}
	t.Kind = types.Record
	for _, field := range format.Fields {
		if !strings.HasPrefix(field.Name, "common_") && field.Name != "__syscall_nr" {
			t.Fields = append(t.Fields, types.Field{Key: types.Key{Name: field.Name}, Type: typeOf(field)})
			args = append(args, argument{Field: field})
		}
	}
	return t, args, nil
}

func isChars(f kernel.Field) bool { return strings.TrimPrefix(f.Type, "const ") == "char" }

func typeOf(f kernel.Field) types.Type {
	const longestArray, dynamicLength = 16, 256
	switch {
	case f.Shape == kernel.DataLoc || f.Shape == kernel.RelLoc:
		return types.Text(dynamicLength)
	case f.Shape == kernel.Array && f.Length > 0 && f.Length <= longestArray && f.Size > f.Length && f.Size <= f.Length*types.WordSize:
		array := types.Type{Kind: types.Record}
		for i := range int(f.Length) {
			array.Fields = append(array.Fields, types.Field{Key: types.Key{Index: i + 1}, Type: types.Integer()})
		}
		return array
	case f.Shape == kernel.Array || f.Size > types.WordSize:
		return types.Text(min(int(f.Size), types.MaxString))
	case f.Type == "bool":
		return types.Boolean()
	case strings.HasSuffix(f.Type, "*"):
		return types.VoidPointer().OrNil()
	}
	return types.Integer()
}

// copy copies the argument from the kernel's raw record. Bytes past the record's end read as zero.
func (a *argument) copy(body, raw []byte) {
	cut := func(offset, size uint32) []byte {
		return raw[min(int(offset), len(raw)):min(int(offset)+int(size), len(raw))]
	}
	to, data := a.plan.In(body), cut(a.Offset, a.Size)
	switch number := a.number(data); to.Type.Kind {
	case types.String:
		switch a.Shape {
		case kernel.DataLoc:
			data = cut(uint32(uint16(number)), uint32(number)>>16)
		case kernel.RelLoc:
			data = cut(a.Offset+a.Size+uint32(uint16(number)), uint32(number)>>16)
		}
		if isChars(a.Field) {
			data, _, _ = bytes.Cut(data, []byte{0})
		}
		setBytes(to, data)
	case types.Record:
		for i, size := uint32(0), a.Size/a.Length; i < a.Length; i++ {
			a.plan.Fields[i].In(body).SetWord(a.number(cut(a.Offset+i*size, size)))
		}
	case types.None:
		if number != 0 {
			to.SetTag(types.TagTrue)
		}
	default:
		if to.SetWord(number); number == 0 && to.Type.Nil {
			to.SetTag(types.TagNil)
		}
	}
}

func (a *argument) number(data []byte) int64 {
	var n int64
	size := min(len(data), types.WordSize)
	if size == types.WordSize {
		n = int64(binary.LittleEndian.Uint64(data))
	} else {
		for i, b := range data {
			n |= int64(b) << (8 * i)
		}
	}
	unused := 8 * (types.WordSize - size)
	if a.Signed {
		return n << unused >> unused
	}
	// A system call's arguments are all whole registers, whatever their type.
	if a.Type == "int" {
		return int64(int32(n))
	}
	return n
}
