package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/runtime/internal/shortage"
)

// DeletedMark is what the kernel appends to the path of a file that has been deleted.
const DeletedMark = " (deleted)"

// A Mapping is a part of a file that a process has mapped as code.
type Mapping struct {
	Start, End, Offset uint64
	ID                 ID // Device is the file system's own, which on overlayfs and btrfs is not what stat gives
	Path               string
	Deleted            bool
}

// Mappings returns the process's executable file mappings as they are now.
func (v *View) Mappings() []Mapping {
	mappings, _ := v.readMappings()
	return mappings
}

// readMappings returns none for a process that has ended. It fails only if descriptors or
// memory have run out.
func (v *View) readMappings() ([]Mapping, error) {
	if v.proc == "" {
		return nil, nil
	}
	text, err := shortage.ReadOptional(v.proc + "/maps")
	return parseMappings(text), err
}

func parseMappings(text string) (mappings []Mapping) {
	number := func(digits string, base int) uint64 {
		n, _ := strconv.ParseUint(digits, base, 64)
		return n
	}
	for line := range strings.Lines(text) {
		const addresses, permissions, offset, device, inode, path = 0, 1, 2, 3, 4, 5
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", path+1)
		if len(fields) <= path || !strings.Contains(fields[permissions], "x") {
			continue
		}
		start, end, _ := strings.Cut(fields[addresses], "-")
		m := Mapping{Start: number(start, 16), End: number(end, 16), Offset: number(fields[offset], 16)}
		major, minor, _ := strings.Cut(fields[device], ":")
		m.ID = ID{unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))), number(fields[inode], 10)}
		if m.Path, m.Deleted = strings.CutSuffix(strings.TrimLeft(fields[path], " "), DeletedMark); strings.HasPrefix(m.Path, "/") {
			m.Path = strings.Clone(m.Path) // or else the mapping would keep the whole text in memory
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// HasName reports whether a bare name such as libc stands for the mapping's file, as in Find.
func (m Mapping) HasName(name string) bool { return hasName(filepath.Base(m.Path), name) }

func (m Mapping) link(proc string) string {
	return fmt.Sprintf("%s/map_files/%x-%x", proc, m.Start, m.End)
}

// A Process names a process whose mappings can be checked. Unlike a View, it holds no
// descriptor.
type Process struct{ proc string }

// Process returns the process that the view belongs to.
func (v *View) Process() Process { return Process{v.proc} }

// Has reports whether the process still has a mapping of the same file at the same addresses.
// It is much cheaper than listing all mappings.
func (p Process) Has(m Mapping) bool {
	path, err := os.Readlink(m.link(p.proc))
	return err == nil && strings.TrimSuffix(path, DeletedMark) == m.Path
}

// Executable opens the target's program.
func (v *View) Executable() (*File, error) {
	if v.proc == "" {
		return v.findPath(v.Program)
	}
	return Own().findPath(v.proc + "/exe")
}

// OpenMapped opens the file behind a mapping, even if it has since been deleted or replaced.
// Once the process has ended, that works only if the file is still at its path.
func (v *View) OpenMapped(m Mapping) (*File, error) {
	// /proc/PID/map_files always leads to the right file, but needs CAP_SYS_ADMIN or
	// CAP_CHECKPOINT_RESTORE. The other ways are checked by the inode.
	if handle, err := Own().Open(m.link(v.proc)); err == nil {
		return v.read(handle, m.Path)
	}
	for _, way := range []struct {
		view *View
		path string
	}{{v, m.Path}, {Own(), m.Path}, {Own(), v.proc + "/exe"}} {
		handle, err := way.view.Open(way.path)
		if shortage.Is(err) {
			return nil, fmt.Errorf("cannot use %s: %w", m.Path, err)
		} else if err != nil {
			continue
		}
		// Only the inode is compared, because on overlayfs and btrfs the same file has two
		// device numbers.
		var status unix.Stat_t
		if unix.Fstat(int(handle.Fd()), &status) == nil && status.Ino == m.ID.Inode {
			return v.read(handle, m.Path)
		}
		_ = handle.Close()
	}
	return nil, errors.New(m.Path + " was deleted or replaced, and the file that the process has is out of reach without CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE")
}
