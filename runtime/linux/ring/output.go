package ring

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/linux/perf"
)

// An output is the perf ring of one CPU's BPF-output event.
//
// The kernel reads the clock first and writes the sample afterwards. So a sample that a poll
// does not find may still be slightly older than that poll. The delay is short, because the
// kernel does both steps with preemption off.
type output struct {
	perf.Ring
	cpu int
}

// at returns the ring's bytes from a position up to the end of the buffer. Records start at
// multiples of 8, so an aligned field never wraps around.
func (o *output) at(position uint64) []byte { return o.Data[position&uint64(len(o.Data)-1):] }

func (o *output) word(position uint64) uint32 { return binary.LittleEndian.Uint32(o.at(position)) }

// scanOutput indexes the new samples.
func (r *ring) scanOutput(complete int64) {
	const sizeOffset = 6
	for o, end := r.output, r.producer.Load(); r.scanned < end; {
		if o.word(r.scanned) == unix.PERF_RECORD_SAMPLE {
			r.enqueue(int64(binary.LittleEndian.Uint64(o.at(r.scanned+perf.OutputTime))), r.scanned)
		}
		r.scanned += uint64(binary.LittleEndian.Uint16(o.at(r.scanned + sizeOffset)))
	}
	r.complete = complete
}

// appendRaw appends what a program wrote in the sample at a position.
func (o *output) appendRaw(dst []byte, position uint64) []byte {
	size, start := int(o.word(position+perf.OutputRawSize)), o.at(position+perf.OutputRaw)
	first := min(size, len(start))
	return append(append(dst, start[:first]...), o.Data[:size-first]...)
}

// assemble builds a Record in dst, for a ring whose records cannot be used in place: they may
// wrap around, or they lack gtr's header. A perf sample gets the kernel's timestamp, because
// the program may have been preempted after it took its own.
func (r *ring) assemble(dst []byte, next slot) Record {
	put := func(offset int, value uint32) { binary.LittleEndian.PutUint32(dst[offset:], value) }
	if r.source != Own {
		dst = append(dst, make([]byte, object.HeaderSize)...)
		put(object.HeaderBatch, foreignBatch)
		put(object.HeaderRecord, uint32(r.source))
	}
	if o := r.output; o == nil {
		dst = append(dst, r.record(next.position)...)
	} else if dst = o.appendRaw(dst, next.position); r.source != Own {
		put(object.HeaderCPU, uint32(o.cpu))
		put(object.HeaderPID, o.word(next.position+perf.OutputPID))
		put(object.HeaderTID, o.word(next.position+perf.OutputTID))
	}
	binary.LittleEndian.PutUint64(dst[object.HeaderTime:], uint64(next.time))
	return dst
}
