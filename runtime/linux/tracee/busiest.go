package tracee

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// These are positions in what procfs.stat returns.
const statState, statUserTime, statSystemTime, statThreads = 0, 11, 12, 17

// BusiestFirst sorts processes by the CPU time that they have used, with those that are running now in front. It
// returns how many are running. The pids are those that /proc lists.
func BusiestFirst(pids []int) (running int) {
	const isRunning = 1 << 63
	proc, rank := openProcfs(), make(map[int]uint64, len(pids))
	byRank := func(a, b int) int { return cmp.Compare(rank[b], rank[a]) }
	var threaded []int
	for _, pid := range pids {
		if fields := proc.stat(pid); len(fields) > statThreads {
			user, _ := strconv.ParseUint(fields[statUserTime], 10, 62)
			system, _ := strconv.ParseUint(fields[statSystemTime], 10, 62)
			if rank[pid] = user + system; fields[statState] == "R" {
				rank[pid] |= isRunning
				running++
			} else if fields[statThreads] != "1" {
				threaded = append(threaded, pid)
			}
		}
	}
	// A process's state is that of its first thread, which in a server mostly waits for the others.
	slices.SortStableFunc(threaded, byRank)
	threadsLeft := maxThreadsRead
	for _, pid := range threaded {
		if proc.hasRunningThread(pid, &threadsLeft) {
			rank[pid] |= isRunning
			running++
		}
	}
	slices.SortStableFunc(pids, byRank)
	return running
}

// maxThreadsRead bounds the delay at the start on a machine with very many threads.
const maxThreadsRead = 1000

// hasRunningThread reads the states of at most *left threads, and subtracts those that it has read.
func (p *procfs) hasRunningThread(pid int, left *int) bool {
	if *left == 0 {
		return false
	}
	threads := p.numberedEntries(fmt.Sprintf("/proc/%d/task", pid))
	return slices.ContainsFunc(threads[:min(len(threads), *left)], func(tid int) bool {
		*left--
		fields := p.statIn(fmt.Sprintf("/proc/%d/task/%d", pid, tid))
		return len(fields) > statState && fields[statState] == "R"
	})
}
