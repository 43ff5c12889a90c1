package addrspace

import (
	"container/list"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/stack/unwind"
)

// A code is a body of code that has a number, by which stack frames refer to it: a file, the
// vDSO, or a part of a process's anonymous memory. The Space's lock guards it.
type code struct {
	number object.Code
	key    object.CodeKey
	// pinned is set if the script or the command names the file. It then keeps its number and
	// its unwind table for the whole run.
	pinned bool
	nodes  int // how many nodes of its unwind table are in the kernel

	module string
	maker  maker // known for anonymous memory, and for Go once its table has been built
	isData bool  // a program first saw it in a mapping that is not executable
	// The next four fields are known once the file has been opened.
	path     string // as the process has it
	buildID  string
	stamp    stamp
	segments []symbol.Segment
	// places has the offsets that occur in results. An entry is nil until its name has been
	// read.
	places map[uint64]*place

	binary *symbol.Binary // nil unless the file is held, or it is the vDSO
	file   *locate.File
	// readers counts the goroutines that use binary without the lock. The file stays open
	// while there are any.
	readers int
	aliases []mappedFile // its keys in Space.mapped
	// user is the process through which the file was opened. When that process no longer maps
	// it, wantsUser is set, and the next process that does map it takes over. The file is
	// opened again if that process reaches it through another mount.
	user      user
	wantsUser bool
	used      time.Time // when a process was last known to map it

	// triedReopen is set once the file has been looked for at its path since it was released.
	triedReopen bool
	// deleted and overwritten give the state of the file when it was released. In either case
	// its code will not run again.
	deleted, overwritten bool
	// its place in Space.idle, or nil
	idle     *list.Element
	keepsKey bool // it counts among idleCodes.keptKeys

	origin uint64 // the address of offset 0 in anonymous memory
	jit    *perfMap
	// rows is the unwind table on the host, which only the replay of a copied stack needs.
	rows []unwind.Row
}

// A user is a process that maps a file, with one of its mappings of that file.
type user struct {
	pid     int
	process locate.Process
	locate.Mapping
}

// borrow returns the binary for use without the lock. The caller must decrement readers
// afterwards.
func (c *code) borrow() *symbol.Binary {
	c.readers++
	return c.binary
}

func (c *code) describe(binary *symbol.Binary) {
	c.binary, c.buildID = binary, hex.EncodeToString(binary.BuildID())
	c.segments = binary.Segments()
}

func (c *code) segmentAt(offset uint64) (symbol.Segment, bool) {
	for _, segment := range c.segments {
		if offset-segment.Offset < segment.Size {
			return segment, true
		}
	}
	return symbol.Segment{}, false
}

// mayBeCode reports whether an offset is in an executable segment, or may be if the file was
// never opened.
func (c *code) mayBeCode(offset uint64) bool {
	segment, _ := c.segmentAt(offset)
	return segment.IsCode || c.segments == nil && !c.isData
}

// A stamp identifies a file, and changes when the file's contents do.
type stamp struct {
	id       locate.ID
	size     int64
	modified unix.Timespec
}

func stampOf(file *locate.File) stamp {
	var status unix.Stat_t
	_ = unix.Fstat(int(file.Handle.Fd()), &status) // cannot fail on an open regular file
	return stamp{file.ID, status.Size, status.Mtim}
}

// hasContentsOf reports whether a file has the same contents as the one that got this number.
func (c *code) hasContentsOf(file *locate.File) bool {
	if c.buildID != "" {
		return hex.EncodeToString(file.BuildID()) == c.buildID
	}
	return stampOf(file) == c.stamp
}

// isIntact reports whether the code can be read: it is held, and has not been overwritten.
func (c *code) isIntact() bool {
	return c.binary != nil && (c.file == nil || stampOf(c.file) == c.stamp || c.hasContentsOf(c.file))
}

// maxHeld bounds the descriptors that a Space keeps open. A file takes one, and a perf map
// two.
const maxHeld = 8192

func (s *Space) isFull() bool { return len(s.held)+2*len(s.jits) >= maxHeld }

// pin is like hold, but keeps the file's number for the whole run. It returns that number, or
// 0.
func (s *Space) pin(file *locate.File) object.Code {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.hold(file, user{})
	if c == nil {
		return 0
	}
	c.pinned = true
	return c.number
}

