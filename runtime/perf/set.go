package perf

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// A Scope says whose events are counted. The zero Scope is every task's.
type Scope struct {
	// Threads, if it is set, returns the threads that are in scope now. Those that
	// they start inherit the event: if OneProcess, only threads of their own process.
	Threads    func() []int
	OneProcess bool
	// FromExec leaves the event off until a thread's next exec.
	FromExec bool
	// Cgroup is the descriptor of a cgroup's folder, or 0.
	Cgroup int
}

// A Set is one event, opened for as many threads and CPUs as its scope takes.
type Set struct {
	// Partial says that threads started too quickly to be sure of having them all.
	Partial bool

	places    [][]*Event     // the events of one thread or CPU, in each unit
	notes     map[int]*Event // for each CPU, the event in whose ring throttling is noted
	throttled int64          // as it stood at Close
}

// Options say what to do with the events of a Set.
type Options struct {
	// Program, if it is set, runs at each sample. It must return 0.
	Program *ebpf.Program
	// Disabled leaves them off until Enable.
	Disabled bool
	Log      Log
}

// Open opens an event for a scope.
//
// A thread that starts meanwhile may or may not have inherited the event, and
// would count twice or never. So the work is done again until none has started.
func Open(spec Spec, scope Scope, options Options) (*Set, error) {
	if spec.OfMachine {
		scope = Scope{}
	}
	o := opener{spec, scope, options}
	switch {
	case scope.Cgroup != 0:
		return o.open([]int{scope.Cgroup})
	case scope.Threads == nil:
		return o.open([]int{-1})
	}
	const tries = 4
	for try, threads := 1, scope.Threads(); ; try++ {
		set, err := o.open(threads)
		if err != nil {
			return nil, err
		}
		known := slices.Sorted(slices.Values(threads))
		threads = scope.Threads()
		set.Partial = slices.ContainsFunc(threads, func(tid int) bool {
			_, found := slices.BinarySearch(known, tid)
			return !found
		})
		if !set.Partial || try == tries {
			return set, nil
		}
		set.Close()
	}
}

type opener struct {
	spec  Spec
	scope Scope
	Options
}

const anyCPU = -1

func (o opener) open(subjects []int) (*Set, error) {
	// An event that is inherited can have a ring only if it keeps to one CPU.
	cpus := []int{anyCPU}
	if o.scope.Threads == nil || o.spec.mayBeThrottled() {
		cpus = OnlineCPUs()
	}
	set := &Set{notes: map[int]*Event{}}
	for _, subject := range subjects {
		for _, cpu := range cpus {
			err := o.openPlace(set, subject, cpu)
			if ended := errors.Is(err, unix.ESRCH); err != nil && !ended {
				set.Close()
				return nil, err
			}
		}
	}
	return set, nil
}

func (o opener) openPlace(set *Set, subject, cpu int) error {
	flags, place := 0, len(set.places)
	if o.scope.Cgroup != 0 {
		flags = unix.PERF_FLAG_PID_CGROUP
	}
	set.places = append(set.places, nil)
	for _, unit := range o.spec.Units {
		if cpu != anyCPU && unit.CPUs != nil && !slices.Contains(unit.CPUs, cpu) {
			continue
		}
		attr := o.spec.Attr(unit)
		attr.Bits |= o.scopeBits()
		event, err := o.Log.open(attr, subject, cpu, flags)
		if err != nil {
			return err
		}
		set.places[place] = append(set.places[place], event)
		if err := o.start(set, event); err != nil {
			return err
		}
	}
	return nil
}

func (o opener) scopeBits() (bits uint64) {
	if o.scope.Threads == nil {
		return 0
	}
	for bit, wanted := range map[uint64]bool{
		unix.PerfBitInherit: true, bitInheritThread: o.scope.OneProcess,
		unix.PerfBitEnableOnExec: o.scope.FromExec, bitRemoveOnExec: o.spec.UntilExec,
	} {
		if wanted {
			bits |= bit
		}
	}
	return bits
}

func (o opener) start(set *Set, event *Event) error {
	if o.Program != nil {
		if err := unix.IoctlSetInt(event.fd, unix.PERF_EVENT_IOC_SET_BPF, o.Program.FD()); err != nil {
			return os.NewSyscallError("giving a perf event its program", err)
		}
	}
	if o.spec.mayBeThrottled() {
		if err := set.noteThrottling(event); err != nil {
			return err
		}
	}
	if o.Disabled || o.scope.FromExec {
		return nil
	}
	return event.Enable()
}

// noteThrottling gives an event a ring. Mapped for reading only, it never fills.
func (s *Set) noteThrottling(event *Event) error {
	if owner := s.notes[event.Opened.CPU]; owner != nil {
		return os.NewSyscallError("sharing a perf ring", unix.IoctlSetInt(event.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, owner.fd))
	}
	if err := event.mapRing(os.Getpagesize(), unix.PROT_READ); err != nil {
		return err
	}
	s.notes[event.Opened.CPU] = event
	return nil
}

// Throttled returns how often, at least, the kernel has paused the event for
// sampling too quickly.
func (s *Set) Throttled() (times int64) {
	// The rings get no other records than one at each pause and one at its end.
	const recordSize = 32
	times = s.throttled
	for _, owner := range s.notes {
		times += (int64(owner.Ring.Head.Load()/recordSize) + 1) / 2
	}
	return times
}

// Events returns the events, which stay the set's.
func (s *Set) Events() []*Event { return slices.Concat(s.places...) }

// Enable starts a set that was opened disabled.
func (s *Set) Enable() (err error) {
	for _, event := range s.Events() {
		err = errors.Join(err, event.Enable())
	}
	return err
}

// Disable stops the events, and those that were inherited from them.
func (s *Set) Disable() {
	for _, event := range s.Events() {
		_ = unix.IoctlSetInt(event.fd, unix.PERF_EVENT_IOC_DISABLE, 0) // fails only on a bad descriptor
	}
}

// Close closes the events. Closing again does nothing.
func (s *Set) Close() {
	s.throttled = s.Throttled()
	for _, event := range s.Events() {
		_ = event.Close() // even a close that fails has let go of its descriptor
	}
	s.places, s.notes = nil, nil
}

// Try reports whether the kernel has an event, by opening it for a moment.
func Try(spec Spec) error {
	pid, cpu, unit := 0, anyCPU, spec.Units[0]
	if spec.OfMachine {
		pid, cpu = -1, unit.CPUs[0]
	}
	event, err := Log(nil).open(spec.Attr(unit), pid, cpu, 0)
	if err != nil {
		return err
	}
	return event.Close()
}

// OnlineCPUs returns the CPUs that are running, whatever gtr's own affinity.
func OnlineCPUs() []int {
	cpus := Devices{os.DirFS("/sys/devices/system/cpu")}
	return parseRanges(cpus.read("online"))
}

// MaxSampleRate returns how many samples a second the kernel lets an event take.
func MaxSampleRate() uint64 {
	const usual = 100_000
	rate, _ := readNumber("/proc/sys/kernel/perf_event_max_sample_rate", "")
	return cmp.Or(rate, usual)
}
