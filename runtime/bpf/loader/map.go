package loader

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/internal/parallel"
)

// A Map is a map in the kernel.
type Map struct {
	Spec *object.Map
	// Inner has the maps that an array of maps holds, by index.
	Inner []*Map

	handle *ebpf.Map
	memory []byte // the contents, if the map is mapped into gtr's memory
	copies int    // of each value: the number of possible CPUs in a per-CPU map, and otherwise 1
}

// Words is memory that BPF programs and gtr use at the same time.
type Words []atomic.Uint64

// At returns the word at a byte offset.
func (w Words) At(offset int) *atomic.Uint64 { return &w[offset/types.WordSize] }

// Words returns the contents of a map that is mapped into memory. They are valid until the map
// is closed.
func (m *Map) Words() Words {
	return unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&m.memory[0])), len(m.memory)/types.WordSize)
}

// FD returns the map's descriptor.
func (m *Map) FD() int { return m.handle.FD() }

// Clone returns another handle of the map, which the caller must close.
func (m *Map) Clone() (*ebpf.Map, error) { return m.handle.Clone() }

// IsArray reports whether every key always has a value.
func (m *Map) IsArray() bool {
	return m.Spec.Type == object.Array || m.Spec.Type == object.PerCPUArray
}

func kernelSpec(spec *object.Map) *ebpf.MapSpec {
	out := &ebpf.MapSpec{
		Name: spec.Name,
		Type: [...]ebpf.MapType{
			object.Array: ebpf.Array, object.PerCPUArray: ebpf.PerCPUArray,
			object.Hash: ebpf.Hash, object.PerCPUHash: ebpf.PerCPUHash, object.LRUHash: ebpf.LRUHash,
			object.RingBuffer: ebpf.RingBuf, object.ArrayOfMaps: ebpf.ArrayOfMaps, object.CgroupArray: ebpf.CGroupArray,
			object.PerfEventArray: ebpf.PerfEventArray,
		}[spec.Type],
		KeySize:    uint32(spec.KeySize),
		ValueSize:  uint32(spec.ValueSize),
		MaxEntries: uint32(spec.MaxEntries),
	}
	if spec.Mapped {
		out.Flags |= unix.BPF_F_MMAPABLE
	}
	if spec.OnDemand {
		out.Flags |= unix.BPF_F_NO_PREALLOC
	}
	if spec.Inner != nil {
		// To create an array of maps, the kernel needs a real map as the template for the
		// inner ones. It compares capacities only for arrays, so any other template can be as
		// small as possible.
		out.InnerMap = kernelSpec(spec.Inner)
		switch spec.Inner.Type {
		case object.RingBuffer:
			out.InnerMap.MaxEntries = uint32(os.Getpagesize())
		case object.Hash, object.PerCPUHash:
			out.InnerMap.MaxEntries = 1
		}
	}
	return out
}

// newMap creates a map. An array of maps stays empty until fill is called.
func newMap(spec *object.Map) (*Map, error) {
	handle, err := ebpf.NewMap(kernelSpec(spec))
	if err != nil {
		return nil, err
	}
	m := &Map{Spec: spec, handle: handle, copies: 1}
	if err := m.initialise(); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

// initialise maps a new map into memory, if its spec asks for that, and stores its initial
// contents.
func (m *Map) initialise() (err error) {
	spec := m.Spec
	if spec.Type == object.PerCPUArray || spec.Type == object.PerCPUHash {
		if m.copies, err = ebpf.PossibleCPU(); err != nil {
			return err
		}
	}
	if spec.Mapped {
		size := types.RoundUp(spec.ValueSize) * spec.MaxEntries
		if m.memory, err = unix.Mmap(m.FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
			return fmt.Errorf("mmap: %w", err)
		}
	}
	for _, entry := range spec.Contents {
		if err := m.Put(entry.Key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

// fill creates the inner maps of an array of maps, and stores them in it. Each store waits for
// an RCU grace period, so they are made in parallel and share one.
func (m *Map) fill() error {
	for m.Spec.Inner != nil && len(m.Inner) < m.Spec.MaxEntries {
		inner, err := newMap(m.Spec.Inner)
		if err != nil {
			return err
		}
		m.Inner = append(m.Inner, inner)
	}
	return parallel.For(len(m.Inner), maxThreads, func(i int) error { return m.PutFD(i, m.Inner[i].FD()) })
}

// flip swaps the two inner maps, so that programs use the other one. It creates the second on
// first use.
func (m *Map) flip() error {
	if len(m.Inner) == 1 {
		spare, err := newMap(m.Spec.Inner)
		if err != nil {
			return mapError(m.Spec, err)
		}
		m.Inner = append(m.Inner, spare)
	}
	if err := m.PutFD(0, m.Inner[1].FD()); err != nil {
		return err
	}
	m.Inner[0], m.Inner[1] = m.Inner[1], m.Inner[0]
	return nil
}

func (m *Map) close() {
	for _, inner := range m.Inner {
		inner.close()
	}
	if m.memory != nil {
		_ = unix.Munmap(m.memory) // fails only on a bad range
	}
	_ = m.handle.Close()
}

// ErrFull says that a map has no room for another key.
var ErrFull = errors.New("the map is full")
