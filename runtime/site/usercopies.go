package site

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// A uprobe is on one file, but several files may have one name: each container has a libc of
// its own. This file finds the copies that are in use when a site is resolved, so that they are
// probed too. It watches for any others, so that the run can report them.

func isBareName(file string) bool { return !strings.Contains(file, "/") }

// pathIn describes a path that a process has mapped. It is quoted, because the process chose it.
func pathIn(path string, pid int) string { return fmt.Sprintf("%q in process %d", path, pid) }

// addMappedCopies adds each file of a bare name that a process in scope has mapped. With no
// target it adds none, because that would slow down every container on the machine.
func (u *userSpace) addMappedCopies(programs []*program, name string) []*program {
	if !isBareName(name) || u.target.Scope == object.WholeSystem || u.target.IsHeld() {
		return programs
	}
	opened := map[locate.ID]bool{}
	for _, pid := range mapwatch.Tasks(u.target) {
		view, _ := mapwatch.ViewOf(pid)
		if view == nil {
			continue
		}
		isKept := false
		for _, m := range view.Mappings() {
			if opened[m.ID] || !m.HasName(name) {
				continue
			}
			// A file that cannot be probed is left for unprobedFiles to report.
			file, err := view.OpenMapped(m)
			if err != nil {
				continue
			}
			if opened[m.ID] = true; file.Arch == nil || file.Arch.Name != runtime.GOARCH {
				_ = file.Close()
				continue
			}
			p := u.adopt(file)
			if p.File == file {
				p.foundIn, p.view, isKept = pid, view, true
			}
			if !slices.Contains(programs, p) {
				programs = append(programs, p)
			}
		}
		if !isKept {
			_ = view.Close()
		}
	}
	return programs
}

// unprobedFiles collects the files that processes in scope map, and that have the bare name of
// a FILE but are not among the files that it stands for.
type unprobedFiles struct {
	background sync.WaitGroup

	mu     sync.Mutex
	target tracee.Target
	// watcher is nil until the first probe with a bare name is attached.
	watcher *mapwatch.Watcher
	// failure says why new mappings cannot be watched, or is nil.
	failure error
	// probed has the files that each bare name stands for. hasNewName says that the running
	// processes have not been searched for one of the names yet.
	probed     map[string][]locate.Identity
	hasNewName bool
	seen       map[namedFile]bool
	found      []string
}

type namedFile struct {
	name string
	id   locate.ID
}

// expect records the files that a bare name stands for.
func (u *unprobedFiles) expect(name string, programs []*program) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.probed == nil {
		u.probed, u.seen = map[string][]locate.Identity{}, map[namedFile]bool{}
	}
	if u.probed[name] == nil {
		for _, p := range programs {
			u.probed[name] = append(u.probed[name], p.Identity)
		}
		u.hasNewName = true
	}
}

// watch starts to look for the names that have been expected so far. It is called when probes
// are attached, so that a script which is only compiled needs no privileges.
func (u *unprobedFiles) watch(run Run, cpus int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.hasNewName {
		return
	}
	if u.hasNewName = false; u.watcher == nil && u.failure == nil {
		u.target = run.Target
		if u.watcher, u.failure = mapwatch.New(); u.failure == nil {
			u.failure = u.watcher.Follow(run.Target, cpus, perf.Options{Hotplug: run.Hotplug})
			u.background.Go(func() {
				for u.watcher.Wait() {
					u.catchUp()
				}
			})
		}
	}
	// This comes after Follow, so that no mapping falls between the two. A command that is
	// still held has not loaded its program.
	if !run.Target.IsHeld() {
		u.background.Go(u.searchRunning)
	}
}

// catchUp handles the mappings that the kernel has reported so far.
func (u *unprobedFiles) catchUp() {
	u.mu.Lock()
	reports := u.watcher.Read()
	for _, m := range reports.Mapped {
		u.check(m.PID, m.Mapping)
	}
	u.mu.Unlock()
	if reports.Lost {
		u.searchRunning()
	}
}

