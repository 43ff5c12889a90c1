package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
)

// A Shared is a shared{}. Each of its 64-bit words is read and written whole.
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

// fieldWords returns a field's type and memory.
func fieldWords(kernel *loader.Map, record *types.Type, key types.Key) (*types.Type, loader.Words) {
	i := record.FieldIndex(key)
	t := &record.Fields[i].Type
	return t, kernel.Words()[record.FieldOffset(i)/types.WordSize:][:t.Size()/types.WordSize]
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
	t, words := fieldWords(s.store.pool.ByState(s.Decl.State), &s.Decl.Shape.Value, s.Fields[i])
	memory := make([]byte, 0, t.Size())
	for i := range words {
		memory = binary.LittleEndian.AppendUint64(memory, words[i].Load())
	}
	return s.store.decode(t, memory)
}

// Set assigns Fields[i].
func (s *Shared) Set(i int, value capture.Value) error {
	if s.Decl.Shape != nil {
		s.store.checkOne(s.Decl, capture.Int(i), value, func() capture.Value { return s.get(i) })
		return s.store.writeField(s.store.pool.ByState(s.Decl.State), &s.Decl.Shape.Value, s.Fields[i], value)
	}
	if _, err := capture.TypeOf(value); err != nil {
		return fmt.Errorf("field %s: %w", s.Fields[i], err)
	}
	s.Decl.contents[i].Value = value
	return nil
}

func (s *Store) writeField(kernel *loader.Map, record *types.Type, key types.Key, value capture.Value) error {
	t, words := fieldWords(kernel, record, key)
	memory, err := s.encode(t, value)
	if err != nil {
		return fmt.Errorf("field %s: %w", key, err)
	}
	// Backwards, so that a probe that sees a new tag or length sees what it covers.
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
