package ring

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
)

const testRingSize = 4096

func memoryRing() *ring { return memoryRingOf(testRingSize) }

func memoryRingOf(size uint64) *ring {
	return &ring{consumer: new(atomic.Uint64), producer: new(atomic.Uint64), data: make([]byte, 2*size), mask: size - 1}
}

// A writer goes through a program's steps: reserve, read the clock, commit.
type writer struct {
	ring     *ring
	position uint64
	size     uint32
	time     int64
}

func (w *writer) put(offset uint64, data []byte) {
	for i, b := range data {
		at := (w.position + offset + uint64(i)) & w.ring.mask
		w.ring.data[at], w.ring.data[at+w.ring.mask+1] = b, b
	}
}

func (w *writer) setHeader(flags uint32) {
	w.put(0, binary.LittleEndian.AppendUint32(nil, w.size|flags))
}

func reserve(r *ring, size uint32) *writer {
	space := uint64(size) + unix.BPF_RINGBUF_HDR_SZ
	if r.used()+space > r.mask {
		return nil
	}
	w := &writer{ring: r, position: r.producer.Load(), size: size}
	w.setHeader(unix.BPF_RINGBUF_BUSY_BIT)
	r.producer.Add(space)
	return w
}

func (w *writer) stamp(time int64) {
	w.time = time
	w.put(unix.BPF_RINGBUF_HDR_SZ, binary.LittleEndian.AppendUint64(nil, uint64(time)))
}

func TestEveryRecordArrivesOnceInTimeOrder(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := &merger{rings: []*ring{memoryRing(), memoryRing(), memoryRing(), memoryRing()}}
		writers := make([]*writer, 9)
		var written, read []int64
		step := func(i int, clock int64) {
			switch w := writers[i]; {
			case w == nil:
				writers[i] = reserve(m.rings[i%len(m.rings)], object.HeaderSize+8*random.Uint32N(4))
			case w.time == 0:
				w.stamp(clock)
			case random.IntN(10) == 0:
				w.setHeader(unix.BPF_RINGBUF_DISCARD_BIT)
				writers[i] = nil
			default:
				w.setHeader(0)
				written, writers[i] = append(written, w.time), nil
			}
		}
		const steps = 20000
		for clock := int64(1); clock < steps; clock++ {
			step(random.IntN(len(writers)), clock)
			if random.IntN(40) == 0 {
				m.merge(m.scan(clock), func(r Record) bool {
					if random.IntN(100) == 0 {
						return false
					}
					read = append(read, r.Time())
					return true
				})
			}
		}
		// Some writer is busy at nearly every look, which must not stall the stream.
		if len(read) < len(written)*9/10 || len(written) < steps/5 {
			t.Fatalf("seed %d: read %d of %d while writers were busy", seed, len(read), len(written))
		}
		for i := range writers {
			for writers[i] != nil {
				step(i, steps+int64(i))
			}
		}
		m.merge(m.scan(2*steps), func(r Record) bool {
			read = append(read, r.Time())
			return true
		})
		if slices.Sort(written); !slices.Equal(read, written) {
			t.Fatalf("seed %d: the %d records read are not the %d written, in order", seed, len(read), len(written))
		}
	}
}

func TestReadingDoesNotAllocate(t *testing.T) {
	r := memoryRing()
	const records = 50
	for i := range int64(records) {
		w := reserve(r, object.HeaderSize)
		w.stamp(i + 1)
		w.setHeader(0)
	}
	m := &merger{rings: []*ring{r}}
	allocations := testing.AllocsPerRun(10, func() {
		r.scanned = 0
		if n, _ := m.merge(m.scan(records), func(Record) bool { return true }); n != records {
			t.Fatalf("read %d records", n)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations a pass", allocations)
	}
}
