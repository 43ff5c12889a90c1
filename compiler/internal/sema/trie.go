package sema

// A trie is a persistent map: a changed copy shares all other entries with the original. So it
// costs nothing to split a path, and merging two paths costs only as much as they have changed. The
// nil trie is empty, and a missing key has the zero value.
type trie[K numbered, V comparable] struct {
	key      K
	value    V
	branches [1 << trieBits]*trie[K, V] // by the next bits of a key's number
}

const trieBits = 2

// A numbered key has a unique number.
type numbered interface {
	comparable
	number() int
}

func (t *trie[K, V]) get(key K) (none V) {
	for bits := key.number(); t != nil; bits >>= trieBits {
		if t.key == key {
			return t.value
		}
		t = t.branches[bits%len(t.branches)]
	}
	return none
}

func (t *trie[K, V]) with(key K, value V) *trie[K, V] { return t.put(key, value, key.number()) }

func (t *trie[K, V]) put(key K, value V, bits int) *trie[K, V] {
	if t == nil {
		return &trie[K, V]{key: key, value: value}
	}
	changed := *t
	if branch := &changed.branches[bits%len(t.branches)]; t.key == key {
		changed.value = value
	} else {
		*branch = (*branch).put(key, value, bits>>trieBits)
	}
	return &changed
}

// unshared appends to keys every key whose value differs between two tries. It may also append
// others that were added since the tries diverged, and may append a key twice.
func (t *trie[K, V]) unshared(other *trie[K, V], keys []K) []K {
	switch {
	case t == other:
		return keys
	case t == nil:
		return other.unshared(nil, keys)
	case other == nil:
		other, keys = &trie[K, V]{}, append(keys, t.key)
	case other.key != t.key:
		keys = append(keys, t.key, other.key)
	case other.value != t.value:
		keys = append(keys, t.key)
	}
	for i, branch := range t.branches {
		keys = branch.unshared(other.branches[i], keys)
	}
	return keys
}
