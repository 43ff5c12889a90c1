// Package ring reads the records that probes write, and delivers them in time order.
//
// Records come through BPF ring buffers and perf rings, which the package maps into memory. A
// Reader indexes the new records of each ring, and merges the rings up to the time before
// which no further record can appear. A Collector runs that on a thread of its own, and copies
// the records to a queue, where they wait for their consumer. Programs seldom wake the reader,
// because that slows the traced task; it polls instead.
//
// The Collector also keeps the records that wait for a call's verdict, and reads flight recorders.
// Such records enter the queue late, so there the time can go back.
//
// It may import perf and the compiler's object package.
package ring

import (
	"cmp"
	"encoding/binary"
	"slices"

	"gtr/compiler/object"
)

// A Record is gtr's header followed by a body.
type Record []byte

func (r Record) field(offset int) int { return int(int32(binary.LittleEndian.Uint32(r[offset:]))) }

func (r Record) word(offset int) uint64 { return binary.LittleEndian.Uint64(r[offset:]) }

// A Source says who writes to a ring. Own is gtr's programs. Numbers from 1 on are programs
// from other compilers, whose records have no header, so the reader adds one.
type Source int

// Own is the Source of gtr's programs.
const Own Source = 0

// foreignBatch is the batch number in a header that the reader added. The schema field then
// holds the Source.
const foreignBatch = 1<<31 - 1

// Source returns who wrote the record. A record that is not Own has no batch, schema or site.
// If it came from a ring buffer, it has no CPU or thread either, and its time is when the
// reader found it.
func (r Record) Source() Source {
	if r.Batch() == foreignBatch {
		return Source(r.Schema())
	}
	return Own
}

// Time returns when the record was made, on the Clock.
func (r Record) Time() int64 { return int64(r.word(object.HeaderTime)) }

// Batch returns the number of the batch whose probe made the record.
func (r Record) Batch() int { return r.field(object.HeaderBatch) }

// Schema returns an index into the batch's Records.
func (r Record) Schema() int { return r.field(object.HeaderRecord) }

// Site returns an index into the batch's Sites.
func (r Record) Site() int { return r.field(object.HeaderSite) }

// CPU returns the CPU on which the probe fired.
func (r Record) CPU() int { return r.field(object.HeaderCPU) }

// TID returns the thread in which the probe fired.
func (r Record) TID() int { return r.field(object.HeaderTID) }

// PID returns the process in which the probe fired.
func (r Record) PID() int { return r.field(object.HeaderPID) }

// Body returns what follows the header.
func (r Record) Body() []byte { return r[object.HeaderSize:] }

func sortByTime(records []Record) {
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.Time(), b.Time()) })
}

// firstSince returns the index of the first of some sorted records that is no older than a time.
func firstSince(records []Record, time int64) int {
	first, _ := slices.BinarySearchFunc(records, time, func(r Record, time int64) int { return cmp.Compare(r.Time(), time) })
	return first
}
