package ring

import (
	"testing"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
)

func TestDiscardCountsEachFinishedRecordOnce(t *testing.T) {
	r := &Reader{merger: merger{rings: []*ring{memoryRing()}}}
	write := func(flags ...uint32) (last *writer) {
		for _, each := range flags {
			last = reserve(r.rings[0], object.HeaderSize)
			last.stamp(1)
			last.setHeader(each)
		}
		return last
	}
	write(0, 0)
	r.rings[0].scan(1, 0) // those two now wait in the index
	unfinished := write(0, unix.BPF_RINGBUF_DISCARD_BIT, unix.BPF_RINGBUF_BUSY_BIT)
	write(0)
	if n := r.Discard(); n != 3 || r.Backlog() != 2*(object.HeaderSize+unix.BPF_RINGBUF_HDR_SZ) {
		t.Errorf("up to the unfinished record, it drops %d and leaves %d bytes", n, r.Backlog())
	}
	unfinished.setHeader(0)
	if n := r.Discard(); n != 2 || r.Backlog() != 0 {
		t.Errorf("then it drops %d and leaves %d bytes", n, r.Backlog())
	}
}
