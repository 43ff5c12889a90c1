package bpffile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/runtime/linux/kernel"
)

// A Map is one of a File's maps. The value of a per-CPU map is a list, with CPU 0 first.
type Map struct {
	Name string

	spec   *ebpf.MapSpec
	handle kernel.Map
}

// IsRing reports whether the map is a ring buffer, in which case Size is in bytes.
func (m *Map) IsRing() bool { return m.spec.Type == ebpf.RingBuf }

// IsOutput reports whether programs send records through it.
func (m *Map) IsOutput() bool { return m.IsRing() || m.spec.Type == ebpf.PerfEventArray }

// IsData reports whether it has keys and values that can be read.
func (m *Map) IsData() bool {
	return m.isPerCPU() || slices.Contains([]ebpf.MapType{ebpf.Hash, ebpf.Array, ebpf.LRUHash, ebpf.LPMTrie, ebpf.StackTrace}, m.spec.Type)
}

// IsConstant reports whether programs cannot change it.
func (m *Map) IsConstant() bool { return m.spec.Flags&unix.BPF_F_RDONLY_PROG != 0 }

// IsArray reports whether every key has a value from the start.
func (m *Map) IsArray() bool { return m.spec.Type == ebpf.Array || m.spec.Type == ebpf.PerCPUArray }

func (m *Map) isPerCPU() bool {
	return m.spec.Type == ebpf.PerCPUHash || m.spec.Type == ebpf.PerCPUArray || m.spec.Type == ebpf.LRUCPUHash
}

// FD returns the map's descriptor.
func (m *Map) FD() int { return m.handle.FD() }

// Size returns the map's maximum number of entries.
func (m *Map) Size() int { return int(m.handle.MaxEntries()) }

// PutEvent stores a CPU's perf event in a perf event array, if the array has an entry for that
// CPU.
func (m *Map) PutEvent(cpu, fd int) error {
	if cpu >= m.Size() {
		return nil
	}
	return m.handle.Put(uint32(cpu), uint32(fd))
}

// RecordType returns the type of the records that go through an output map, or nil if the map
// does not declare it. A perf event array usually declares an integer, which is the type of
// its descriptors and not of its records.
func (m *Map) RecordType() btf.Type {
	if m.spec.Value != nil {
		if _, hasMembers := membersOf(m.spec.Value); hasMembers || m.IsRing() {
			return m.spec.Value
		}
	}
	return nil
}

func (m *Map) key() member   { return whole(m.spec.Key, int(m.spec.KeySize)) }
func (m *Map) value() member { return whole(m.spec.Value, int(m.spec.ValueSize)) }

func (m *Map) encodeKey(key capture.Value) ([]byte, error) {
	if !m.IsData() {
		return nil, m.notData()
	}
	data := make([]byte, m.spec.KeySize)
	if err := m.key().encode(data, key); err != nil {
		return nil, fmt.Errorf("wrong key for map '%s': %w", m.Name, err)
	}
	return data, nil
}

func (m *Map) notData() error {
	return fmt.Errorf("map '%s' is a %s, which has no keys and values to read", m.Name, m.spec.Type)
}

// lookup returns a key's value, once for each CPU in a per-CPU map. It returns nil if the key
// is absent.
func (m *Map) lookup(key []byte) (values [][]byte, err error) {
	if m.isPerCPU() {
		err = m.handle.Lookup(key, &values)
	} else {
		values = make([][]byte, 1)
		err = m.handle.Lookup(key, &values[0])
	}
	if errors.Is(err, ebpf.ErrKeyNotExist) {
		return nil, nil
	}
	return values, err
}

func (m *Map) decode(values [][]byte) capture.Value {
	if !m.isPerCPU() {
		return m.value().decode(values[0])
	}
	list := &capture.Table{Length: int64(len(values))}
	for i, data := range values {
		list.Add(capture.Int(i+1), m.value().decode(data))
	}
	return list
}

// Total returns the sum over the CPUs of a per-CPU integer. Any other value is returned
// unchanged.
func (m *Map) Total(value capture.Value) capture.Value {
	list, isList := value.(*capture.Table)
	if !isList || !m.isPerCPU() {
		return value
	}
	var total capture.Int
	for _, entry := range list.Entries {
		n, isInt := entry.Value.(capture.Int)
		if !isInt {
			return value
		}
		total += n
	}
	return total
}

// Get returns a key's value, or nil.
func (m *Map) Get(key capture.Value) (capture.Value, error) {
	data, err := m.encodeKey(key)
	if err != nil {
		return nil, err
	}
	values, err := m.lookup(data)
	if values == nil || err != nil {
		return nil, err
	}
	return m.decode(values), nil
}

// Set stores a value, or removes the key if the value is nil. Fields that the value leaves out
// are set to 0.
func (m *Map) Set(key, value capture.Value) error {
	data, err := m.encodeKey(key)
	switch {
	case err != nil:
		return err
	case m.IsConstant():
		return fmt.Errorf("map '%s' is constant", m.Name)
	case value == nil && m.IsArray():
		return fmt.Errorf("map '%s' is an array, whose keys cannot be removed", m.Name)
	case value != nil:
		err = m.put(data, value)
	default:
		if err = m.handle.Delete(data); errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		}
	}
	if errors.Is(err, unix.E2BIG) {
		return fmt.Errorf("map '%s' has room for only %d keys", m.Name, m.Size())
	} else if err != nil {
		return fmt.Errorf("cannot store in map '%s': %w", m.Name, err)
	}
	return nil
}

func (m *Map) put(key []byte, value capture.Value) error {
	size := int(m.spec.ValueSize)
	if !m.isPerCPU() {
		data := make([]byte, size)
		if err := m.value().encode(data, value); err != nil {
			return err
		}
		return m.handle.Put(key, data)
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	data, list := make([]byte, cpus*size), member{typ: &btf.Array{Type: m.value().typ, Nelems: uint32(cpus)}}
	if err := list.encode(data, value); err != nil {
		return err
	}
	return m.handle.Put(key, slices.Collect(slices.Chunk(data, size)))
}

// Each visits every key once, with its value and whether that is all zero.
func (m *Map) Each(visit func(key, value capture.Value, isZero bool)) error {
	if !m.IsData() {
		return m.notData()
	}
	// If a program deletes the current key, the kernel starts the iteration again from the
	// first one. So keys may repeat, and the number of steps must be bounded.
	const maxStepsPerKey = 4
	seen := map[string]bool{}
	key, err := m.handle.NextKeyBytes(nil)
	for steps := maxStepsPerKey * m.Size(); key != nil && err == nil && steps > 0; steps-- {
		values, failed := m.lookup(key)
		if failed != nil {
			return failed
		}
		if values != nil && !seen[string(key)] {
			seen[string(key)] = true
			visit(m.key().decode(key), m.decode(values), slices.Max(slices.Concat(values...)) == 0)
		}
		key, err = m.handle.NextKeyBytes(key)
	}
	return err
}
