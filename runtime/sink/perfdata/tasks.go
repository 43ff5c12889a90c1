package perfdata

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/memo"
	"gtr/runtime/sink/trace"
)

// A Frame is an address, and what was mapped there at the time, if that is known.
type Frame struct {
	Address uint64
	Mapping *Mapping
	Kernel  bool
}

// A Mapping is a range of addresses in a process or in the kernel.
type Mapping struct {
	trace.Mapping
	// Symbol names code that the kernel has generated, such as a BPF program. That has no Path.
	Symbol string
	// IsData says that the memory is not executable.
	IsData bool
}

// A Space is the mappings of one process at one time.
type Space struct {
	// spans is sorted, and has no overlaps. While shared is set, another process may use it too.
	spans  []span
	shared bool
	// version differs between any two spaces that may differ.
	version int
}

// A span is a part of a mapping that no later mapping has replaced.
type span struct {
	start, limit uint64
	*Mapping
}

// after returns the index of the first span that ends after an address.
func (s Space) after(address uint64) int {
	low, high := 0, len(s.spans)
	for low < high {
		if middle := (low + high) / 2; s.spans[middle].limit <= address {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// Frame returns the frame at an address.
func (s Space) Frame(address uint64) Frame {
	if i := s.after(address); i < len(s.spans) && s.spans[i].start <= address {
		return Frame{Address: address, Mapping: s.spans[i].Mapping}
	}
	return Frame{Address: address}
}

func (s *Space) add(m *Mapping) {
	if s.shared {
		s.spans, s.shared = slices.Clone(s.spans), false
	}
	first, last := s.after(m.Start), s.after(m.Limit)
	replacement := make([]span, 0, 2)
	if first < len(s.spans) && s.spans[first].start < m.Start {
		replacement = append(replacement, span{s.spans[first].start, m.Start, s.spans[first].Mapping})
	}
	if last < len(s.spans) {
		s.spans[last].start = max(s.spans[last].start, m.Limit)
	}
	s.spans = slices.Replace(s.spans, first, last, append(replacement, span{m.Start, m.Limit, m})...)
}

// tasks tracks the names of threads and the mappings of processes, as the records change them.
//
// An exec removes no mappings. The samples taken during it still have the old program's stack.
type tasks struct {
	comms    memo.Map[int, string] // by tid
	spaces   memo.Map[int, Space]  // by pid
	inKernel Space
	kernel   *trace.Mapping
	versions int
	buildIDs map[string][]byte
}

func newTasks(buildIDs map[string][]byte) tasks {
	t := tasks{buildIDs: buildIDs}
	t.comms.Set(0, "swapper")
	return t
}

func (t *tasks) follow(rec record) error {
	c := newCursor(rec.body())
	switch rec.kind() {
	case unix.PERF_RECORD_COMM:
		_, tid := c.s32(), c.s32()
		t.comms.Set(tid, c.cString())
	case unix.PERF_RECORD_FORK:
		pid, parent, tid, parentThread := c.s32(), c.s32(), c.s32(), c.s32()
		// perf sets this flag in the forks that it makes up for the processes that already exist.
		if t.comms.Set(tid, t.comms.Get(parentThread)); pid != parent && rec.misc()&unix.PERF_RECORD_MISC_FORK_EXEC == 0 {
			space := t.spaces.Get(parent)
			space.shared = true
			t.spaces.Set(parent, space)
			t.spaces.Set(pid, space)
		}
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		t.addMapping(rec, c)
	case unix.PERF_RECORD_KSYMBOL:
		m := &Mapping{Mapping: trace.Mapping{Start: c.u64(), Kernel: true}}
		size, _, flags := c.u32(), c.Fixed(2), c.Fixed(2)
		if m.Limit, m.Symbol = m.Start+size, c.cString(); flags&unix.PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER == 0 && m.Limit > m.Start {
			t.inKernel.add(m)
		}
	}
	if c.Overrun {
		return tooShort(rec)
	}
	return nil
}

func (t *tasks) addMapping(rec record, c *cursor) {
	pid, _ := c.s32(), c.s32()
	m := &Mapping{Mapping: trace.Mapping{Start: c.u64(), Kernel: pid == everyProcess}, IsData: rec.misc()&unix.PERF_RECORD_MISC_MMAP_DATA != 0}
	m.Limit, m.Offset = m.Start+min(c.u64(), ^m.Start), c.u64()
	if rec.kind() == unix.PERF_RECORD_MMAP2 {
		length, id := c.u32()&0xff, c.Take(buildIDSize)
		if c.u64(); rec.misc()&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0 && length > 0 {
			m.BuildID = slices.Clone(id[:min(length, uint64(len(id)))])
		}
	}
	if m.Path = c.cString(); m.Kernel && strings.HasPrefix(m.Path, trace.KernelPath) {
		m.Path, m.Offset, t.kernel = trace.KernelPath, 0, &m.Mapping
	}
	if m.BuildID == nil {
		m.BuildID = t.buildIDs[m.Path]
	}
	switch {
	case m.Limit == m.Start:
	case m.Kernel:
		t.inKernel.add(m)
	default:
		space := t.spaces.Get(pid)
		space.add(m)
		t.versions++
		space.version = t.versions
		t.spaces.Set(pid, space)
	}
}

func (t *tasks) comm(tid int) string {
	if comm := t.comms.Get(tid); comm != "" {
		return comm
	}
	return ":" + strconv.Itoa(tid)
}

func (t *tasks) frame(space Space, address uint64, inKernel bool) Frame {
	if !inKernel {
		return space.Frame(address)
	}
	frame := t.inKernel.Frame(address)
	frame.Kernel = true
	return frame
}

// appendChain appends the frames of a call chain. If the chain's user frames were deferred, it also
// returns their cookie, which is never 0.
func (t *tasks) appendChain(stack []Frame, words []byte, space Space) (_ []Frame, cookie uint64) {
	context := uint64(contextUser)
	for ; len(words) >= 8; words = words[8:] {
		switch word := binary.LittleEndian.Uint64(words); {
		case context == contextDeferred:
			return stack, word
		// Code without frame pointers can lead the kernel to any word, even one that looks like a context.
		case word >= contextFirst && (context == contextKernel || len(stack) == 0):
			context = word
		default:
			stack = append(stack, t.frame(space, word, context == contextKernel))
		}
	}
	return stack, 0
}
