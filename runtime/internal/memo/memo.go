// Package memo has a map that remembers its last lookup. It is quicker than a plain map when
// most lookups repeat the previous key, as they do in a burst of similar records. It imports
// nothing.
package memo

// A Map returns the zero value for a key that it lacks. The zero Map is empty and ready to
// use. It is not safe for concurrent use, even for reading.
type Map[K comparable, V any] struct {
	all map[K]V
	// key and value are the entry that was used last. Their zero values are correct for an
	// empty map.
	key   K
	value V
}

// Get returns a key's value.
func (m *Map[K, V]) Get(key K) V {
	if key != m.key {
		m.key, m.value = key, m.all[key]
	}
	return m.value
}

// Set gives a key its value.
func (m *Map[K, V]) Set(key K, value V) {
	if m.all == nil {
		m.all = map[K]V{}
	}
	m.all[key], m.key, m.value = value, key, value
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.all) }

// Clear removes all keys.
func (m *Map[K, V]) Clear() {
	clear(m.all)
	*m = Map[K, V]{all: m.all}
}
