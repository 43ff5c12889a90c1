package tracee

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/container"
	"gtr/runtime/linux/kernel"
)

// A Cgroup is a subtree of the version 2 hierarchy, or all the subtrees that are selected by name. One of its fields
// is set.
type Cgroup struct {
	dir       *os.File
	selection *container.Directory
}

// SelectCgroups returns the cgroups that a selector chooses, now and later.
func SelectCgroups(selector container.Selector) (*Cgroup, error) {
	selection := &container.Directory{Selector: selector}
	return &Cgroup{selection: selection}, selection.Check()
}

// Selection returns nil unless the cgroups are selected by name. c may be nil.
func (c *Cgroup) Selection() *container.Directory {
	if c == nil {
		return nil
	}
	return c.selection
}

// OpenCgroup opens a cgroup by its folder, or by its name in /proc/PID/cgroup.
func OpenCgroup(path string) (*Cgroup, error) {
	problem := "there is no cgroup " + path
	for _, root := range slices.Concat([]string{""}, container.Mounts(""), container.Mounts(container.Root)) {
		dir, err := os.OpenFile(filepath.Join(root, path), os.O_RDONLY|unix.O_DIRECTORY, 0)
		if short := kernel.Shortage("open the cgroup "+path, err, ""); short != nil {
			return nil, short
		} else if err != nil {
			continue
		}
		var stat unix.Statfs_t
		if unix.Fstatfs(int(dir.Fd()), &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return &Cgroup{dir: dir}, nil
		}
		_ = dir.Close()
		problem = fmt.Sprintf("%s is not a cgroup of version 2", path)
	}
	return nil, &diag.MachineError{
		Problem: problem,
		Remedy:  "give a folder under /sys/fs/cgroup, or what follows 0:: in /proc/PID/cgroup",
	}
}

// FD returns the descriptor of the cgroup's folder. For a selection it is 0, which perf.Scope takes for all tasks.
func (c *Cgroup) FD() int {
	if c.dir == nil {
		return 0
	}
	return int(c.dir.Fd())
}

// ID returns the number by which the kernel knows the cgroup.
func (c *Cgroup) ID() uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(c.FD(), &stat) // an open folder always has one
	return stat.Ino
}

// Close releases the cgroup's folder, or the selection.
func (c *Cgroup) Close() {
	if c.selection != nil {
		c.selection.Close()
	} else {
		_ = c.dir.Close()
	}
}

func (c *Cgroup) folders() []string {
	if c.selection != nil {
		return c.selection.Selected()
	}
	return []string{c.dir.Name()}
}

// Mark marks the threads that are in the subtree now. It fails if it ran out of descriptors or
// memory, and so may have missed some.
func (c *Cgroup) Mark(mark Marker) error {
	proc := &procfs{}
	markUntilStable(mark, func() []int { return c.threadsIn(proc) })
	return proc.failure("list the threads of " + strings.Join(c.folders(), ", "))
}

// Threads returns the threads that are in the subtree now.
func (c *Cgroup) Threads() []int { return c.threadsIn(&procfs{}) }

// ThreadsOfEach returns the threads of each subtree separately.
func (c *Cgroup) ThreadsOfEach() (all [][]int) {
	for _, folder := range c.folders() {
		all = append(all, threadsUnder(folder, &procfs{}))
	}
	return all
}

func (c *Cgroup) threadsIn(proc *procfs) (tids []int) {
	for _, folder := range c.folders() {
		tids = append(tids, threadsUnder(folder, proc)...)
	}
	return tids
}

func threadsUnder(folder string, proc *procfs) (tids []int) {
	// Unless descriptors have run out, a folder that cannot be read has just been removed.
	_ = filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
		if proc.note(err); err == nil && entry.IsDir() {
			tids = append(tids, numbers(strings.Fields(proc.read(filepath.Join(path, "cgroup.threads"))))...)
		}
		return nil
	})
	return tids
}
