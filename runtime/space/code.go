package space

import (
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/locate"
	"gtr/runtime/symbol"
)

// A code is what has a number: a file, the vDSO, or some of a process's anonymous memory.
type code struct {
	module  string
	path    string // as the process has it; "" if it is not known
	buildID string
	binary  *symbol.Binary // nil if it could not be read
	file    *locate.File   // holds binary, unless that is the vDSO
	stamp   stamp

	origin uint64 // the address of offset 0 in anonymous memory
	jit    *perfMap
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

// isIntact reports whether the file still has the code that was numbered.
func (c *code) isIntact() bool {
	return c.file == nil || stampOf(c.file) == c.stamp || c.buildID != "" && hex.EncodeToString(c.binary.BuildID()) == c.buildID
}

func (c *code) close() {
	if c.file != nil {
		_ = c.file.Close()
	}
	if c.jit != nil {
		c.jit.close()
	}
}

// maxHeld bounds the files and views that are held, at a descriptor each.
const maxHeld = 8192

func (s *Space) isFull() bool { return len(s.byStamp)+len(s.views) >= maxHeld }

// hold takes over a file, and returns its number or 0, and whether it is new.
func (s *Space) hold(file *locate.File) (number object.Code, isNew bool) {
	c := &code{module: filepath.Base(file.Path), path: file.Path, binary: file.Binary, file: file, stamp: stampOf(file)}
	if number = s.byStamp[c.stamp]; number == 0 && !s.isFull() && s.nextCode < object.FirstProgramCode {
		if number = s.nextCode; s.programs != nil {
			number = s.programs.identify(file.Handle, number)
		}
		if number == s.nextCode {
			s.nextCode++
		}
	}
	// Two containers may show one file of their image as two.
	if known := s.codes[number]; number == 0 || known != nil && known.binary != nil {
		_ = file.Close()
		return number, false
	}
	c.buildID = hex.EncodeToString(file.BuildID())
	s.codes[number], s.byStamp[c.stamp] = c, number
	s.startTable(number, c.binary)
	return number, true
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
			if number, _ := s.hold(file); number != 0 {
				return number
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
	s.codes[s.nextCode] = c
	s.nextCode++
	return s.nextCode - 1
}

const vdsoName = "[vdso]"

// ownVDSO reads gtr's own, which is that of every 64-bit process.
func ownVDSO() *code {
	c := &code{module: vdsoName, path: vdsoName}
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
		if c.binary, err = symbol.ParseBinary(image, vdsoName); err == nil {
			c.buildID = hex.EncodeToString(c.binary.BuildID())
		}
	}
	return c
}
