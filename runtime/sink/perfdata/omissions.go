package perfdata

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Omissions names what a recording of perf's holds, and the Reader does not return.
func (r *Reader) Omissions() (all []string) {
	for _, kind := range slices.Sorted(maps.Keys(r.skipped)) {
		if name := nameOfSkipped(kind); name != "" {
			all = append(all, fmt.Sprintf("%s (%d)", name, r.skipped[kind]))
		}
	}
	for _, e := range r.events {
		for _, name := range e.omittedFields() {
			if !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	return all
}

// nameOfSkipped returns "" for the records that only describe the machine or the recording.
func nameOfSkipped(kind uint32) string {
	switch {
	case kind == unix.PERF_RECORD_SAMPLE:
		return "samples of virtual machines"
	case kind == unix.PERF_RECORD_SWITCH, kind == unix.PERF_RECORD_SWITCH_CPU_WIDE:
		return "the context switches of --switch-events"
	case kind == unix.PERF_RECORD_READ:
		return "the counts of --stat"
	case kind == recordAuxtrace:
		return "blocks of hardware trace, such as Intel PT's"
	case kind == recordStat:
		return "the counts of perf stat"
	case kind == recordCPUStats:
		return "the counts of perf sched stats"
	case kind > recordDeferred && kind < firstUserRecord, kind > lastUserRecord:
		return fmt.Sprintf("records of the unknown type %d", kind)
	}
	return ""
}

func (e *Event) omittedFields() (names []string) {
	if e.branchType&unix.PERF_SAMPLE_BRANCH_CALL_STACK != 0 {
		names = append(names, "the stacks of --call-graph lbr")
	} else if e.records(unix.PERF_SAMPLE_BRANCH_STACK) {
		names = append(names, "branch records")
	}
	if !e.copiesStack() && e.records(unix.PERF_SAMPLE_REGS_USER) || e.records(unix.PERF_SAMPLE_REGS_INTR) {
		names = append(names, "registers")
	}
	for _, field := range []struct {
		bits uint64
		name string
	}{
		{unix.PERF_SAMPLE_WEIGHT | unix.PERF_SAMPLE_WEIGHT_STRUCT, "weights"},
		{unix.PERF_SAMPLE_TRANSACTION, "transaction flags"},
		{unix.PERF_SAMPLE_PHYS_ADDR, "physical addresses"},
		{unix.PERF_SAMPLE_CGROUP, "cgroups"},
		{unix.PERF_SAMPLE_DATA_PAGE_SIZE | unix.PERF_SAMPLE_CODE_PAGE_SIZE, "page sizes"},
		{unix.PERF_SAMPLE_AUX, "samples of hardware trace"},
	} {
		if e.records(field.bits) {
			names = append(names, field.name)
		}
	}
	// -d and --call-graph dwarf ask every event for this, but only precise hardware events give it.
	if e.records(unix.PERF_SAMPLE_DATA_SRC) && e.bits&(unix.PerfBitPreciseIPBit1|unix.PerfBitPreciseIPBit2) != 0 && e.kind != unix.PERF_TYPE_SOFTWARE && !e.copiesStack() {
		names = append(names, "the sources of loaded data")
	}
	return names
}

// whyNoSamples refuses a recording that has something else in place of samples.
func (r *Reader) whyNoSamples() error {
	if r.skipped[recordAuxtrace]+r.skipped[recordStat]+r.skipped[recordCPUStats]+r.skipped[unix.PERF_RECORD_SAMPLE] == 0 {
		return nil
	}
	return errors.New("it has nothing that gtr reads, only " + strings.Join(r.Omissions(), ", "))
}
