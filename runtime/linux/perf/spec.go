package perf

import (
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The bits of perf_event_attr that package unix lacks.
const (
	bitInheritThread = 1 << 35
	bitRemoveOnExec  = 1 << 36
)

// A Spec says which event to open, and how often it samples.
type Spec struct {
	// Units has one entry or, on a hybrid processor, one for each kind of core.
	Units            []Unit
	Config1, Config2 uint64 // a breakpoint's address and length
	Breakpoint       uint32 // the kinds of access that trigger it
	// Period is the number of events between samples. If it is 0, the kernel aims for
	// Frequency samples a second. If both are 0, the event only counts.
	Period, Frequency uint64
	// Uncore is set for an event that belongs to no task, such as a memory controller's.
	Uncore bool
	// UntilExec removes the event from a task when the task runs exec.
	UntilExec bool
	Pinned    bool

	modifiers uint64 // bits of perf_event_attr
	// For an event whose records gtr reads, recording has all its attributes, and ringBytes is
	// the size of each ring.
	recording *unix.PerfEventAttr
	ringBytes int
}

// A Unit is a PMU, and its number for the event.
type Unit struct {
	Type   uint32
	Config uint64
	CPUs   []int // nil for all
}

// Of returns the event with a type and a config, for a PMU that is on every CPU.
func Of(kind uint32, config uint64) Spec { return Spec{Units: []Unit{{Type: kind, Config: config}}} }

// IsClock reports whether the event counts nanoseconds.
func (s Spec) IsClock() bool {
	return s.Units[0].Type == unix.PERF_TYPE_SOFTWARE && s.Units[0].Config <= unix.PERF_COUNT_SW_TASK_CLOCK
}

func (s Spec) isHardware() bool {
	kind := s.Units[0].Type
	return kind != unix.PERF_TYPE_SOFTWARE && kind != unix.PERF_TYPE_TRACEPOINT && kind != unix.PERF_TYPE_BREAKPOINT
}

func (s Spec) samples() bool { return s.Period != 0 || s.Frequency != 0 }

func (s Spec) counts() bool { return !s.samples() && s.recording == nil }

// ringSize returns 0 for an event that needs no ring. An event that can be throttled needs a
// small one, because that is the only place where the kernel reports throttling.
func (s Spec) ringSize() int {
	if s.mayBeThrottled() {
		return os.Getpagesize()
	}
	return s.ringBytes
}

// unitsOn returns the units that count on a CPU. On a hybrid processor, sysfs does not give
// the kind of a core that was offline when it was read. For such a CPU, all units are returned
// as guesses, of which the kernel will accept one.
func (s Spec) unitsOn(cpu int) (units []Unit, guessed bool) {
	for _, unit := range s.Units {
		if cpu == anyCPU || unit.CPUs == nil || slices.Contains(unit.CPUs, cpu) {
			units = append(units, unit)
		}
	}
	if units == nil && len(s.Units) > 1 {
		return s.Units, true
	}
	return units, false
}

// mayBeThrottled reports whether the event's samples are taken in interrupts, whose rate the
// kernel limits.
func (s Spec) mayBeThrottled() bool { return s.samples() && (s.IsClock() || s.isHardware()) }

const preciseBits = unix.PerfBitPreciseIPBit1 | unix.PerfBitPreciseIPBit2

// Modify applies the perf tool's modifiers, and reports whether letters has only those. u, k
// and h select user, kernel and hypervisor mode. G and H select the guest and the host. I
// leaves out idle time. Up to three p ask for more precise samples.
func (s *Spec) Modify(letters string) bool {
	precision := uint64(strings.Count(letters, "p"))
	if letters == "" || strings.Trim(letters, "ukhGHIp") != "" || precision > 3 {
		return false
	}
	only := func(modes string, excluding ...uint64) {
		for i, mode := range modes {
			if strings.ContainsAny(letters, modes) && !strings.ContainsRune(letters, mode) {
				s.modifiers |= excluding[i]
			}
		}
	}
	only("ukh", unix.PerfBitExcludeUser, unix.PerfBitExcludeKernel, unix.PerfBitExcludeHv)
	only("GH", unix.PerfBitExcludeGuest, unix.PerfBitExcludeHost)
	if strings.Contains(letters, "I") {
		s.modifiers |= unix.PerfBitExcludeIdle
	}
	if precision > 0 && !strings.Contains(letters, "G") { // precise samples cannot be taken in a guest
		s.modifiers |= unix.PerfBitExcludeGuest
	}
	s.modifiers |= precision * unix.PerfBitPreciseIPBit1
	return true
}

// Attr returns the perf_event_attr for one of the event's units, without the bits that depend
// on the scope.
func (s Spec) Attr(unit Unit) unix.PerfEventAttr {
	if s.recording != nil {
		return *s.recording
	}
	attr := unix.PerfEventAttr{
		Type: unit.Type, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Config: unit.Config,
		Ext1: s.Config1, Ext2: s.Config2, Bp_type: s.Breakpoint, Sample: s.Period, Bits: s.modifiers | unix.PerfBitDisabled,
	}
	if s.Pinned {
		attr.Bits |= unix.PerfBitPinned
	}
	switch {
	case !s.samples():
		attr.Read_format = unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING
		attr.Bits &^= preciseBits
		return attr
	case s.Period == 0:
		attr.Sample, attr.Bits = s.Frequency, attr.Bits|unix.PerfBitFreq
	}
	// PMU drivers fill in only the sample fields that are asked for. PERF_SAMPLE_PERIOD is
	// left out on purpose: with it, a software event samples every occurrence, whatever its
	// period.
	if s.isHardware() {
		attr.Sample_type = unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_RAW
	}
	if attr.Bits&preciseBits != 0 { // without this, the kernel refuses a program that takes stacks
		attr.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
	}
	return attr
}
