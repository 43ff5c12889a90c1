package perf

import (
	"errors"
	"os"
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

// Where the parts of an output event's samples are, from the start of the record.
const (
	OutputPID     = 8
	OutputTID     = 12
	OutputTime    = 16 // on CLOCK_MONOTONIC
	OutputRawSize = 24 // of the raw data and up to 7 bytes that pad it
	OutputRaw     = 28
)

// OpenOutputs opens, for each CPU, an event to which BPF programs can write. Its
// ring has size bytes, a power of two, and wakes readers at every quarter of that.
func OpenOutputs(size int, log Log) (*Set, error) {
	set := &Set{}
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Config: unix.PERF_COUNT_SW_BPF_OUTPUT,
		Sample: 1, Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW, Read_format: unix.PERF_FORMAT_LOST,
		Bits: unix.PerfBitWatermark | unix.PerfBitUseClockID, Wakeup: uint32(size / 4), Clockid: unix.CLOCK_MONOTONIC,
	}
	for _, cpu := range OnlineCPUs() {
		event, err := log.open(attr, -1, cpu, 0)
		if err == nil {
			set.places = append(set.places, []*Event{event})
			err = event.mapRing(size, unix.PROT_READ|unix.PROT_WRITE)
		}
		if err != nil {
			set.Close()
			return nil, err
		}
	}
	if set.places == nil {
		return nil, errors.New("cannot tell which CPUs are online: /sys is not mounted")
	}
	return set, nil
}

// Lost returns how many samples did not fit the rings of output events.
func (s *Set) Lost() (lost int64) {
	for _, event := range s.Events() {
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
