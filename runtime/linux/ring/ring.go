package ring

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring is one BPF ring buffer or perf ring. Records stay in its memory until
// they have been delivered, so the reader holds only a small index of them.
type ring struct {
	consumer, producer *atomic.Uint64
	data               []byte // mapped twice in a row by the kernel, so that no record wraps around
	mask               uint64
	mappings           [][]byte
	source             Source
	output             *output // nil for a BPF ring buffer

	scanned uint64 // the position up to which records are in queue
	queue   []slot // from index head on, the undelivered records, sorted by time
	head    int
	// complete is a lower bound on the time of every record from scanned on.
	complete int64
	// mark remembers an earlier poll: no record from mark.position on is older than mark.time.
	mark slot
}

// A slot is the index entry of one record.
type slot struct {
	time     int64
	position uint64
	// floor is the lowest position of this slot and of those after it in the queue. The ring's
	// space before that can be released.
	floor uint64
}

func mapRing(fd, size int) (*ring, error) {
	page := os.Getpagesize()
	ours, err := unix.Mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping an event buffer: %w", err)
	}
	kernels, err := unix.Mmap(fd, int64(page), page+2*size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Munmap(ours)
		return nil, fmt.Errorf("mapping an event buffer: %w", err)
	}
	return &ring{
		consumer: (*atomic.Uint64)(unsafe.Pointer(&ours[0])),
		producer: (*atomic.Uint64)(unsafe.Pointer(&kernels[0])),
		data:     kernels[page:],
		mask:     uint64(size - 1),
		mappings: [][]byte{ours, kernels},
	}, nil
}

func (r *ring) unmap() {
	for _, memory := range r.mappings {
		_ = unix.Munmap(memory) // fails only on a bad range
	}
}

const ringFlags = unix.BPF_RINGBUF_BUSY_BIT | unix.BPF_RINGBUF_DISCARD_BIT

// header returns the length and flags of the record at a position.
func (r *ring) header(position uint64) uint32 {
	return atomic.LoadUint32((*uint32)(unsafe.Pointer(&r.data[position&r.mask])))
}

func (r *ring) record(position uint64) Record {
	return r.data[position&r.mask+unix.BPF_RINGBUF_HDR_SZ:][:r.header(position)&^ringFlags]
}

// scan indexes the new records, and updates complete. now must have been read from the clock
// before the call.
//
// A record that is reserved but not yet committed has no readable time. Programs take the time
// after they reserve, so the record must be later than the last poll at which it was not yet
// reserved.
func (r *ring) scan(now, slack int64) {
	if r.head >= len(r.queue)/2 {
		r.queue, r.head = r.queue[:copy(r.queue, r.queue[r.head:])], 0
	}
	if r.output != nil {
		r.scanOutput(now - slack)
		return
	}
	end := r.producer.Load()
	for r.scanned < end {
		position, header := r.scanned, r.header(r.scanned)
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			break
		}
		r.scanned += (uint64(header&^ringFlags) + unix.BPF_RINGBUF_HDR_SZ + 7) &^ 7
		switch {
		case header&unix.BPF_RINGBUF_DISCARD_BIT != 0:
		case r.source == Own:
			r.enqueue(r.record(position).Time(), position)
		default:
			r.enqueue(now, position)
		}
	}
	if r.scanned >= r.mark.position {
		r.complete = r.mark.time
		r.mark = slot{time: now, position: end}
	}
	if r.scanned == end || r.source != Own {
		r.complete = now
	}
}

// enqueue adds a record to the queue by insertion sort. That is quick, because a ring is out
// of order only where one program overtook another between reserving a record and reading the
// clock.
func (r *ring) enqueue(time int64, position uint64) {
	added := slot{time, position, position}
	i := len(r.queue)
	r.queue = append(r.queue, added)
	for ; i > r.head && r.queue[i-1].time > time; i-- {
		r.queue[i] = r.queue[i-1]
		added.floor = r.queue[i].floor
	}
	r.queue[i] = added
}

// hasBy reports whether the ring has a record to deliver that is no later than a time.
func (r *ring) hasBy(time int64) bool {
	return r.head < len(r.queue) && r.queue[r.head].time <= time
}

// release gives the space of the delivered records back to the kernel.
func (r *ring) release() {
	if r.head < len(r.queue) {
		r.consumer.Store(r.queue[r.head].floor)
	} else {
		r.consumer.Store(r.scanned)
	}
}

func (r *ring) used() uint64 { return r.producer.Load() - r.consumer.Load() }
