package state

import (
	"errors"
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// A Map is what map() makes. It stores copies of its keys and values.
type Map struct {
	Decl *Decl

	store *Store
	index map[string]int // of Decl.contents, by value.Identity
}

// NewMap returns an empty map.
func (s *Store) NewMap(declared *capture.State) *Map {
	decl := s.declare(declared)
	return &Map{Decl: decl, store: s, index: map[string]int{}}
}

// kernel returns nil while the map lives on the host.
func (m *Map) kernel() *loader.Tiers {
	if m.Decl.Shape == nil {
		return nil
	}
	m.index = nil
	return m.Decl.maps
}

func (m *Map) decodeKey(memory []byte) capture.Value {
	return m.store.config.Codec.Decode(m.Decl.key, memory)
}

func (m *Map) decodeValue(memory []byte) capture.Value {
	return m.store.config.Codec.Decode(m.Decl.value, memory)
}

// Get returns a key's value, or nil.
func (m *Map) Get(key capture.Value) (capture.Value, error) {
	value, err := m.get(key)
	m.store.noteOne(m.Decl, key, value)
	return value, err
}

func (m *Map) get(key capture.Value) (capture.Value, error) {
	kernel := m.kernel()
	if kernel == nil {
		if i, found := m.index[value.Identity(key)]; found {
			return m.Decl.contents[i].Value, nil
		}
		return nil, nil
	}
	// A key that cannot be encoded cannot be in the map.
	keys, _ := m.store.config.Codec.Encodings(&m.Decl.Shape.Key, key)
	_, v, err := find(kernel, keys)
	if v == nil {
		return nil, err
	}
	return m.decodeValue(v), nil
}

// find returns the first of keys that the map has, with its value.
func find(kernel *loader.Tiers, keys [][]byte) (key, value []byte, err error) {
	for _, key := range keys {
		if value, err := kernel.Get(key); value != nil || err != nil {
			return key, value, err
		}
	}
	return nil, nil, nil
}

// Set stores a value, or with nil removes the key. It returns loader.ErrFull if
// there is no room.
func (m *Map) Set(key, v capture.Value) error {
	m.store.checkOne(m.Decl, key, v, func() capture.Value {
		current, _ := m.get(key) // the write meets the same error
		return current
	})
	kernel := m.kernel()
	switch {
	case kernel == nil && v == nil:
		m.removeFromHost(value.Identity(key))
		return nil
	case kernel == nil:
		return m.setOnHost(key, v)
	case v != nil:
		return m.store.put(kernel, m.Decl.Shape, key, v)
	}
	keys, _ := m.store.config.Codec.Encodings(&m.Decl.Shape.Key, key)
	var err error
	for _, key := range keys {
		err = errors.Join(err, kernel.Delete(key))
	}
	return err
}

func (s *Store) put(kernel *loader.Tiers, shape *capture.Shape, key, value capture.Value) error {
	keys, err := s.config.Codec.Encodings(&shape.Key, key)
	if err != nil {
		return fmt.Errorf("wrong key: %w", err)
	}
	memory, err := s.encode(&shape.Value, value)
	if err != nil {
		return fmt.Errorf("wrong value: %w", err)
	}
	if len(keys) > 1 {
		if present, _, _ := find(kernel, keys); present != nil {
			keys[0] = present
		}
	}
	return kernel.Put(keys[0], memory)
}

func (m *Map) setOnHost(key, v capture.Value) error {
	if _, err := capture.TypeOf(key); err != nil {
		return fmt.Errorf("wrong key: %w", err)
	}
	if _, err := capture.TypeOf(v); err != nil {
		return fmt.Errorf("wrong value: %w", err)
	}
	identity := value.Identity(key)
	if i, found := m.index[identity]; found {
		m.Decl.contents[i].Value = v
		return nil
	}
	if len(m.Decl.contents) >= m.Decl.Capacity {
		if !m.Decl.LRU {
			return loader.ErrFull
		}
		m.evict()
	}
	m.index[identity] = len(m.Decl.contents)
	m.Decl.contents = append(m.Decl.contents, capture.Entry{Key: key, Value: v})
	return nil
}

// evict drops the oldest sixteenth of the keys. The kernel's LRU maps also evict several at a time.
func (m *Map) evict() {
	old := m.Decl.contents
	m.Decl.contents = slices.Clone(old[len(old)/16+1:])
	clear(m.index)
	for i, entry := range m.Decl.contents {
		m.index[value.Identity(entry.Key)] = i
	}
}

func (m *Map) removeFromHost(identity string) {
	i, found := m.index[identity]
	if !found {
		return
	}
	contents := m.Decl.contents
	last := len(contents) - 1
	m.index[value.Identity(contents[last].Key)] = i
	delete(m.index, identity)
	contents[i], m.Decl.contents = contents[last], contents[:last]
}

// Rows returns a snapshot that has each key once.
func (m *Map) Rows() (rows []Row, err error) {
	kernel := m.kernel()
	if kernel == nil {
		for _, entry := range m.Decl.contents {
			rows = append(rows, Row{Key: entry.Key, Value: entry.Value})
		}
		return rows, nil
	}
	err = kernel.Each(func(key, value []byte) {
		rows = append(rows, Row{Key: m.decodeKey(key), Value: m.decodeValue(value)})
	})
	m.store.noteAll(m.Decl, rows)
	return rows, err
}

// Len returns the number of keys.
func (m *Map) Len() (n int, err error) {
	kernel := m.kernel()
	if kernel == nil {
		return len(m.Decl.contents), nil
	}
	err = kernel.Each(func(_, _ []byte) { n++ })
	return n, err
}

// Clear removes every key.
func (m *Map) Clear() error {
	if kernel := m.kernel(); kernel != nil {
		read := m.store.takeFullRead(m.Decl)
		return kernel.Take(func(key, v []byte) {
			if read != nil {
				seen := read.values()[value.Identity(m.decodeKey(key))]
				m.store.reportIf(m.Decl, value.Identity(seen) != value.Identity(m.decodeValue(v)))
			}
		})
	}
	m.Decl.contents = nil
	clear(m.index)
	return nil
}
