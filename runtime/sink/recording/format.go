// Package recording writes and reads gtr's recordings.
//
// A recording is a perf.data file that perf can read. To replay it, gtr adds each record as its
// probe wrote it, the types by which to read those, and the names of the code that they point
// to. The Player also reads files from perf record, and presents their samples as gtr's own.
// A change to the form or the meaning of anything that is stored needs a new perfdata.Version.
//
// The package may import perfdata, trace, value and everything below value.
package recording

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/runtime/sink/trace"
)

// A schema describes the records of one emit or sample(). It is stored as JSON, in a trace.Type's Private.
type schema struct {
	Sample bool `json:",omitempty"`
	Number int  `json:",omitempty"` // a sample's
	Name   text `json:",omitempty"` // an event's
	Layout layout
}

// A layout is the stored form of a types.Type, with its key if it is a field.
type layout struct {
	Name             text     `json:",omitempty"`
	Index            int      `json:",omitempty"`
	Kind             string   `json:",omitempty"`
	Nil, False, True bool     `json:",omitempty"`
	Cap              int      `json:",omitempty"`
	Fields           []layout `json:",omitempty"`

	Form  *types.Form    `json:",omitempty"`
	Shown *types.Display `json:",omitempty"`
}

// A note is a piece of gtr's own data between the samples, stored as JSON. It has one of its fields.
type note struct {
	Site    *text          `json:",omitempty"` // records refer to sites by their order, from 0
	Code    *code          `json:",omitempty"`
	Mapping *trace.Mapping `json:",omitempty"` // of the kernel or a module
	Cgroup  *cgroup        `json:",omitempty"`
	Begin   *begin         `json:",omitempty"`
	End     *end           `json:",omitempty"`
}

// A cgroup names the id in a cgroup's path or in a container, when that is first seen.
type cgroup struct {
	ID        uint64
	Path      text
	Container capture.Container
}

type begin struct {
	Time   int64
	Target int
}

type end struct {
	Time   int64
	Losses []storedLoss
}

type storedLoss struct {
	Cause, What string
	Count       int64
}

// A code names one word of a stack. One note gives its Frame when it is first seen, and
// another gives its Source at the end of the recording.
type code struct {
	Word   uint64
	Frame  *frame  `json:",omitempty"`
	Source []frame `json:",omitempty"`
}

// A frame is the stored form of an addrspace.Frame. Kernel frames use some of the same fields.
type frame struct {
	Name, Module, Path, File, Language text   `json:",omitempty"`
	BuildID                            string `json:",omitempty"`
	Offset, FileOffset, Address        uint64 `json:",omitempty"`
	Line                               int    `json:",omitempty"`
	Inlined, Hidden                    bool   `json:",omitempty"`
}

// A text keeps its bytes through JSON, even if they are not UTF-8.
type text string

func (t text) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(t))
	return quoted[1 : len(quoted)-1], nil
}

func (t *text) UnmarshalText(data []byte) error {
	plain, err := strconv.Unquote(`"` + string(data) + `"`)
	*t = text(plain)
	return err
}

// A record's Private is its site's number and then its words, each as a varint.
// Most of a record is the unused room in strings and stacks, so zeros are run-length
// encoded: a zero is followed by the number of further zeros.

func pack(dst, words []byte) []byte {
	end := len(dst)
	dst = slices.Grow(dst, (len(words)/types.WordSize+1)*binary.MaxVarintLen64)
	dst = dst[:cap(dst)]
	for i := 0; i < len(words); i += types.WordSize {
		word := binary.LittleEndian.Uint64(words[i:])
		if word == 0 {
			dst[end], end = 0, end+1
			for ; i+types.WordSize < len(words) && binary.LittleEndian.Uint64(words[i+types.WordSize:]) == 0; i += types.WordSize {
				word++
			}
		}
		if word < 0x80 {
			dst[end], end = byte(word), end+1
		} else {
			end += putVarint((*[binary.MaxVarintLen64]byte)(dst[end:]), word)
		}
	}
	return dst[:end]
}

// putVarint is binary.PutUvarint without the loop, which was the largest cost of a saved sample.
func putVarint(dst *[binary.MaxVarintLen64]byte, n uint64) (size int) {
	size = int(uint8(bits.Len64(n|1)+6) / 7)
	// These steps spread the low 56 bits so that each byte holds 7 of them.
	low := n&0x0fffffff | n<<4&0x0fffffff_00000000
	low = low&0x00003fff_00003fff | low<<2&0x3fff0000_3fff0000
	low = low&0x007f007f_007f007f | low<<1&0x7f007f00_7f007f00
	const continuation uint64 = 0x80808080_80808080
	binary.LittleEndian.PutUint64(dst[:], low|continuation&(1<<(8*uint(size-1))-1))
	dst[8], dst[9] = byte(n>>56), 1
	return size
}

// unpack fills words, which must be zero. It reports whether packed had exactly enough for them.
func unpack(words, packed []byte) bool {
	next := func() (n uint64, ok bool) {
		n, size := binary.Uvarint(packed)
		packed = packed[max(size, 0):]
		return n, size > 0
	}
	for len(words) > 0 {
		word, ok := next()
		var more uint64
		if ok && word == 0 {
			more, ok = next()
		}
		if !ok || more >= uint64(len(words)/types.WordSize) {
			return false
		}
		binary.LittleEndian.PutUint64(words, word)
		words = words[(1+more)*types.WordSize:]
	}
	return len(packed) == 0
}
