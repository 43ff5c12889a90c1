package hotspot

import (
	"encoding/binary"
	"io"
)

// A memory reads a process for the length of one task. It keeps each page that it has read,
// since HotSpot's structures are small and lie close together.
//
// A read that fails gives zeros and sets failed, so a caller can follow a chain of pointers and
// check once at the end.
type memory struct {
	process io.ReaderAt
	// copies are parts of the process that were read earlier. They are used in preference to it.
	copies []region
	pages  map[uint64][]byte
	failed bool
}

type region struct {
	address uint64
	data    []byte
}

const (
	pageSize = 4096
	// longestRead keeps a damaged length from exhausting gtr's memory. The largest things that are
	// read are one method's machine code and its debug information.
	longestRead = 8 << 20
)

func newMemory(process io.ReaderAt) *memory {
	return &memory{process: process, pages: map[uint64][]byte{}}
}

// bytes returns nil if it fails. The caller must not change the result.
func (m *memory) bytes(address, size uint64) []byte {
	for _, c := range m.copies {
		if skip, have := address-c.address, uint64(len(c.data)); skip < have && size <= have-skip {
			return c.data[skip : skip+size]
		}
	}
	skip := address % pageSize
	if size > pageSize-skip {
		return m.read(address, size)
	}
	page := m.pages[address-skip]
	if page == nil {
		if page = m.read(address-skip, pageSize); page == nil {
			return nil
		}
		m.pages[address-skip] = page
	}
	return page[skip : skip+size]
}

// read is like bytes, but always reads the process, and returns a slice of the caller's own.
func (m *memory) read(address, size uint64) []byte {
	if size <= longestRead {
		data := make([]byte, size)
		if n, _ := m.process.ReadAt(data, int64(address)); n == len(data) {
			return data
		}
	}
	m.failed = true
	return nil
}

// unsigned reads an integer of up to 8 bytes.
func (m *memory) unsigned(address, size uint64) uint64 {
	var padded [8]byte
	copy(padded[:], m.bytes(address, size))
	return binary.LittleEndian.Uint64(padded[:])
}

func (m *memory) word(address uint64) uint64 { return m.unsigned(address, 8) }
func (m *memory) u32(address uint64) uint64  { return m.unsigned(address, 4) }
func (m *memory) u16(address uint64) uint64  { return m.unsigned(address, 2) }

// cString returns "" for a null pointer, and for a string that it cannot read to its end.
func (m *memory) cString(address uint64) string {
	const longest = 256
	var text []byte
	for ; address != 0 && len(text) < longest; address++ {
		next := m.bytes(address, 1)
		if next == nil {
			break
		} else if next[0] == 0 {
			return string(text)
		}
		text = append(text, next[0])
	}
	return ""
}
