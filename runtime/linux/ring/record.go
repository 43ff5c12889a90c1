// Package ring reads the records that probes write, in time order.
package ring

import (
	"encoding/binary"

	"gtr/compiler/object"
)

// A Record is a header and what follows it.
type Record []byte

func (r Record) field(offset int) int { return int(binary.LittleEndian.Uint32(r[offset:])) }

// A Source says who writes a ring: gtr's programs, or from 1 on, others whose
// records have no header. The reader makes one up for those.
type Source int

// Own is the Source of gtr's programs.
const Own Source = 0

const foreignBatch = 1<<32 - 1

// Source returns who wrote the record. Any but Own's has no batch, schema or
// site; and if it came from a ring buffer, only the time at which it was found.
func (r Record) Source() Source {
	if r.Batch() == foreignBatch {
		return Source(r.Schema())
	}
	return Own
}

// Time returns when the record was made, on the Clock.
func (r Record) Time() int64 { return int64(binary.LittleEndian.Uint64(r[object.HeaderTime:])) }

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
