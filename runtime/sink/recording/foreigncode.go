package recording

import (
	"encoding/hex"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/internal/memo"
	"gtr/runtime/internal/safetext"
	"gtr/runtime/sink/perfdata"
	"gtr/runtime/stack/addrspace"
)

// foreignCode turns the user addresses in a file that perf record wrote into gtr's frames.
type foreignCode struct {
	space *addrspace.Space
	// sameRelease says that the recorded kernel has the release of the running one.
	sameRelease bool
	// mapped is a cache in front of files. It has no entry for memory that is not a file's.
	mapped    memo.Map[*perfdata.Mapping, object.Code]
	files     map[recordedFile]object.Code
	anonymous map[region]object.Code
	missing   []string
}

type recordedFile struct{ path, buildID string }

// A region is as much of a process's memory as the offset of a frame can span.
type region struct {
	pid   int
	index uint64
}

func newForeignCode(space *addrspace.Space, release string) foreignCode {
	var running unix.Utsname
	_ = unix.Uname(&running) // It fails only for a bad pointer.
	return foreignCode{
		space: space, sameRelease: release == unix.ByteSliceToString(running.Release[:]),
		files: map[recordedFile]object.Code{}, anonymous: map[region]object.Code{},
	}
}

// bareAddress returns the frame for an address at which there is no code.
func bareAddress(address uint64) object.Frame {
	return object.Frame(address) % object.CodeVDSO.Frame(0)
}

func (c *foreignCode) word(pid int, frame perfdata.Frame) object.Frame {
	const maxMapped = 1 << 16
	m := frame.Mapping
	if m == nil {
		return bareAddress(frame.Address)
	}
	code := c.mapped.Get(m)
	switch {
	case code != 0:
	case isFile(m.Path):
		if c.mapped.Len() == maxMapped {
			c.mapped.Clear()
		}
		code = c.file(m)
		c.mapped.Set(m, code)
	case m.IsData:
		return bareAddress(frame.Address)
	default:
		where := region{pid, frame.Address >> object.FrameOffsetBits}
		if code = c.anonymous[where]; code == 0 {
			code = c.space.AdoptAnonymous(pid, frame.Address)
			c.anonymous[where] = code
		}
		return code.Frame(object.Frame(frame.Address).Offset())
	}
	return code.Frame(object.Frame(frame.Address - m.Start + m.Offset).Offset())
}

const vdsoPath = "[vdso]"

// isFile reports whether a mapping's name is that of a file which could be opened.
func isFile(name string) bool {
	for _, start := range []string{"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:"} {
		if strings.HasPrefix(name, start) {
			return false
		}
	}
	return path.IsAbs(name) || name == vdsoPath
}

func (c *foreignCode) file(m *perfdata.Mapping) object.Code {
	file := recordedFile{m.Path, hex.EncodeToString(m.BuildID)}
	// The kernel reports no build id for the vDSO. Any id that is not this machine's keeps its
	// names from being used for another kernel.
	if file == (recordedFile{path: vdsoPath}) && !c.sameRelease {
		file.buildID = "00"
	}
	code, known := c.files[file]
	if !known {
		var found bool
		if code, found = c.space.Adopt(file.path, file.buildID); !found && !m.IsData {
			c.missing = append(c.missing, safetext.Line(file.path))
		}
		c.files[file] = code
	}
	return code
}

func (c *foreignCode) warnings() []string {
	const mostShown = 3
	if c.missing == nil {
		return nil
	}
	files := strings.Join(c.missing[:min(len(c.missing), mostShown)], ", ")
	if more := len(c.missing) - mostShown; more > 0 {
		files += fmt.Sprintf(" and %d more", more)
	}
	return []string{"frames have no names in the files that are missing, have changed or are not 64-bit programs: " + files}
}
