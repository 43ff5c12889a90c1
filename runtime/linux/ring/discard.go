package ring

// Backlog returns how many bytes of records wait in the rings.
func (r *Reader) Backlog() (size uint64) {
	for _, ring := range r.rings {
		size += ring.used()
	}
	return size
}

// Discard drops the committed records of the BPF ring buffers, and returns how many there
// were. That is many times quicker than merging them.
func (r *Reader) Discard() (count int64) {
	for _, ring := range r.rings {
		if ring.output == nil {
			count += ring.discard()
		}
	}
	return count
}

func (r *ring) discard() int64 {
	count := int64(len(r.queue) - r.head)
	r.queue, r.head = nil, 0
	for range r.finished(r.producer.Load()) {
		count++
	}
	r.release()
	return count
}
