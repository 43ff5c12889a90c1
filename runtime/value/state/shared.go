package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// A Shared is what shared{} makes. Each of its 64-bit words is read and written atomically.
type Shared struct {
	Decl *Decl
	// Fields never changes.
	Fields []types.Key

	store *Store
}

// NewShared returns a shared record with the given fields and their first values.
func (s *Store) NewShared(declared *capture.State, fields *capture.Table) (*Shared, error) {
	decl := s.declare(declared)
	record, err := capture.TypeOf(fields)
	if err != nil {
		return nil, err
	}
	decl.contents = slices.Clone(fields.Entries)
	shared := &Shared{Decl: decl, store: s}
	for _, field := range record.Fields {
		shared.Fields = append(shared.Fields, field.Key)
	}
	return shared, nil
}

// fieldWords returns the memory of one field in the kernel's map.
func (s *Store) fieldWords(state *capture.State, field *value.Plan) loader.Words {
	return s.config.Pool.ByState(state).Words()[field.Offset/types.WordSize:][:field.Type.Size()/types.WordSize]
}

// field returns the plan of Fields[i], once the record is in the kernel.
func (s *Shared) field(i int) *value.Plan {
	return &s.Decl.value.Fields[s.Decl.Shape.Value.FieldIndex(s.Fields[i])]
}

// Get returns the value of Fields[i].
func (s *Shared) Get(i int) capture.Value {
	value := s.get(i)
	s.store.noteOne(s.Decl, capture.Int(i), value)
	return value
}

func (s *Shared) get(i int) capture.Value {
	if s.Decl.Shape == nil {
		return s.Decl.contents[i].Value
	}
	field := s.field(i)
	words := s.store.fieldWords(s.Decl.State, field)
	// The plan counts from the start of the record, so the field's copy starts at its offset.
	memory := make([]byte, field.Offset, field.Offset+len(words)*types.WordSize)
	for i := range words {
		memory = binary.LittleEndian.AppendUint64(memory, words[i].Load())
	}
	return s.store.config.Codec.Decode(field, memory)
}

// Set assigns Fields[i].
func (s *Shared) Set(i int, value capture.Value) error {
	if s.Decl.Shape != nil {
		s.store.checkOne(s.Decl, capture.Int(i), value, func() capture.Value { return s.get(i) })
		return s.store.writeField(s.Decl.State, s.field(i), value)
	}
	if _, err := capture.TypeOf(value); err != nil {
		return fmt.Errorf("field %s: %w", s.Fields[i], err)
	}
	s.Decl.contents[i].Value = value
	return nil
}

func (s *Store) writeField(state *capture.State, field *value.Plan, v capture.Value) error {
	memory, err := s.encode(field.Type, v)
	if err != nil {
		return fmt.Errorf("field %s: %w", field.Key, err)
	}
	// The tag and the length come first in memory. Writing them last means that a probe
	// which sees the new ones also sees the bytes that they describe.
	words := s.fieldWords(state, field)
	for i := len(words) - 1; i >= 0; i-- {
		words[i].Store(binary.LittleEndian.Uint64(memory[i*types.WordSize:]))
	}
	return nil
}

// Record returns a copy of all the fields.
func (s *Shared) Record() *capture.Table {
	record := &capture.Table{}
	for i, key := range s.Fields {
		if value := s.Get(i); value != nil {
			record.Add(capture.KeyOfField(key), value)
		}
	}
	return record
}
