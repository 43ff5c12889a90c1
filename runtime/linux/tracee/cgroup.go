package tracee

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/kernel"
)

// A Cgroup is a subtree of the version 2 hierarchy.
type Cgroup struct{ dir *os.File }

// OpenCgroup opens a cgroup by its folder, or by its name in /proc/PID/cgroup.
func OpenCgroup(path string) (*Cgroup, error) {
	problem := "there is no cgroup " + path
	for _, root := range []string{"", "/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		dir, err := os.OpenFile(filepath.Join(root, path), os.O_RDONLY|unix.O_DIRECTORY, 0)
		if short := kernel.Shortage("open the cgroup "+path, err, ""); short != nil {
			return nil, short
		} else if err != nil {
			continue
		}
		var stat unix.Statfs_t
		if unix.Fstatfs(int(dir.Fd()), &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return &Cgroup{dir}, nil
		}
		_ = dir.Close()
		problem = fmt.Sprintf("%s is not a cgroup of version 2", path)
	}
	return nil, &diag.MachineError{
		Problem: problem,
		Remedy:  "give a folder under /sys/fs/cgroup, or what follows 0:: in /proc/PID/cgroup",
	}
}

// FD returns the descriptor of the cgroup's folder.
func (c *Cgroup) FD() int { return int(c.dir.Fd()) }

// ID returns the number by which the kernel knows the cgroup.
func (c *Cgroup) ID() uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(c.FD(), &stat) // an open folder always has one
	return stat.Ino
}

// Close releases the cgroup's folder.
func (c *Cgroup) Close() { _ = c.dir.Close() }

// Mark marks the threads that are in the subtree now. It fails if it ran out of descriptors or
// memory, and so may have missed some.
func (c *Cgroup) Mark(mark Marker) error {
	proc := &procfs{}
	markUntilStable(mark, func() []int { return c.threadsIn(proc) })
	return proc.failure("list the threads of " + c.dir.Name())
}

// Threads returns the threads that are in the subtree now.
func (c *Cgroup) Threads() []int { return c.threadsIn(&procfs{}) }

func (c *Cgroup) threadsIn(proc *procfs) (tids []int) {
	// Unless descriptors have run out, a folder that cannot be read has just been removed.
	_ = filepath.WalkDir(c.dir.Name()+"/", func(path string, entry fs.DirEntry, err error) error {
		if proc.note(err); err == nil && entry.IsDir() {
			tids = append(tids, numbers(strings.Fields(proc.read(filepath.Join(path, "cgroup.threads"))))...)
		}
		return nil
	})
	return tids
}