func (u *unprobedFiles) searchRunning() {
	for _, pid := range mapwatch.Tasks(u.target) {
		view, _ := mapwatch.ViewOf(pid)
		if view == nil {
			continue
		}
		mappings := view.Mappings()
		_ = view.Close()
		u.mu.Lock()
		for _, m := range mappings {
			u.check(pid, m)
		}
		u.mu.Unlock()
	}
}

// check records a mapping's file if it has an expected name and no probes. The caller holds mu.
func (u *unprobedFiles) check(pid int, m locate.Mapping) {
	const maxSeen = 1024
	for name, probed := range u.probed {
		key := namedFile{name, m.ID}
		if !m.HasName(name) || u.seen[key] || len(u.seen) >= maxSeen {
			continue
		}
		if use := u.useBy(pid, m); use != "" {
			if u.seen[key] = true; !isAmong(pid, m, probed) {
				u.found = append(u.found, fmt.Sprintf("another file named %s %s in scope, and had no probes: %s", name, use, pathIn(m.Path, pid)))
			}
		}
	}
}

// useBy says whether a mapping "was used" in scope or "may have been used", or returns "". For cgroups that are chosen
// by name, the kernel reports the mappings of all processes.
func (u *unprobedFiles) useBy(pid int, m locate.Mapping) string {
	selection := u.target.Cgroup.Selection()
	if selection == nil {
		return "was used"
	}
	var status unix.Stat_t
	isHosts := unix.Stat(m.Path, &status) == nil && status.Ino == m.ID.Inode
	switch {
	case isHosts && selection.Selector.NamesContainers(): // The runtime's own last steps run in the container's cgroup.
		return ""
	case slices.Contains(u.target.Cgroup.Threads(), pid):
		return "was used"
	case !isHosts && isGone(pid): // Its cgroup can no longer be found out.
		return "may have been used"
	}
	return ""
}

// isGone is also true of a process that has not been reaped, which has left its cgroup's list.
func isGone(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return errors.Is(err, fs.ErrNotExist)
}

// isAmong reports whether a process's mapping is of one of some files.
func isAmong(pid int, m locate.Mapping, files []locate.Identity) bool {
	if view, _ := mapwatch.ViewOf(pid); view != nil {
		defer func() { _ = view.Close() }()
		if file, err := view.OpenMapped(m); err == nil {
			defer func() { _ = file.Close() }()
			return slices.ContainsFunc(files, file.Identity.Is)
		}
	}
	return slices.ContainsFunc(files, func(file locate.Identity) bool { return file.MayBe(m.ID) })
}

// stop ends the goroutines. The kernel's reports can still be read afterwards.
func (u *unprobedFiles) stop() {
	if u.watcher != nil {
		u.watcher.Stop()
	}
	u.background.Wait()
}

func (u *unprobedFiles) close() {
	if u.stop(); u.watcher != nil {
		u.watcher.Close()
	}
}

// ReportUnprobedFiles returns the lines that tell of files which had the name of a probed
// FILE, but no probes. It is for the end of the run, and stops looking for more.
func (s *Sites) ReportUnprobedFiles() (lines []string) {
	u := &s.user.unprobed
	if u.stop(); u.watcher != nil {
		u.catchUp()
	}
	if u.failure != nil {
		names := strings.Join(slices.Sorted(maps.Keys(u.probed)), " or ")
		lines = append(lines, fmt.Sprintf("gtr: cannot tell whether another file named %s was used in scope: %v", names, u.failure))
	}
	const maxShown = 5
	for _, text := range u.found[:min(len(u.found), maxShown)] {
		lines = append(lines, "gtr: "+text)
	}
	if len(u.found) > maxShown {
		lines = append(lines, fmt.Sprintf("gtr: the same goes for %d more", len(u.found)-maxShown))
	}
	if len(u.found) > 0 {
		lines = append(lines, "hint: give that file's path as FILE, or use -p or --cgroup while a process has it loaded")
	}
	return lines
}
