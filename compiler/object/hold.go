package object

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// While a thread or a goroutine is inside a span with the option hold, it is a holder, and its
// records wait for the call's verdict. The first of them wait in a buffer in the kernel, so
// dropping an ordinary call involves neither the rings nor the host. The others go through the
// rings in envelopes, and wait on the host. Those are the records that find no buffer or no room in
// it, and the ones that other threads add.

// The offsets of the 64-bit words in a value of the Holders map. Its key is a word that identifies
// the holder.
const (
	// HolderThread is the thread's id, or the id of a goroutine's process.
	HolderThread = iota * types.WordSize
	// HolderDepth counts the calls that it is inside. It is 0 in an entry that is being deleted.
	HolderDepth
	// HolderBuffer is 1 plus the index of its buffer, or 0.
	HolderBuffer
	// HolderBuffered has the used bytes of that buffer in its low half, and the number of records
	// there in its high half.
	HolderBuffered
	// HolderWriting is 1 while a program adds to the buffer.
	HolderWriting
	// HolderSent counts the records that went to the host, and HolderLost those of them for which
	// the ring had no room.
	HolderSent
	HolderLost
	// The rest describe the outermost call: when it began, its SpanID, and what tells it from other calls.
	HolderStart
	HolderSpan
	HolderCall
	HolderFrame
	HolderReturnAddress
	HolderSize
)

// SpanID identifies a span by the number of its batch, and its index there.
func SpanID(batch, probe int) int64 { return int64(batch)<<32 | int64(probe) }

// MaxHolders is the capacity of the Holders map.
const MaxHolders = 32768

// A value of the HoldBuffers map is the key of the holder that has claimed it, or 0, and then
// entries. Each entry is two 32-bit words and a record, and is padded to whole words.
const (
	HoldBufferEntries = types.WordSize
	HoldBufferSize    = 64 << 10

	EntryLength = 0 // of the record
	// EntryDropUntil is 0, or says that an inner call has dropped the entries from this one up to
	// that offset.
	EntryDropUntil = 4
	EntryRecord    = 8
)

// Holding says whose records must be checked for a holder.
type Holding uint8

// Each kind of Holding includes those before it.
const (
	HoldsNothing Holding = iota
	HoldsByThread
	HoldsByGoroutine
)

// HoldingFor returns what some probes need.
func HoldingFor(probes ...*capture.Probe) (needed Holding) {
	for _, probe := range probes {
		if probe.Hold {
			needed = max(needed, HoldsByThread)
		}
		if probe.Hold && (probe.Span || probe.Between.ByGoroutine) && slices.ContainsFunc(probe.Sites, func(site *target.Site) bool { return site.Code.Go }) {
			needed = HoldsByGoroutine
		}
	}
	return needed
}
