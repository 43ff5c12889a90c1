package addrspace

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/locate"
)

// A perfMap is the file /tmp/perf-PID.map, in which a JIT compiler names the code that it
// generates. Lines are only appended, and a later line overrides an earlier one.
type perfMap struct {
	view *locate.View // nil once the map is closed
	path string
	uid  int
	file *os.File // nil until it exists
	// exists stays set after the map is closed.
	exists bool
	// the number of bytes parsed so far
	read int64
	room *int64 // how much more memory all the maps of a run may take
	// withheld says why the map may have names that gtr does not know, or is "".
	withheld Unnamed
	jitNames
}

const perfMapsRoom = 256 << 20

// anyUser stands for a user who is not known.
const anyUser = -1

func newPerfMap(view *locate.View, pid, uid int, room *int64) *perfMap {
	m := &perfMap{view: view, path: fmt.Sprintf("/tmp/perf-%d.map", pid), uid: uid, room: room}
	m.open() // the process may delete it as it ends
	return m
}

// open opens the map if it belongs to root or to the process's user. Anyone can write to /tmp,
// so it refuses another user's file, and a symbolic link, which could lead to a secret of
// root's.
func (m *perfMap) open() {
	file, err := m.view.OpenNoFollow(m.path)
	if err != nil {
		return
	}
	m.exists = true
	var status unix.Stat_t
	if unix.Fstat(int(file.Fd()), &status) == nil && (int(status.Uid) == m.uid || status.Uid == 0 || m.uid == anyUser) {
		m.file, m.withheld = file, ""
	} else {
		m.withheld = foreignPerfMap
		_ = file.Close()
	}
}

// close releases the descriptors. The names that have been read stay available.
func (m *perfMap) close() {
	if m.file != nil {
		_ = m.file.Close()
	}
	if m.view != nil {
		_ = m.view.Close()
	}
	m.view, m.file = nil, nil
}

// refresh reads the lines that were added since the last call.
func (m *perfMap) refresh() {
	if m.view == nil {
		return
	}
	if m.file == nil {
		if m.open(); m.file == nil {
			return
		}
	}
	info, err := m.file.Stat()
	if err != nil {
		return
	}
	if info.Size() < m.read { // the file was truncated and written again
		m.read, m.jitNames = 0, jitNames{}
	}
	text := make([]byte, min(info.Size()-m.read, *m.room))
	n, _ := m.file.ReadAt(text, m.read)
	whole := bytes.LastIndexByte(text[:n], '\n') + 1
	if n-whole > longestJITLine {
		whole = n
	}
	cost := int64(whole + bytes.Count(text[:whole], []byte{'\n'})*int(unsafe.Sizeof(jitRange{})))
	if *m.room = max(*m.room-cost, 0); *m.room > 0 {
		m.add(string(text[:whole]))
		m.read += int64(whole)
	} else if info.Size() > m.read {
		m.withheld = fullPerfMaps
	}
}

// jitNames finds the most recently added range that contains an address.
type jitNames struct {
	ranges []jitRange // ranges[:sorted] is sorted by start, and the rest is in the order of the lines
	sorted int
}

type jitRange struct {
	start, end uint64
	// reach is the highest end of this range and of all those sorted before it. It tells a
	// backward search when to stop.
	reach uint64
	line  int
	name  string
}

const (
	longestJITLine = 4096
	// maxUnsorted is how many new ranges are searched linearly. It saves sorting a growing map
	// again at each lookup.
	maxUnsorted = 1024
)

// add parses lines of the form "START SIZE NAME", with numbers in hexadecimal. It skips any
// other line.
func (j *jitNames) add(text string) {
	number := func(digits string) (uint64, error) {
		return strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64)
	}
	for line := range strings.Lines(text) {
		first, rest, _ := strings.Cut(line, " ")
		second, name, _ := strings.Cut(rest, " ")
		start, err1 := number(first)
		size, err2 := number(second)
		if name = strings.TrimSpace(name); err1 == nil && err2 == nil && start+size > start && name != "" && len(line) <= longestJITLine {
			j.ranges = append(j.ranges, jitRange{start: start, end: start + size, line: len(j.ranges), name: name})
		}
	}
	if len(j.ranges)-j.sorted <= maxUnsorted {
		return
	}
	slices.SortFunc(j.ranges, func(a, b jitRange) int { return cmp.Compare(a.start, b.start) })
	var reach uint64
	for i := range j.ranges {
		reach = max(reach, j.ranges[i].end)
		j.ranges[i].reach = reach
	}
	j.sorted = len(j.ranges)
}

func (j *jitNames) at(address uint64) (latest jitRange, found bool) {
	for _, r := range slices.Backward(j.ranges[j.sorted:]) {
		if r.start <= address && address < r.end {
			return r, true
		}
	}
	after := sort.Search(j.sorted, func(i int) bool { return j.ranges[i].start > address })
	for _, r := range slices.Backward(j.ranges[:after]) {
		if r.reach <= address {
			break
		}
		if address < r.end && (!found || r.line > latest.line) {
			latest, found = r, true
		}
	}
	return latest, found
}
