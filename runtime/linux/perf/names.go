package perf

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// softwareNames returns the perf tool's names for each software event, indexed by the event's
// number. The first name is the main one. hardwareNames does the same for the generic hardware
// events.
func softwareNames() [][]string {
	return [][]string{
		{"cpu-clock"}, {"task-clock"}, {"page-faults", "faults"}, {"context-switches", "cs"},
		{"cpu-migrations", "migrations"}, {"minor-faults"}, {"major-faults"}, {"alignment-faults"},
		{"emulation-faults"}, unix.PERF_COUNT_SW_BPF_OUTPUT + 1: {"cgroup-switches"},
	}
}

func hardwareNames() [][]string {
	return [][]string{
		{"cycles", "cpu-cycles"}, {"instructions"}, {"cache-references"}, {"cache-misses"},
		{"branches", "branch-instructions"}, {"branch-misses"}, {"bus-cycles"},
		{"stalled-cycles-frontend", "idle-cycles-frontend"}, {"stalled-cycles-backend", "idle-cycles-backend"}, {"ref-cycles"},
	}
}

func numberOf(name string, events [][]string) int {
	return slices.IndexFunc(events, func(names []string) bool { return slices.Contains(names, name) })
}

func mainNames(events [][]string) (main []string) {
	for _, names := range events {
		main = append(main, names[:min(len(names), 1)]...)
	}
	return main
}

// cacheEvents returns the config values of the cache events, by names such as
// L1-dcache-load-misses.
func cacheEvents() map[string]uint64 {
	const load, store, prefetch = 0, 1, 2
	all := []uint64{load, store, prefetch}
	events := map[string]uint64{}
	for id, cache := range []struct {
		name       string
		operations []uint64
	}{
		{"L1-dcache", all}, {"L1-icache", []uint64{load, prefetch}}, {"LLC", all}, {"dTLB", all},
		{"iTLB", []uint64{load}}, {"branch", []uint64{load}}, {"node", all},
	} {
		for _, operation := range cache.operations {
			config := uint64(id) | operation<<8
			events[cache.name+[]string{"-loads", "-stores", "-prefetches"}[operation]] = config
			events[cache.name+[]string{"-load", "-store", "-prefetch"}[operation]+"-misses"] = config | unix.PERF_COUNT_HW_CACHE_RESULT_MISS<<16
		}
	}
	return events
}

// SoftwareEvents returns the main name of each event that the kernel itself counts.
func SoftwareEvents() []string { return mainNames(softwareNames()) }

// HardwareEvents returns the main name of each event that a processor may count.
func HardwareEvents() []string {
	return append(mainNames(hardwareNames()), slices.Sorted(maps.Keys(cacheEvents()))...)
}

// Software returns the software event that has one of the perf tool's names.
func Software(name string) (spec Spec, found bool) {
	number := numberOf(name, softwareNames())
	return Of(unix.PERF_TYPE_SOFTWARE, uint64(number)), number >= 0
}

// Hardware returns the hardware event that has one of the perf tool's names, or a raw number
// such as r1a8.
func (d Devices) Hardware(name string) (spec Spec, found bool) {
	digits, isRaw := strings.CutPrefix(name, "r")
	if number := numberOf(name, hardwareNames()); number >= 0 {
		spec = Of(unix.PERF_TYPE_HARDWARE, uint64(number))
	} else if config, isCache := cacheEvents()[name]; isCache {
		spec = Of(unix.PERF_TYPE_HW_CACHE, config)
	} else {
		config, err := strconv.ParseUint(digits, 16, 64)
		if !isRaw || err != nil {
			return Spec{}, false
		}
		spec = Of(unix.PERF_TYPE_RAW, config)
	}
	// A hybrid processor has a PMU for each kind of core. A raw event selects one by its type.
	// A generic event keeps its own type, and has the PMU's in the upper half of its config.
	if cores, event := d.cores(), spec.Units[0]; len(cores) > 1 {
		for i, core := range cores {
			if cores[i].Config = event.Config; event.Type != unix.PERF_TYPE_RAW {
				cores[i].Type, cores[i].Config = event.Type, event.Config|uint64(core.Type)<<32
			}
		}
		spec.Units = cores
	}
	return spec, true
}
