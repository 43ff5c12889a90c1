package addrspace

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/tracee"
)

// A sweep releases the files that no process maps any more. The kernel does not report
// unmapping, so the sweep has to check. For each file it checks only the process through which
// the file was opened. If that process has dropped the file, it searches for another that has
// it.

// sweepPeriod is the time between sweeps. It is also how long a file stays open after its last
// use, unless it has been deleted.
const sweepPeriod = time.Second

// countNewFile brings the next sweep forward when many new files appear, because a deleted
// file takes up disk space for as long as gtr holds it open.
func (s *Space) countNewFile() {
	const many = 4
	if s.newFiles++; s.newFiles >= many {
		select {
		case s.sweepNow <- struct{}{}:
		default:
		}
	}
}

// A sweeper has the state that only the sweeping goroutine uses.
type sweeper struct {
	*Space
	// processes has the mappings of each process, as they were when last read.
	processes map[int][]locate.Mapping
}

func (s *Space) sweepRegularly() {
	// After each sweep it rests for this many times the CPU time that the sweep took, up to one
	// period. That keeps its share of a CPU small on a machine with many processes.
	const share = 10
	w := sweeper{s, map[int][]locate.Mapping{}}
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	for rest := time.Duration(0); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(min(rest, sweepPeriod)):
		}
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		case <-s.sweepNow:
		}
		var unused []*code
		rest = share * cpuTimeOf(func() {
			unused = w.findUnused()
			w.closePerfMaps()
			w.forgetEndedRuntimes()
		})
		for _, c := range unused {
			s.release(c)
		}
		s.mu.Lock()
		s.trimIdle(time.Now())
		s.mu.Unlock()
	}
}

// cpuTimeOf returns the CPU time that work takes. Unlike elapsed time, that does not grow on a
// busy machine.
func cpuTimeOf(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var start, end unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &start)
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &end)
	return time.Duration(end.Nano() - start.Nano())
}

// findUnused returns the open files whose users no longer map them. It also searches for new
// users. A file for which it finds none is left with wantsUser set.
func (w sweeper) findUnused() []*code {
	w.mu.Lock()
	w.catchUp()
	changed, missed, users := w.changed, w.missedReports, map[*code]user{}
	w.changed, w.missedReports, w.newFiles = map[int]bool{}, false, 0
	maps.Copy(w.processes, w.surveyed)
	clear(w.surveyed)
	for c := range w.held {
		users[c] = c.user
	}
	w.mu.Unlock()

	if missed {
		for _, pid := range mapwatch.Tasks(w.config.target()) {
			changed[pid] = true
		}
	}
	maps.DeleteFunc(users, func(_ *code, u user) bool { return u.pid != 0 && u.process.Has(u.Mapping) })
	maps.DeleteFunc(w.processes, func(pid int, _ []locate.Mapping) bool { return isGone(pid) })
	wanted := map[mappedFile]*code{}
	w.mu.Lock()
	for c, u := range users {
		c.wantsUser = c.wantsUser || c.user == u
		for _, alias := range c.aliases {
			wanted[alias] = c
		}
	}
	w.mu.Unlock()
	for pid := range changed {
		w.survey(pid)
	}
	if len(wanted) > 0 {
		// The oldest processes are the likeliest to stay.
		for _, pid := range slices.Sorted(maps.Keys(w.processes)) {
			if !changed[pid] && w.hasAny(pid, wanted) {
				w.survey(pid)
			}
		}
	}
	return slices.Collect(maps.Keys(users))
}

func isGone(pid int) bool { return errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// hasAny reports whether a process was last seen to map one of some files that still needs a
// user.
func (w sweeper) hasAny(pid int, files map[mappedFile]*code) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.processes[pid], func(m locate.Mapping) bool {
		c := files[fileOf(m)]
		return c != nil && c.wantsUser
	})
}

// survey reads a process's mappings, and makes the process the user of each of its files that
// needs one.
func (w sweeper) survey(pid int) {
	delete(w.processes, pid)
	if w.ctx.Err() != nil {
		return
	}
	view, _ := mapwatch.ViewOf(pid)
	if view == nil {
		return
	}
	mappings := view.Mappings()
	w.processes[pid] = mappings
	w.mu.Lock()
	defer w.mu.Unlock()
	w.learnMappings(pid, view, mappings...)
}

// closePerfMaps reads the rest of the perf maps of processes that have ended, and closes them.
func (w sweeper) closePerfMaps() {
	w.mu.Lock()
	jits := slices.Collect(maps.Keys(w.jits))
	w.mu.Unlock()
	for _, c := range jits {
		if !tracee.HasEnded(c.user.pid) {
			continue
		}
		w.mu.Lock()
		c.jit.refresh()
		c.jit.close()
		delete(w.jits, c)
		w.programs.forget(c.key, c.number)
		w.mu.Unlock()
	}
}

// release names the frames that results have in a file, and then closes the file. If the file
// comes back into use meanwhile, it stays open.
func (s *Space) release(c *code) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.catchUp(); s.ctx.Err() == nil && c.isUnused(); s.catchUp() {
		var offsets []uint64
		for offset, at := range c.places {
			if at == nil {
				offsets = append(offsets, offset)
			}
		}
		if c.overwritten = !c.isIntact(); offsets == nil || c.overwritten {
			c.deleted = isDeleted(c.file)
			s.detach(c)
			s.idle.add(c)
			return
		}
		s.namePlaces(c, offsets)
	}
}

func (c *code) isUnused() bool {
	return c.file != nil && c.wantsUser && c.readers == 0 && !c.binary.IsFetching() && (time.Since(c.used) >= sweepPeriod || isDeleted(c.file))
}

func isDeleted(file *locate.File) bool {
	var status unix.Stat_t
	return unix.Fstat(int(file.Handle.Fd()), &status) == nil && status.Nlink == 0
}

// namePlaces reads the names of some offsets. It releases the lock meanwhile, because reading
// DWARF can take a long time.
func (s *Space) namePlaces(c *code, offsets []uint64) {
	binary, named := c.borrow(), map[uint64]*place{}
	s.mu.Unlock()
	for _, offset := range offsets {
		if s.ctx.Err() == nil {
			named[offset] = readPlace(binary, offset, true)
		}
	}
	s.mu.Lock()
	if c.readers--; c.isIntact() {
		maps.Copy(c.places, named)
	}
}
