package site

import (
	"debug/elf"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/tracee"
)

// A forkForecast judges whether a running process will have children. A child that comes
// unforeseen runs without probes until gtr has attached them, and a false alarm makes all
// users of a file pay. Exactness counts for more, so doubt means yes.
type forkForecast struct {
	process *tracee.Process
	canFork func() bool
	// hasForked is final once it is true, or once isSettled is.
	hasForked, isSettled bool
	shared               map[*program]bool
}

func newForkForecast(process *tracee.Process, view func() *locate.View) *forkForecast {
	return &forkForecast{process: process, canFork: sync.OnceValue(func() bool { return canFork(view()) }), shared: map[*program]bool{}}
}

// isLikely gives the judgement for the probes in one file. settle says that any later
// child will be noticed by other means.
func (f *forkForecast) isLikely(p *program, settle bool) bool {
	if !f.hasForked && !f.isSettled {
		f.hasForked, f.isSettled = f.process.HasHadChildren(), settle
	}
	// Most programs with threads could fork, and few do, since it is seldom safe there.
	// They get the benefit of the doubt if that spares anyone.
	return f.hasForked || f.canFork() && (len(f.process.Threads(false)) == 1 || !f.isShared(p))
}

// isShared reports whether another process is found to run a file's code.
func (f *forkForecast) isShared(p *program) bool {
	const longestSearch = 50 * time.Millisecond
	if shared, known := f.shared[p]; known {
		return shared
	}
	start := time.Now()
	f.shared[p] = slices.ContainsFunc(f.process.Others(), func(listed int) bool {
		if time.Since(start) > longestSearch {
			return false
		}
		view, err := locate.Of(listed)
		if err != nil {
			return false
		}
		defer func() { _ = view.Close() }()
		// The devices may differ for one file, on overlayfs and btrfs.
		return slices.ContainsFunc(view.Mappings(), func(m locate.Mapping) bool {
			return m.ID.Inode == p.ID.Inode && path.Base(m.Path) == path.Base(p.Path)
		})
	})
	return f.shared[p]
}

const forkFunctions = `fork _Fork vfork forkpty daemon system popen posix_spawn posix_spawnp syscall.forkExec`

// canFork reports whether any code that a process has loaded calls a function that starts another.
func canFork(view *locate.View) bool {
	mappings := slices.CompactFunc(view.Mappings(), func(a, b locate.Mapping) bool { return a.ID == b.ID })
	return len(mappings) == 0 || slices.ContainsFunc(mappings, func(m locate.Mapping) bool {
		file, err := view.OpenMapped(m)
		if err != nil {
			return true
		}
		defer func() { _ = file.Close() }()
		// A static program, or one in Go, has a function only if it calls it.
		_, isDynamic := file.SegmentOfType(elf.PT_INTERP)
		hasOwn := !file.IsLibrary() && !isDynamic || file.HasGo()
		return hasOwn && file.IsStripped() || file.Imports("clone") || slices.ContainsFunc(strings.Fields(forkFunctions), func(name string) bool {
			return file.Imports(name) || hasOwn && len(file.Linked(name)) > 0
		})
	})
}
