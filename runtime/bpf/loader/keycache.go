package loader

import (
	"bytes"
	"encoding/binary"
	"slices"

	"gtr/compiler/object"
	"gtr/compiler/types"
)

// This file makes a generation of a KeyCache look like a hash map to those who read it. The one
// difference is that a key is visited once for each CPU that has it.

// cachedEntries turns a function that visits keys and values into one that visits the slots of
// the map. It returns visit itself if the map is no cache.
func (m *Map) cachedEntries(visit func(key, value []byte)) func(index, slots []byte) {
	if m.Spec.CachedKey == 0 {
		return visit
	}
	return func(_, slots []byte) {
		for slot := range slices.Chunk(slots, m.Spec.ValueSize) {
			if entry := slot[types.WordSize:]; binary.NativeEndian.Uint64(slot) == object.SlotReady {
				visit(entry[:m.Spec.CachedKey], entry[m.Spec.CachedKey:])
			}
		}
	}
}

// getCached returns a key's values from all the CPUs that have it, one after another.
func (m *Map) getCached(key []byte) (values []byte, _ error) {
	slots, err := m.lookUp(binary.NativeEndian.AppendUint32(nil, object.CacheSlot(key)))
	m.cachedEntries(func(other, value []byte) {
		if bytes.Equal(other, key) {
			values = append(values, value...)
		}
	})(nil, slots)
	return values, err
}
