// Package memo has a map for lookups that mostly repeat the one before, as those
// for each record of a flood do.
package memo

// A Map gives the zero value for a key that it lacks. The zero Map is empty.
type Map[K comparable, V any] struct {
	all map[K]V
	// The latest entry that was used. At first it is right too: the zero key has nothing.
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
