package object

import "gtr/compiler/types"

// A flight recorder is an array of slots, which programs fill in turn and the host reads only after
// a flush. The kernel's own ring that overwrites is too new for Linux 6.1. Each event takes the next
// number from one count for all CPUs, and that number selects its slot.
//
// The host reads some time after a flush, by when a flood would have overwritten everything. So the
// array has two halves, and a flush freezes the one in use and sends programs to the other. If that
// one is still frozen, the flush leaves them where they are, and the host counts what it misses.

// The offsets of the 64-bit words in a RecorderHead map, which is one mapped value.
const (
	// RecorderNext is the number of the next event, plus RecorderHalf while the second half is in use.
	RecorderNext = iota * types.WordSize
	// RecorderFrozen is 1 from a flush that has changed halves until the host has read that flush.
	RecorderFrozen
	// RecorderHalfSlots is the number of slots in a half. The host sets it.
	RecorderHalfSlots
	RecorderHeadSize
)

// RecorderHalf is the top bit of the word at RecorderNext. Adding it changes halves.
const RecorderHalf = -1 << 63

// SpareSlots is how many more slots a half has than the events that it must keep. A program that is
// preempted in a slot keeps it, and the numbers that select that slot meanwhile go unused.
const SpareSlots = 256

// The offsets in a value of a RecorderSlots map, which is a mapped array.
const (
	// SlotStamp is 0, or 1 plus the event's number, shifted left by StampShift.
	SlotStamp = iota * types.WordSize
	SlotLength
	SlotRecord
)

// The low bits of a stamp.
const (
	StampWriting   = 1 << iota // a program is writing the slot
	StampDelivered             // set by the host
	StampShift     = iota
)
