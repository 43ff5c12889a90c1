package ring

// A merger hands out the records of several rings in time order.
type merger struct {
	rings []*ring
	heap  []*ring // those with a record to deliver, the earliest first
	// slack is how long a sample may take to appear in its perf ring, in nanoseconds.
	slack   int64
	scratch Record
}

// releaseEvery spares the producers' cache a store for each record.
const releaseEvery = 64

// pass delivers the records that no other can precede any more, until deliver
// returns false. The clock read now before the call. It returns their number.
func (m *merger) pass(now int64, deliver func(Record) bool) (delivered int) {
	watermark := now
	for _, r := range m.rings {
		r.scan(now, m.slack)
		watermark = min(watermark, r.complete)
	}
	m.heap = m.heap[:0]
	for _, r := range m.rings {
		if r.hasBy(watermark) {
			m.heap = append(m.heap, r)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	for more := true; more && len(m.heap) > 0; delivered++ {
		r := m.heap[0]
		if next := r.queue[r.head]; r.output == nil && r.source == Own {
			more = deliver(r.record(next.position))
		} else {
			m.scratch = r.assemble(m.scratch[:0], next)
			more = deliver(m.scratch)
		}
		if r.head++; r.head%releaseEvery == 0 {
			r.release()
		}
		if !r.hasBy(watermark) {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		if len(m.heap) > 1 {
			m.sink(0)
		}
	}
	for _, r := range m.rings {
		r.release()
	}
	return delivered
}

func (m *merger) sink(i int) {
	next := func(i int) int64 { return m.heap[i].queue[m.heap[i].head].time }
	for {
		child := 2*i + 1
		if child+1 < len(m.heap) && next(child+1) < next(child) {
			child++
		}
		if child >= len(m.heap) || next(i) <= next(child) {
			return
		}
		m.heap[i], m.heap[child] = m.heap[child], m.heap[i]
		i = child
	}
}
