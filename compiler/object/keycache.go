package object

import (
	"encoding/binary"

	"gtr/compiler/types"
)

// A lookup in a hash map is most of what a count by key costs beyond getting to the probe. So an
// aggregation may have a KeyCache in front of its tiers: a per-CPU array in which each key has just
// one slot that it can use. The first key to come takes a slot until the next drain, and its
// updates on that CPU go nowhere else. Other keys go on to the tiers. The host adds it all up.
//
// A slot is a word that holds its state, and then a key and a cell, as in the aggregation's hash.

// The states of a slot.
const (
	SlotFree = iota
	SlotFilling
	SlotReady
)

// The shape of a KeyCache.
const (
	CacheBits    = 6 // it has 1<<CacheBits slots
	MaxCachedKey = 4 * types.WordSize
	// CacheFactor spreads keys over the slots. It is 2^64 divided by the square of the golden ratio.
	CacheFactor = 0x61c8864680b583eb
)

// CacheSlot returns the index of a key's slot.
func CacheSlot(key []byte) uint32 {
	var sum uint64
	for ; len(key) > 0; key = key[types.WordSize:] {
		sum += binary.LittleEndian.Uint64(key)
	}
	return uint32(sum * CacheFactor >> (64 - CacheBits))
}
