package tracee

import (
	"cmp"
	"slices"
	"strconv"
)

// BusiestFirst sorts processes by the CPU time that they have used, with those that are running now in front. It
// returns how many are running. The pids are those that /proc lists.
func BusiestFirst(pids []int) (running int) {
	const state, userTime, systemTime = 0, 11, 12
	proc, rank := openProcfs(), make(map[int]uint64, len(pids))
	for _, pid := range pids {
		if fields := proc.stat(pid); len(fields) > systemTime {
			user, _ := strconv.ParseUint(fields[userTime], 10, 62)
			system, _ := strconv.ParseUint(fields[systemTime], 10, 62)
			if rank[pid] = user + system; fields[state] == "R" {
				rank[pid] |= 1 << 63
				running++
			}
		}
	}
	slices.SortStableFunc(pids, func(a, b int) int { return cmp.Compare(rank[b], rank[a]) })
	return running
}
