package kernel

import (
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// MemoryLimit returns the lowest limit on the memory of gtr's cgroup and of those above it, in
// bytes. It is math.MaxInt if there is none.
func MemoryLimit() int {
	cgroups, _ := os.ReadFile("/proc/self/cgroup") // A kernel without cgroups sets no limit.
	return memoryLimit(string(cgroups), "/sys/fs/cgroup")
}

func memoryLimit(cgroups, root string) int {
	lowest := math.MaxInt
	for line := range strings.Lines(cgroups) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, files := root, []string{"memory.max", "memory.high"}
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, files = path.Join(root, controllers), []string{"memory.limit_in_bytes"}
		} else if controllers != "" {
			continue
		}
		for group, atRoot := path.Join("/", group), false; !atRoot; group, atRoot = path.Dir(group), group == "/" {
			for _, file := range files {
				text, _ := os.ReadFile(path.Join(mount, group, file))
				if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
					lowest = min(lowest, limit)
				}
			}
		}
	}
	return lowest
}
