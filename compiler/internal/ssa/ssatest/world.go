// Package ssatest supports the tests of the passes and the back end. It generates random programs
// in the intermediate form, and interprets them to find out what they must do. Only tests may
// import it.
package ssatest

import (
	"math"
	"math/rand/v2"

	"gtr/compiler/object"
)

// The sizes of what programs work on.
const (
	ContextWords = 12 // the most that a raw tracepoint has; the last is World.UserAddress
	OutputSize   = 256
	TableSize    = 1024
	EntrySize    = 64
	UserSize     = 256
)

// Maps are the maps of a program.
type Maps struct {
	Output *object.Map // one value, whose last word counts skips
	Table  *object.Map // one value, which no program writes
	Hash   *object.Map
}

// NewMaps describes the maps.
func NewMaps() Maps {
	return Maps{
		Output: &object.Map{Name: "output", Role: object.Private, Type: object.Array, KeySize: 4, ValueSize: OutputSize, MaxEntries: 1},
		Table:  &object.Map{Name: "table", Role: object.Private, Type: object.Array, KeySize: 4, ValueSize: TableSize, MaxEntries: 1},
		Hash:   &object.Map{Name: "hash", Role: object.Private, Type: object.Hash, KeySize: 8, ValueSize: EntrySize, MaxEntries: 64},
	}
}

// A World is what a run starts from. The output is zero and the hash empty.
type World struct {
	Context [ContextWords]uint64
	Table   [TableSize]byte
	// User is the last bytes of a page, after which none can be read.
	User [UserSize]byte
}

// NewWorld returns random inputs, with the user's memory at an address.
func NewWorld(seed, userAddress uint64) *World {
	r, w := rand.New(rand.NewPCG(seed, 1)), &World{}
	for i := range w.Context {
		w.Context[i] = uint64(integer(r))
	}
	w.Context[ContextWords-1] = userAddress
	for _, memory := range [][]byte{w.Table[:], w.User[:]} {
		for i := range memory {
			memory[i] = byte(r.Uint32())
		}
	}
	return w
}

// An Outcome is all that a run leaves behind.
type Outcome struct {
	Result uint32
	Output [OutputSize]byte
	Hash   map[uint64][EntrySize]byte
}

func integer(r *rand.Rand) int64 {
	switch r.IntN(4) {
	case 0:
		return int64(r.Uint64())
	case 1:
		edges := []int64{math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, math.MaxUint32, 0, 32, 64}
		return edges[r.IntN(len(edges))] + r.Int64N(3) - 1
	case 2:
		return 1<<r.IntN(64) - r.Int64N(2)
	}
	return r.Int64N(12) - 3
}
