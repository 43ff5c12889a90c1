package sema

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type testKey int

func (k testKey) number() int { return int(k) }

func TestTriesAgreeWithArrays(t *testing.T) {
	type version struct {
		trie   *trie[testKey, int]
		values [200]int
	}
	random, versions := rand.New(rand.NewPCG(1, 2)), []version{{}}
	recent := func() version { return versions[max(len(versions)-1-random.IntN(8), 0)] }
	for range 3000 {
		v, other := recent(), recent()
		key, value := testKey(random.IntN(len(v.values))), random.IntN(3)
		v.trie, v.values[key] = v.trie.with(key, value), value
		versions = append(versions, v)
		unshared := v.trie.unshared(other.trie, nil)
		for i, want := range v.values {
			if got := v.trie.get(testKey(i)); got != want || other.trie.get(testKey(i)) != other.values[i] {
				t.Fatalf("key %d has %d, not %d, or an older version has changed", i, got, want)
			}
			if want != other.values[i] && !slices.Contains(unshared, testKey(i)) {
				t.Fatalf("key %d differs, and is not among %v", i, unshared)
			}
		}
	}
}
