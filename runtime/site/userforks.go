package site

import (
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/tracee"
)

// A forkForecast predicts whether a running process will have children. If it wrongly says no,
// a child runs without probes until gtr has attached them. If it wrongly says yes, every process
// that uses the file is slowed down. Exact counts matter more, so when in doubt it says yes.
type forkForecast struct {
	process *tracee.Process
	canFork func() bool
	// hasForked is not looked up again once it is true, or once isSettled is true.
	hasForked, isSettled bool
	shared               map[*program]bool
}

func newForkForecast(process *tracee.Process, view func() *locate.View) *forkForecast {
	return &forkForecast{process: process, canFork: sync.OnceValue(func() bool { return canFork(view()) }), shared: map[*program]bool{}}
}

// isLikely reports whether the probes in one file should be attached as if the process will
// fork. settle says that the scope's BPF programs will notice any later child, so that there is
// no need to look for children again.
func (f *forkForecast) isLikely(p *program, settle bool) bool {
	if !f.hasForked && !f.isSettled {
		f.hasForked, f.isSettled = f.process.HasHadChildren(), settle
	}
	// Most programs with threads could fork, and few do, since it is seldom safe there.
	// They are assumed not to, but only if another process uses the file and would be slowed down.
	return f.hasForked || f.canFork() && (len(f.process.Threads(false)) == 1 || !f.isShared(p))
}

// isShared reports whether another process has mapped a file's code. It gives up and reports
// false if the search takes too long.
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
		return file.Imports("clone") || file.MayCall(strings.Fields(forkFunctions)...)
	})
}
