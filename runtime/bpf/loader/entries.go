package loader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"gtr/compiler/types"
	"gtr/runtime/linux/kernel"
)

// This file calls bpf(2) directly and moves entries as plain bytes, because the ebpf library
// uses reflection on each CPU's copy of each value. The value of a per-CPU map is the copies
// of all CPUs, one after another.

// elementAttr and batchAttr are members of union bpf_attr.
type (
	elementAttr struct {
		fd         uint64
		key, value *byte
		_          uint64
	}
	batchAttr struct {
		in, out      *[2]uint64
		keys, values *byte
		count, fd    uint32
		_, _         uint64
	}
)

func bpf[Attr elementAttr | batchAttr](command uintptr, attr *Attr) error {
	var errno unix.Errno
	kernel.WithoutPreemption(func() {
		_, _, errno = unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	})
	if errno != 0 {
		return errno
	}
	return nil
}

func (m *Map) element(command uintptr, key, value []byte) error {
	return bpf(command, &elementAttr{fd: uint64(m.FD()), key: &key[0], value: unsafe.SliceData(value)})
}

func (m *Map) valueSize() int {
	if m.copies == 1 {
		return m.Spec.ValueSize
	}
	return types.RoundUp(m.Spec.ValueSize) * m.copies
}

// Get returns a key's value, or nil if it has none.
func (m *Map) Get(key []byte) ([]byte, error) {
	if m.Spec.CachedKey != 0 {
		return m.getCached(key)
	}
	return m.lookUp(key)
}

func (m *Map) lookUp(key []byte) ([]byte, error) {
	value := make([]byte, m.valueSize())
	switch err := m.element(unix.BPF_MAP_LOOKUP_ELEM, key, value); {
	case errors.Is(err, unix.ENOENT):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading map %s: %w", m.Spec.Name, err)
	}
	return value, nil
}

// Put sets a key's value, which it pads with zeros.
func (m *Map) Put(key, value []byte) error {
	padded := make([]byte, m.valueSize())
	copy(padded, value)
	switch err := m.element(unix.BPF_MAP_UPDATE_ELEM, key, padded); {
	case errors.Is(err, unix.E2BIG):
		return ErrFull
	case err != nil:
		return fmt.Errorf("writing map %s: %w", m.Spec.Name, err)
	}
	return nil
}

// PutFD stores the descriptor of a map or a cgroup at an index. For an array of maps, the
// kernel waits for an RCU grace period, so every program that was running and cannot sleep has
// ended by the time that PutFD returns.
func (m *Map) PutFD(index, fd int) error {
	word := func(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }
	if err := m.element(unix.BPF_MAP_UPDATE_ELEM, word(index), word(fd)); err != nil {
		return fmt.Errorf("writing map %s: %w", m.Spec.Name, err)
	}
	return nil
}

// Delete removes a key, if it is there.
func (m *Map) Delete(key []byte) error {
	if err := m.element(unix.BPF_MAP_DELETE_ELEM, key, nil); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("deleting from map %s: %w", m.Spec.Name, err)
	}
	return nil
}

// Each visits every entry. The bytes are valid only during the call. The kernel copies out a
// whole hash bucket at a time, so however programs change the map meanwhile, no key is visited
// twice, and no key that stays in the map is missed.
func (m *Map) Each(visit func(key, value []byte)) error {
	return m.walk(unix.BPF_MAP_LOOKUP_BATCH, m.cachedEntries(visit))
}

// Take is like Each, but also empties the map. In an array it sets the values to zero.
func (m *Map) Take(visit func(key, value []byte)) error {
	if !m.IsArray() {
		return m.walk(unix.BPF_MAP_LOOKUP_AND_DELETE_BATCH, visit)
	}
	var failed error
	visit = m.cachedEntries(visit)
	err := m.walk(unix.BPF_MAP_LOOKUP_BATCH, func(key, value []byte) {
		visit(key, value)
		if failed == nil && len(bytes.TrimLeft(value, "\x00")) > 0 {
			failed = m.Put(key, nil)
		}
	})
	return errors.Join(err, failed)
}

const batchBytes = 128 << 10

// walk reads the map in batches. The kernel ends the last batch with ENOENT.
func (m *Map) walk(command uintptr, visit func(key, value []byte)) error {
	keySize, valueSize := m.Spec.KeySize, m.valueSize()
	room := min(batchBytes/(keySize+valueSize), m.Spec.MaxEntries) + 1
	keys, values := make([]byte, room*keySize), make([]byte, room*valueSize)
	attr := batchAttr{out: new([2]uint64), fd: uint32(m.FD())}
	for {
		attr.keys, attr.values, attr.count = &keys[0], &values[0], uint32(room)
		err := bpf(command, &attr)
		if errors.Is(err, unix.ENOSPC) { // one bucket holds more than fits
			room *= 2
			keys, values = make([]byte, room*keySize), make([]byte, room*valueSize)
			continue
		}
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("reading map %s: %w", m.Spec.Name, err)
		}
		for i := range int(attr.count) {
			visit(keys[i*keySize:][:keySize], values[i*valueSize:][:valueSize])
		}
		if err != nil {
			return nil
		}
		attr.in = attr.out
	}
}
