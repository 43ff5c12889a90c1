package ring

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	// chunkSize is the unit in which a queue takes memory and gives it back.
	chunkSize = 256 << 10
	// maxSpare bounds the empty chunks that are kept while records flow. Reusing one saves
	// the kernel from clearing new pages.
	maxSpare = 64
	// lengthSize is the size of the length that comes before each record in a chunk.
	lengthSize = 4
)

// A Batch is a sequence of records in the queue's memory.
type Batch []byte

// Next returns the first record of a batch that is not empty, and the rest of the batch.
func (b Batch) Next() (Record, Batch) {
	end := lengthSize + int(binary.LittleEndian.Uint32(b))
	return Record(b[lengthSize:end:end]), b[end:]
}

// A chunk holds records in memory that is mapped outside Go's heap. On the heap, a backlog
// would let as much garbage again pile up, and would be returned to the system only slowly.
type chunk struct {
	memory []byte
	// The records that wait are memory[read:written].
	read, written int
}

func (c *chunk) unmap() { _ = unix.Munmap(c.memory) } // It fails only on a bad range.

// A queue passes records from one goroutine, the writer, to another, the reader. Each takes the
// mutex once for many records.
type queue struct {
	// limit returns the most bytes that the chunks may take. Finding that out takes time, so it
	// is called only once a backlog forms.
	limit func() int
	// length counts the records that are published and not yet consumed.
	length atomic.Int64

	// Only the writer uses these. tail[:filled] has the records of the last chunk, and the
	// reader does not know of the last unpublished of them.
	tail        []byte
	filled      int
	unpublished int64
	pushed      int64 // in all

	mutex         sync.Mutex
	chunks, spare []*chunk
	size          int // of chunks, in bytes
	// complete is a time such that all earlier records have been published.
	complete int64
	// starved says that the writer waits for room.
	starved bool
}

// push adds a record, and reports whether there was room for it.
func (q *queue) push(record Record) bool {
	size := lengthSize + len(record)
	if size > len(q.tail)-q.filled && !q.grow(size) {
		return false
	}
	to := q.tail[q.filled:]
	binary.LittleEndian.PutUint32(to, uint32(len(record)))
	copy(to[lengthSize:], record)
	q.filled += size
	q.unpublished++
	q.pushed++
	return true
}

// grow starts a chunk that has room for at least size bytes, unless the queue is at its limit.
func (q *queue) grow(size int) bool {
	q.publish(0)
	size = max(size, chunkSize)
	c, allowed := q.takeSpare(size)
	if !allowed {
		return false
	}
	if c == nil {
		memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
		if err != nil {
			return false // The rings then fill up, and their programs count what is lost.
		}
		c = &chunk{memory: memory}
	}
	q.tail, q.filled = c.memory, 0
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.chunks, q.size = append(q.chunks, c), q.size+size
	return true
}

// takeSpare reports whether the queue may grow by size bytes, and returns a spare chunk if one fits.
func (q *queue) takeSpare(size int) (c *chunk, allowed bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	// A second chunk is always allowed, since the first is freed only once it has a successor.
	if q.starved = len(q.chunks) > 1 && q.size+size > q.limit(); q.starved {
		return nil, false
	}
	if last := len(q.spare) - 1; last >= 0 && size == chunkSize {
		c, q.spare = q.spare[last], q.spare[:last]
	}
	return c, true
}

// publish shows the reader what has been pushed, and tells it that no record before the time
// complete is still to come.
func (q *queue) publish(complete int64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.complete = max(q.complete, complete); q.unpublished > 0 {
		q.chunks[len(q.chunks)-1].written = q.filled
		q.length.Add(q.unpublished)
		q.unpublished = 0
	}
}

// peek appends the oldest records to batches, as far as its capacity goes. They stay valid
// until they are consumed. If there are none, no record before the time complete is still to come.
func (q *queue) peek(batches []Batch) (_ []Batch, complete int64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, c := range q.chunks {
		if len(batches) == cap(batches) {
			break
		} else if c.read < c.written {
			batches = append(batches, c.memory[c.read:c.written])
		}
	}
	return batches, q.complete
}

// consume removes the oldest records, which take size bytes. It reports whether that has made
// room for a writer that waits.
func (q *queue) consume(records, size int) (madeRoom bool) {
	q.length.Add(-int64(records))
	var surplus []*chunk
	q.mutex.Lock()
	for {
		c := q.chunks[0]
		taken := min(size, c.written-c.read)
		if c.read, size = c.read+taken, size-taken; c.read < c.written || len(q.chunks) == 1 {
			break
		}
		q.chunks, q.size, c.read, c.written = q.chunks[1:], q.size-len(c.memory), 0, 0
		if len(q.spare) < maxSpare && len(c.memory) == chunkSize {
			q.spare = append(q.spare, c)
		} else {
			surplus = append(surplus, c)
		}
		madeRoom, q.starved = madeRoom || q.starved, false
	}
	q.mutex.Unlock()
	unmapAll(surplus)
	return madeRoom
}

// trim gives the spare chunks back to the system.
func (q *queue) trim() {
	q.mutex.Lock()
	spare := q.spare
	q.spare = nil
	q.mutex.Unlock()
	unmapAll(spare)
}

// clear drops all records and frees all memory. The writer must have stopped.
func (q *queue) clear() {
	q.trim()
	unmapAll(q.chunks)
	q.chunks, q.size, q.tail, q.filled = nil, 0, nil, 0
	q.length.Store(0)
}

func unmapAll(chunks []*chunk) {
	for _, c := range chunks {
		c.unmap()
	}
}
