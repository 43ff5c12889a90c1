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
)

// A code is what has a number: a file, the vDSO, or some of a process's anonymous memory.
// The Space's lock guards it.
type code struct {
	number object.Code
	key    object.CodeKey
	// pinned says that the script or the command names it, so it keeps its number and its table.
	pinned bool
	nodes  int // of its unwind table, in the kernel

	module string
	isData bool // a program first met it in a mapping that is not executable
	// These are known once the file has been open.
	path     string // as the process has it
	buildID  string
	stamp    stamp
	segments []symbol.Segment
	// places has the offsets that results hold. An entry is nil until it is named.
	places map[uint64]*place

	binary *symbol.Binary // nil unless the file is held, or it is the vDSO
	file   *locate.File
	// readers use binary without the lock, so it stays while there are any.
	readers int
	aliases []mappedFile // its keys in Space.mapped
	// user is the process through which the file was opened. Once that has gone,
	// wantsUser has it opened through the next, whose mount may be another.
	user      user
	wantsUser bool
	used      time.Time // when a process was last known to map it

	// sought says that it has been looked for at its path since it was released.
	sought bool
	// These two are how the file was when it was released. Either way it will not run again.
	deleted, overwritten bool
	idle                 *list.Element
	keepsKey             bool // it counts among idleCodes.keptKeys

	origin uint64 // the address of offset 0 in anonymous memory
	jit    *perfMap
}

// A user is a process, and one of its mappings.
type user struct {
	pid     int
	process locate.Process
	locate.Mapping
}

// borrow must be followed by a decrement of readers.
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

// mayBeCode reports whether an offset may have a name.
func (c *code) mayBeCode(offset uint64) bool {
	segment, _ := c.segmentAt(offset)
	return segment.IsCode || c.segments == nil && !c.isData
}

// A stamp tells apart files, and the contents that one file has had.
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

// hasContentsOf reports whether a file has the code that was numbered.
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

// maxHeld bounds the descriptors: one for a file, and two for a perf map.
const maxHeld = 8192

func (s *Space) isFull() bool { return len(s.held)+2*len(s.jits) >= maxHeld }

// pin takes over a file, and returns its number or 0.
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

// hold takes over a file, and returns its code or nil.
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

// codeOf returns the code that programs know a file as, or a new one, or nil.
func (s *Space) codeOf(file *locate.File) *code {
	proposed := s.nextCode
	if proposed == object.FirstProgramCode || s.isFull() {
		proposed = 0
	}
	number, key := proposed, object.CodeKey{}
	if s.programs != nil {
		number, key = s.programs.identify(file.Handle, proposed)
		// A file that was released may have left all of its key to another.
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

// attach gives a code a file that has its contents. Two containers may show one file
// of their image as two, and the one that is held keeps its container's mount busy.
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
	c.aliases, c.user, c.sought = nil, user{}, false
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

// Adopt returns a number for a file that a recording names, for use in frames.
// They have names if the file is there, and has the build ID, which may be "".
func (s *Space) Adopt(path, buildID string) object.Code {
	s.mu.Lock()
	defer s.mu.Unlock()
	if filepath.IsAbs(path) {
		file, err := locate.Own().Find(path)
		if err == nil && buildID != "" && hex.EncodeToString(file.BuildID()) != buildID {
			_ = file.Close()
		} else if err == nil {
			if c := s.hold(file, user{}); c != nil {
				return c.number
			}
		}
	}
	if s.nextCode == object.FirstProgramCode {
		return 0
	}
	c := &code{module: filepath.Base(path), path: path, buildID: buildID}
	if path == vdsoName {
		if own := ownVDSO(); own.buildID == buildID {
			c = own
		}
	}
	c.number, s.codes[s.nextCode] = s.nextCode, c
	s.nextCode++
	return s.nextCode - 1
}

const vdsoName = "[vdso]"

// ownVDSO reads gtr's own, which is that of every 64-bit process.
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
