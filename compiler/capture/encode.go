package capture

import (
	"errors"
	"fmt"
	"math"

	"gtr/compiler/types"
)

// Describe names a value's kind for a message, with its article.
func Describe(v Value) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case Bool:
		return "a boolean"
	case Int:
		return "an integer"
	case Float:
		return "a number with a fraction"
	case String:
		return "a string"
	case Pointer:
		return "a pointer"
	case Packed:
		return "a " + v.Kind.String()
	case Container:
		return "a container"
	case Builtin, *Function:
		return "a function"
	case *Table:
		return "a table"
	case *Event:
		return "an event"
	case *Counter:
		return "a counter"
	case *State:
		return "a " + v.Kind.String() + "()"
	case Opaque:
		return v.Description
	}
	return "a value"
}

// FieldKey returns the record field that a table's key stands for.
func FieldKey(key Value) (types.Key, bool) {
	switch key := key.(type) {
	case String:
		return types.Key{Name: string(key)}, true
	case Int:
		return types.Key{Index: int(key)}, key >= 1
	}
	return types.Key{}, false
}

// KeyOfField is the inverse of FieldKey.
func KeyOfField(key types.Key) Value {
	if key.Index == 0 {
		return String(key.Name)
	}
	return Int(key.Index)
}

// TypeOf returns the smallest type that holds v, or the reason why probes cannot store v.
func TypeOf(v Value) (types.Type, error) { return typeOf(v, 0, &typing{}) }

// TypeOfRead is TypeOf for a value that stands for one that a probe has read, and so may have floats.
func TypeOfRead(v Value) (types.Type, error) { return typeOf(v, 0, &typing{floats: true}) }

type typing struct {
	fields int
	floats bool
}

// typeOf counts fields as it goes and stops at the limit, since a table may hold another many
// times, or itself.
func typeOf(v Value, depth int, state *typing) (types.Type, error) {
	switch v := v.(type) {
	case nil:
		return types.Type{Nil: true}, nil
	case Bool:
		return types.Type{True: bool(v), False: !bool(v)}, nil
	case Int:
		return types.Integer(), nil
	case Float:
		if state.floats {
			return types.Type{Kind: types.Float}, nil
		}
	case Pointer:
		return types.VoidPointer(), nil
	case Container:
		return types.Type{Kind: types.Container}, nil
	case Packed:
		return types.Type{Kind: v.Kind, Cap: len(v.Data)}, nil
	case String:
		if len(v) > types.MaxString {
			return types.Type{}, fmt.Errorf("a string of %d bytes is past the limit of %d", len(v), types.MaxString)
		}
		return types.Text(len(v)), nil
	case *Table:
		return recordTypeOf(v, depth, state)
	}
	return types.Type{}, fmt.Errorf("%s cannot be stored", Describe(v))
}

func recordTypeOf(t *Table, depth int, state *typing) (types.Type, error) {
	if depth == types.MaxDepth {
		return types.Type{}, fmt.Errorf("a table nested more than %d deep cannot be stored", types.MaxDepth)
	}
	if state.fields += len(t.Entries); state.fields > types.MaxFields {
		return types.Type{}, types.ErrTooManyFields
	}
	if t.Meta != nil {
		return types.Type{}, errors.New("a table with a metatable cannot be stored")
	}
	record := types.Type{Kind: types.Record}
	for _, entry := range t.Entries {
		key, ok := FieldKey(entry.Key)
		if !ok {
			return types.Type{}, errors.New("a record's fields are names, or positions from 1")
		}
		fieldType, err := typeOf(entry.Value, depth+1, state)
		if err != nil {
			return types.Type{}, err
		}
		record.Fields = append(record.Fields, types.Field{Key: key, Type: fieldType})
	}
	return record, nil
}

// Encode writes v to zeroed memory, or says why v does not have that memory's type. It accepts an
// integer in place of a pointer, a symbol or a float.
func Encode(to types.Datum, v Value) error {
	t := to.Type
	switch v := v.(type) {
	case nil:
		if t.Nil {
			to.SetTag(types.TagNil)
			return nil
		}
	case Bool:
		if v && Bool(t.True) {
			to.SetTag(types.TagTrue)
			return nil
		}
		if !v && Bool(t.False) {
			to.SetTag(types.TagFalse)
			return nil
		}
	case Int:
		if t.Kind == types.Float {
			return Encode(to, Float(v))
		}
		if t.Kind.IsWord() {
			to.SetWord(int64(v))
			return nil
		}
	case Float:
		if t.Kind == types.Float {
			to.SetWord(int64(math.Float64bits(float64(v))))
			return nil
		}
	case Pointer:
		if t.Kind == types.Pointer {
			to.SetWord(int64(v))
			return nil
		}
	case Container:
		if t.Kind == types.Container {
			to.SetWord(int64(v.Cgroup))
			return nil
		}
	case String:
		if t.Kind == types.String {
			return encodeBuffer(to, Packed{Data: string(v)})
		}
	case Packed:
		if t.Kind == v.Kind {
			return encodeBuffer(to, v)
		}
	case *Table:
		if t.Kind == types.Record {
			return encodeRecord(to, v)
		}
	}
	return fmt.Errorf("got %s, want %s", Describe(v), t)
}

func encodeBuffer(to types.Datum, v Packed) error {
	if len(v.Data) > to.Type.Cap {
		return fmt.Errorf("got a %s of %d bytes, want at most %d", to.Type.Kind, len(v.Data), to.Type.Cap)
	}
	to.SetBuffer(v.Data, v.Cut)
	return nil
}

func encodeRecord(to types.Datum, t *Table) error {
	for _, entry := range t.Entries {
		if key, ok := FieldKey(entry.Key); !ok || to.Type.FieldIndex(key) < 0 {
			return fmt.Errorf("got a table with the field %v, want %s", entry.Key, to.Type)
		}
	}
	to.SetTag(types.TagPayload)
	for i, field := range to.Type.Fields {
		if err := Encode(to.Field(i), t.Get(KeyOfField(field.Key))); err != nil {
			return fmt.Errorf("field %s: %w", field.Key, err)
		}
	}
	return nil
}