// hold takes ownership of an open file, and returns its code. It returns nil if no number can
// be assigned.
func (s *Space) hold(file *locate.File, by user) *code {
	c := s.byStamp[stampOf(file)]
	if c == nil {
		c = s.codeOf(file)
	}
	if c == nil {
		_ = file.Close()
	} else {
		s.attach(c, file, by)
	}
	return c
}

// codeOf returns the code by which BPF programs know a file, and creates one if they do not
// know it yet. It returns nil if there is no room.
func (s *Space) codeOf(file *locate.File) *code {
	proposed := s.nextCode
	if proposed == object.FirstProgramCode || s.isFull() {
		proposed = 0
	}
	number, key := proposed, object.CodeKey{}
	if s.programs != nil {
		number, key = s.programs.identify(file.Handle, proposed)
		// A new file can have the same key as one that was released, since inode numbers are
		// reused. The build ID tells them apart.
		if old := s.codes[number]; old != nil && old.file == nil && old.segments != nil && old.buildID != hex.EncodeToString(file.BuildID()) {
			s.programs.forget(key, number)
			number, key = s.programs.identify(file.Handle, proposed)
		}
	}
	if number == 0 {
		return nil
	}
	if number == s.nextCode {
		s.nextCode++
	}
	if s.codes[number] == nil {
		s.codes[number] = &code{number: number, key: key}
	}
	return s.codes[number]
}

// attach takes ownership of an open file that has a code's contents. It keeps the file if the
// code has none, or if the code needs a new user and this one reaches the file through another
// mount.
//
// The second case arises when two containers share a file of their image. An open file keeps
// its container's mount busy, so gtr must not hold on to that of a container that has stopped.
func (s *Space) attach(c *code, file *locate.File, by user) {
	c.used = time.Now()
	if c.file == nil && s.isFull() {
		_ = file.Close()
		if c.idle == nil {
			s.idle.add(c)
		}
		return
	}
	if c.file != nil {
		moves := mountOf(file) != mountOf(c.file)
		vacant := c.wantsUser || c.user.pid == 0
		if vacant && by.pid != 0 && (!moves || c.readers == 0) {
			c.user, c.wantsUser = by, false
		}
		if c.user != by || !vacant || !moves || c.readers > 0 {
			_ = file.Close()
			return
		}
		s.closeFile(c)
	} else {
		s.countNewFile()
	}
	file.FindDebugFiles()
	if c.path == "" {
		c.module, c.path = filepath.Base(file.Path), file.Path
	}
	c.describe(file.Binary)
	c.file, c.stamp, c.user, c.wantsUser = file, stampOf(file), by, false
	s.held[c], s.byStamp[c.stamp] = true, c
	s.idle.remove(c)
	s.recognize(c)
	s.startTable(c)
}

// detach closes a code's file, which must have no readers.
func (s *Space) detach(c *code) {
	for _, alias := range c.aliases {
		if s.mapped[alias] == c {
			delete(s.mapped, alias)
		}
	}
	delete(s.held, c)
	s.closeFile(c)
	c.aliases, c.user, c.triedReopen = nil, user{}, false
}

func (s *Space) closeFile(c *code) {
	if s.byStamp[c.stamp] == c {
		delete(s.byStamp, c.stamp)
	}
	_ = c.file.Close()
	c.file, c.binary = nil, nil
}

func mountOf(file *locate.File) uint64 {
	var status unix.Statx_t
	_ = unix.Statx(int(file.Handle.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &status) // a failure leaves 0
	return status.Mnt_id
}

const vdsoName = "[vdso]"

// ownVDSO reads gtr's own vDSO, which is the same in every 64-bit process.
func ownVDSO() *code {
	c := &code{number: object.CodeVDSO, module: vdsoName, path: vdsoName}
	maps, _ := os.ReadFile("/proc/self/maps")
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return c
	}
	defer func() { _ = memory.Close() }()
	for line := range strings.Lines(string(maps)) {
		if !strings.HasSuffix(line, " "+vdsoName+"\n") {
			continue
		}
		from, to, _ := strings.Cut(strings.Fields(line)[0], "-")
		start, _ := strconv.ParseInt(from, 16, 64)
		end, _ := strconv.ParseInt(to, 16, 64)
		image, _ := io.ReadAll(io.NewSectionReader(memory, start, end-start))
		if binary, err := symbol.ParseBinary(image, vdsoName); err == nil {
			c.describe(binary)
		}
	}
	return c
}
