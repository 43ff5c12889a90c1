package perfdata

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/sink/trace"
)

// tasks tracks the names of threads and the mappings of processes, as the records change them.
type tasks struct {
	comms    map[int]string           // by tid
	spaces   map[int][]*trace.Mapping // by pid, newest last; the kernel's are under everyProcess
	buildIDs map[string][]byte        // by path
}

func newTasks() tasks {
	return tasks{map[int]string{0: "swapper"}, map[int][]*trace.Mapping{}, map[string][]byte{}}
}

func (t *tasks) follow(rec record, c *cursor) {
	switch rec.kind {
	case unix.PERF_RECORD_COMM:
		pid, tid := c.s32(), c.s32()
		if t.comms[tid] = c.cString(); rec.misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			delete(t.spaces, pid)
		}
	case unix.PERF_RECORD_FORK:
		pid, parent, tid, parentThread := c.s32(), c.s32(), c.s32(), c.s32()
		if t.comms[tid] = t.comms[parentThread]; pid != parent {
			t.spaces[pid] = slices.Clip(t.spaces[parent])
		}
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		t.addMapping(rec, c)
	}
}

func (t *tasks) addMapping(rec record, c *cursor) {
	pid, _ := c.s32(), c.s32()
	m := &trace.Mapping{Start: c.u64(), Kernel: pid == everyProcess}
	m.Limit, m.Offset = m.Start+c.u64(), c.u64()
	if rec.kind == unix.PERF_RECORD_MMAP2 {
		length, id := c.u32()&0xff, c.Take(buildIDSize)
		if c.u64(); rec.misc&miscMappingBuildID != 0 {
			m.BuildID = slices.Clone(id[:min(length, uint64(len(id)))])
		}
	}
	if m.Path = c.cString(); m.Kernel && strings.HasPrefix(m.Path, trace.KernelPath) {
		m.Path, m.Offset = trace.KernelPath, 0
	}
	if m.BuildID == nil {
		m.BuildID = t.buildIDs[m.Path]
	}
	t.spaces[pid] = append(t.spaces[pid], m)
}

func (t *tasks) comm(tid int) string {
	if comm := t.comms[tid]; comm != "" {
		return comm
	}
	return ":" + strconv.Itoa(tid)
}

func (t *tasks) frame(pid int, address uint64) Frame {
	if address>>63 != 0 {
		pid = everyProcess
	}
	for _, m := range slices.Backward(t.spaces[pid]) {
		if m.Start <= address && address < m.Limit {
			return Frame{address, m}
		}
	}
	return Frame{Address: address}
}
