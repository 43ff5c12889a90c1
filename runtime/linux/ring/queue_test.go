package ring

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"gtr/compiler/object"
)

func numbered(n, size int) Record {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(n)), bytes.Repeat([]byte{byte(n)}, size)...)
}

// takeSome consumes up to most records of the first batch, and returns how many it took.
func takeSome(q *queue, most int, check func(Record)) (records int) {
	batches, _ := q.peek(make([]Batch, 0, 1))
	if len(batches) == 0 {
		return 0
	}
	rest := batches[0]
	for ; records < most && len(rest) > 0; records++ {
		var record Record
		record, rest = rest.Next()
		check(record)
	}
	q.consume(records, len(batches[0])-len(rest))
	return records
}

func TestQueuePassesRecordsOfAnySizeInOrder(t *testing.T) {
	const records = 20000
	sizeOf := func(n int) int {
		if n%5000 == 4999 {
			return 5 * chunkSize // larger than the limit
		}
		return n * 7 % 500
	}
	q := &queue{limit: func() int { return 3 * chunkSize }}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for n := range records {
			for !q.push(numbered(n, sizeOf(n))) {
				runtime.Gosched()
			}
			if n%10 == 9 {
				q.publish(0)
			}
		}
	}()
	random := rand.New(rand.NewPCG(1, 0))
	for n := 0; n < records; runtime.Gosched() {
		takeSome(q, random.IntN(100), func(record Record) {
			if !bytes.Equal(record, numbered(n, sizeOf(n))) {
				t.Fatalf("record %d is wrong", n)
			}
			n++
		})
	}
	<-done
	if q.length.Load() != 0 {
		t.Errorf("the length ends at %d", q.length.Load())
	}
	q.clear()
}

func TestQueueKeepsToItsLimitAndGivesMemoryBack(t *testing.T) {
	const limit, size = 2 * maxSpare * chunkSize, 1024
	q := &queue{limit: func() int { return limit }}
	defer q.clear()
	for record := make(Record, size-lengthSize); q.push(record); {
	}
	if q.length.Load() != limit/size || q.size != limit {
		t.Fatalf("it is full with %d records in %d bytes", q.length.Load(), q.size)
	}
	if q.consume(1, size) || !q.consume(chunkSize/size-1, chunkSize-size) {
		t.Error("the writer must be woken exactly when a chunk is free")
	}
	for takeSome(q, limit, func(Record) {}) > 0 {
	}
	if len(q.spare) != maxSpare {
		t.Errorf("%d chunks are spare", len(q.spare))
	}
	if q.trim(); q.size != chunkSize || q.spare != nil {
		t.Errorf("it keeps %d bytes, and %d spare chunks", q.size, len(q.spare))
	}
}

func TestWhatDoesNotFitAtTheEndIsDeliveredOrCounted(t *testing.T) {
	const records = 40
	for _, drop := range []bool{false, true} {
		c, err := NewCollector(NewClock(), func() int { return 0 })
		if err != nil {
			t.Fatal(err)
		}
		c.stop()
		filler := make(Record, chunkSize-lengthSize)
		c.queue.push(filler)
		c.queue.push(filler)
		c.rings = []*ring{memoryRing()}
		for i := range int64(records) {
			w := reserve(c.rings[0], object.HeaderSize)
			w.stamp(i + 1)
			w.setHeader(0)
		}
		if c.Finish(); c.Len() != records+2 || c.inRings.Load() != records {
			t.Fatalf("%d wait, %d of them in the rings", c.Len(), c.inRings.Load())
		}
		taken := int64(0)
		for !drop && c.Len() > 0 {
			c.Peek(nil)
			taken += int64(takeSome(&c.queue, records, func(Record) {}))
		}
		if dropped := c.Drop(); taken+dropped != records+2 || c.Len() != 0 {
			t.Errorf("took %d, dropped %d, left %d", taken, dropped, c.Len())
		}
		c.Close()
	}
}

// BenchmarkCollect gives the collector's time for each record, if they come from many rings in random order.
func BenchmarkCollect(b *testing.B) {
	const ringSize, perPass = 1 << 20, 16000
	for _, rings := range []int{1, 16} {
		b.Run(fmt.Sprint(rings, " rings"), func(b *testing.B) {
			m, q, random := &merger{}, &queue{limit: func() int { return math.MaxInt }}, rand.New(rand.NewPCG(1, 0))
			defer q.clear()
			for range rings {
				m.rings = append(m.rings, memoryRingOf(ringSize))
			}
			for i := range int64(perPass) {
				w := reserve(m.rings[random.IntN(rings)], object.HeaderSize+16)
				w.stamp(i + 1)
				w.setHeader(0)
			}
			for b.Loop() {
				for _, r := range m.rings {
					r.scanned = 0
				}
				m.merge(m.scan(perPass), q.push)
				q.publish(0)
				q.consume(perPass, perPass*(lengthSize+object.HeaderSize+16))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/perPass, "ns/record")
		})
	}
}
