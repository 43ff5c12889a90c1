package ring

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/linux/perf"
)

func memoryOutput() *ring {
	o := &output{Ring: perf.Ring{Head: new(atomic.Uint64), Tail: new(atomic.Uint64), Data: make([]byte, testRingSize)}}
	return &ring{consumer: o.Tail, producer: o.Head, mask: testRingSize - 1, output: o}
}

// writeSample fills the body with the time's low byte, and reports whether there was room.
func writeSample(r *ring, kind uint32, time int64, words int) bool {
	raw := append(make([]byte, object.HeaderSize), bytes.Repeat([]byte{byte(time)}, 8*words+4)...)
	data := append(make([]byte, perf.OutputRaw), raw...)
	if r.used()+uint64(len(data)) > r.mask {
		return false
	}
	binary.LittleEndian.PutUint64(data, uint64(kind)|uint64(len(data))<<48)
	binary.LittleEndian.PutUint64(data[perf.OutputTime:], uint64(time))
	binary.LittleEndian.PutUint32(data[perf.OutputRawSize:], uint32(len(raw)))
	for i, b := range data {
		r.output.at(r.producer.Load() + uint64(i))[0] = b
	}
	r.producer.Add(uint64(len(data)))
	return true
}

func TestSamplesThatAppearWithinTheSlackArriveWholeAndInOrder(t *testing.T) {
	const slack, steps = 20, 20000
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := &merger{rings: []*ring{memoryOutput(), memoryOutput(), memoryRing()}, slack: slack}
		var written, read []int64
		take := func(r Record) bool {
			if read = append(read, r.Time()); bytes.Count(r.Body(), []byte{byte(r.Time())}) != len(r.Body()) {
				t.Fatalf("seed %d: the sample of time %d has %v", seed, r.Time(), r.Body())
			}
			return true
		}
		for clock := int64(slack); clock < steps; clock++ {
			switch r, time := m.rings[random.IntN(len(m.rings))], clock-random.Int64N(slack); {
			case r.output == nil:
				if w := reserve(r, object.HeaderSize); w != nil {
					w.stamp(clock)
					w.setHeader(0)
					written = append(written, clock)
				}
			case random.IntN(10) == 0:
				writeSample(r, unix.PERF_RECORD_LOST, time, 0)
			case writeSample(r, unix.PERF_RECORD_SAMPLE, time, random.IntN(9)):
				written = append(written, time)
			}
			if random.IntN(30) == 0 {
				m.merge(m.scan(clock), take)
			}
		}
		m.merge(m.scan(2*steps), take)
		if slices.Sort(written); len(read) < steps/2 || !slices.Equal(read, written) {
			t.Fatalf("seed %d: the %d records read are not the %d written, in order", seed, len(read), len(written))
		}
	}
}

func TestForeignRecordsKeepTheirSource(t *testing.T) {
	const source = Source(3)
	r := memoryOutput()
	r.source = source
	writeSample(r, unix.PERF_RECORD_SAMPLE, 1, 0)
	m, got := &merger{rings: []*ring{r}}, Own
	m.merge(m.scan(1), func(record Record) bool {
		got = record.Source()
		return true
	})
	if got != source {
		t.Errorf("the record's source is %d", got)
	}
}
