package perf

import (
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Ring is the memory into which the kernel writes an event's records.
type Ring struct {
	// Head and Tail count the bytes written and read.
	Head, Tail *atomic.Uint64
	Data       []byte

	memory []byte
}

func (e *Event) mapRing(size, protection int) error {
	page := os.Getpagesize()
	memory, err := unix.Mmap(e.fd, 0, page+size, protection, unix.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mapping a perf ring", err)
	}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0]))
	e.Ring = Ring{
		Head: (*atomic.Uint64)(unsafe.Pointer(&control.Data_head)), Tail: (*atomic.Uint64)(unsafe.Pointer(&control.Data_tail)),
		Data: memory[page:], memory: memory,
	}
	return nil
}

// The offsets of the fields in a sample of an Outputs event.
const (
	OutputPID     = 8
	OutputTID     = 12
	OutputTime    = 16 // on CLOCK_MONOTONIC
	OutputRawSize = 24 // the size of the raw data, including up to 7 bytes of padding
	OutputRaw     = 28
)

// Outputs returns the event to which BPF programs write with bpf_perf_event_output. Each CPU's
// ring has size bytes, which must be a power of two. The reader is woken each time that a
// quarter of it has been written.
func Outputs(size int) Spec {
	return recording(size, unix.PerfEventAttr{
		Config: unix.PERF_COUNT_SW_BPF_OUTPUT, Sample: 1, Read_format: unix.PERF_FORMAT_LOST,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW,
		Bits:        unix.PerfBitUseClockID, Wakeup: uint32(size / 4), Clockid: unix.CLOCK_MONOTONIC,
	})
}

// Mappings returns the event that records each new executable mapping, and the start and end
// of each task. The reader is woken at every record.
func Mappings() Spec {
	const pages = 8
	return recording(pages*os.Getpagesize(), unix.PerfEventAttr{Config: unix.PERF_COUNT_SW_DUMMY, Bits: unix.PerfBitMmap | unix.PerfBitMmap2, Wakeup: 1})
}

func recording(size int, attr unix.PerfEventAttr) Spec {
	attr.Type, attr.Size = unix.PERF_TYPE_SOFTWARE, uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitDisabled | unix.PerfBitWatermark
	spec := Of(attr.Type, attr.Config)
	spec.recording, spec.ringBytes = &attr, size
	return spec
}

// Take empties the ring, and returns its records.
func (r Ring) Take() []byte {
	head, tail := r.Head.Load(), r.Tail.Load()
	records := make([]byte, head-tail)
	copied := copy(records, r.Data[tail%uint64(len(r.Data)):])
	copy(records[copied:], r.Data)
	r.Tail.Store(head)
	return records
}

// Lost returns how many samples of an Outputs event were dropped because a ring was full.
func (s *Set) Lost() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost + lostBy(slices.Concat(s.places...))
}

func lostBy(events []*Event) (lost int64) {
	for _, event := range events {
		if event.Opened.Attr.Read_format != unix.PERF_FORMAT_LOST {
			continue
		}
		if words, err := event.read(2); err == nil {
			lost += int64(words[1])
		}
	}
	return lost
}

func (e *Event) read(count int) ([]uint64, error) {
	words := make([]uint64, count)
	_, err := unix.Read(e.fd, unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*count))
	return words, os.NewSyscallError("reading a perf event", err)
}
