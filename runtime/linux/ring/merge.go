package ring

// A merger delivers the records of several rings in time order.
type merger struct {
	rings []*ring
	heap  []nextRecord // a min-heap of the rings that have a record to deliver
	// slack is how long a sample may take to appear in its perf ring, in nanoseconds.
	slack   int64
	scratch Record
}

// A nextRecord is the time of the record that a ring delivers next.
type nextRecord struct {
	time int64
	ring *ring
}

// releaseEvery is how many records are delivered between updates of a ring's consumer
// position. Programs read that word, so each store to it costs them a cache miss.
const releaseEvery = 64

// scan indexes the new records of all rings. It returns the watermark: the latest time up to
// which every ring is known to be complete. now must have been read from the clock before the call.
func (m *merger) scan(now int64) (watermark int64) {
	watermark = now
	for _, r := range m.rings {
		r.scan(now, m.slack)
		watermark = min(watermark, r.complete)
	}
	return watermark
}

// indexed returns how many records have been scanned, but not yet delivered.
func (m *merger) indexed() (count int64) {
	for _, r := range m.rings {
		count += int64(len(r.queue) - r.head)
	}
	return count
}

// merge delivers the indexed records in time order, up to a watermark. If deliver returns false,
// that record stays in its ring and merge stops. It returns how many records it has delivered,
// and a time before which it has delivered all.
func (m *merger) merge(watermark int64, deliver func(Record) bool) (delivered int, complete int64) {
	m.heap = m.heap[:0]
	for _, r := range m.rings {
		if r.hasBy(watermark) {
			m.heap = append(m.heap, nextRecord{r.queue[r.head].time, r})
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
	for complete = watermark; len(m.heap) > 0; delivered++ {
		r := m.heap[0].ring
		next := r.queue[r.head]
		var record Record
		if r.output == nil && r.source == Own {
			record = r.record(next.position)
		} else {
			m.scratch = r.assemble(m.scratch[:0], next)
			record = m.scratch
		}
		if !deliver(record) {
			complete = next.time
			break
		}
		if r.head++; r.head%releaseEvery == 0 {
			r.release()
		}
		if r.hasBy(watermark) {
			m.heap[0].time = r.queue[r.head].time
		} else {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		if len(m.heap) > 1 {
			m.siftDown(0)
		}
	}
	for _, r := range m.rings {
		r.release()
	}
	return delivered, complete
}

// siftDown restores the heap below index i. container/heap would cost an interface call for
// each comparison.
func (m *merger) siftDown(i int) {
	heap, sinking := m.heap, m.heap[i]
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) {
			// Which child is earlier cannot be predicted, so this is arithmetic and no branch.
			child += int(uint64(heap[child+1].time-heap[child].time) >> 63)
		}
		if sinking.time <= heap[child].time {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = sinking
}
