package perf

import (
	"errors"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// A Scope says whose events are counted. The zero Scope is every task's.
type Scope struct {
	// Threads, if set, returns the threads that are in scope now. The tasks that they start
	// inherit the event. With OneProcess, only new threads of the same process do.
	Threads    func() []int
	OneProcess bool
	// FromExec leaves the event off until a thread's next exec.
	FromExec bool
	// Later, if set, replaces Threads when events are opened for a CPU that came online. It is
	// called on another goroutine.
	Later func() []int
	// Cgroup is the descriptor of a cgroup's folder, or 0.
	Cgroup int
}

// subjects returns the values to pass as the pid argument of perf_event_open.
func (s Scope) subjects() []int {
	switch {
	case s.Cgroup != 0:
		return []int{s.Cgroup}
	case s.Threads == nil:
		return []int{-1}
	}
	return s.Threads()
}

// Options say what to do with the events of a Set.
type Options struct {
	// Program, if it is set, runs at each sample. It must return 0.
	Program *ebpf.Program
	// Cookie, if not 0, is stored in each event, so that other BPF programs can recognise the
	// event by it.
	Cookie uint64
	// Disabled leaves the events off until Start is called.
	Disabled bool
	// Hotplug, if set, opens the event on CPUs that come online later.
	Hotplug *Hotplug
	Log     Log
}

// Open opens an event for a scope.
//
// A thread that starts while the events are being opened may or may not inherit one. Opening
// another for it could count it twice, and not doing so could miss it. So Open starts over if
// a new thread has appeared. After a few tries it gives up, and sets Partial.
func Open(spec Spec, scope Scope, options Options) (*Set, error) {
	if spec.Uncore {
		// The kernel moves these events itself when their CPU goes offline.
		scope, options.Hotplug = Scope{}, nil
	}
	const tries = 4
	for try, subjects := 1, scope.subjects(); ; try++ {
		set := &Set{spec: spec, scope: scope, options: options, rings: map[int]*Event{}}
		if err := set.open(subjects); err != nil {
			set.Close()
			return nil, err
		}
		known := slices.Sorted(slices.Values(subjects))
		subjects = scope.subjects()
		set.Partial = slices.ContainsFunc(subjects, func(tid int) bool {
			_, found := slices.BinarySearch(known, tid)
			return !found
		})
		if !set.Partial || try == tries {
			return set, nil
		}
		set.Close()
	}
}

const anyCPU = -1

func (s *Set) open(subjects []int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One event can follow a thread across all CPUs. But the kernel lets an inherited event
	// have a ring only if it is bound to one CPU.
	if s.scope.Threads != nil && s.spec.ringSize() == 0 {
		return s.openOn(anyCPU, subjects)
	}
	if err := s.options.Hotplug.subscribe(s); err != nil {
		return err
	}
	list := "online"
	if s.scope.Threads != nil { // a thread's event can be opened for a CPU that is still offline
		list = "present"
	}
	cpus, err := listedCPUs(list)
	if err != nil {
		return err
	}
	for _, cpu := range cpus {
		if err := s.openOn(cpu, subjects); err != nil && !isOffline(cpu) {
			return err
		}
	}
	return nil
}

func (s *Set) openOn(cpu int, subjects []int) error {
	for _, subject := range subjects {
		if err := s.openPlace(subject, cpu); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

// openPlace opens the events for one subject on one CPU: one for each unit that counts there.
func (s *Set) openPlace(subject, cpu int) error {
	flags, place := 0, len(s.places)
	if s.scope.Cgroup != 0 {
		flags = unix.PERF_FLAG_PID_CGROUP
	}
	units, guessed := s.spec.unitsOn(cpu)
	for i, unit := range units {
		attr := s.spec.Attr(unit)
		attr.Bits |= s.scopeBits()
		event, err := s.options.Log.open(attr, subject, cpu, flags)
		if err != nil && guessed && i+1 < len(units) {
			continue
		} else if err != nil {
			return err
		}
		if place == len(s.places) {
			s.places = append(s.places, nil)
		}
		s.places[place] = append(s.places[place], event)
		if err := s.start(event); err != nil || guessed {
			return err
		}
	}
	return nil
}

func (s *Set) scopeBits() (bits uint64) {
	if s.scope.Threads == nil {
		return 0
	}
	for bit, wanted := range map[uint64]bool{
		unix.PerfBitInherit: true, bitInheritThread: s.scope.OneProcess,
		unix.PerfBitEnableOnExec: s.scope.FromExec, bitRemoveOnExec: s.spec.UntilExec,
	} {
		if wanted {
			bits |= bit
		}
	}
	return bits
}

func (s *Set) start(event *Event) error {
	if program := s.options.Program; s.options.Cookie != 0 {
		if err := event.Attach(program, s.options.Cookie); err != nil {
			return err
		}
	} else if program != nil {
		if err := unix.IoctlSetInt(event.fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()); err != nil {
			return os.NewSyscallError("giving a perf event its program", err)
		}
	}
	if s.spec.ringSize() != 0 {
		if err := s.giveRing(event); err != nil {
			return err
		}
	}
	if s.options.Disabled || s.scope.FromExec {
		return nil
	}
	return s.enable(event)
}

func (s *Set) enable(event *Event) error {
	if s.prepare != nil {
		if err := s.prepare(event); err != nil {
			return err
		}
	}
	return event.Enable()
}

// giveRing lets all the events of one CPU share a ring, which belongs to the first of them.
func (s *Set) giveRing(event *Event) error {
	if owner := s.rings[event.cpu]; owner != nil {
		return os.NewSyscallError("sharing a perf ring", unix.IoctlSetInt(event.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, owner.fd))
	}
	protection := unix.PROT_READ | unix.PROT_WRITE
	if s.spec.mayBeThrottled() { // the kernel overwrites a read-only ring, so it never fills up
		protection = unix.PROT_READ
	}
	if err := event.mapRing(s.spec.ringSize(), protection); err != nil {
		return err
	}
	s.rings[event.cpu] = event
	return nil
}

func (s *Set) cpuChanged(cpu int, online bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	onCPU := func(events []*Event) bool { return events[0].cpu == cpu }
	// Events that are bound to a thread survive their CPU's time offline.
	if !online || s.stopped || s.scope.Threads != nil && slices.ContainsFunc(s.places, onCPU) {
		return
	}
	for _, events := range s.places {
		if onCPU(events) {
			s.retire(events)
		}
	}
	s.places = slices.DeleteFunc(s.places, onCPU)
	s.options.Log, s.scope.FromExec = s.options.Hotplug.Log, false
	if s.scope.Later != nil {
		s.scope.Threads = s.scope.Later
	}
	err := s.openOn(cpu, s.scope.subjects())
	if isOffline(cpu) { // it has gone again
		err = nil
	}
	s.gaps.add(err)
}

// retire saves the counts of some events that are being replaced, and closes them. An event
// that owns a ring stays open, because its successors write to that ring.
func (s *Set) retire(events []*Event) {
	for _, event := range events {
		event.disable()
	}
	if s.spec.counts() {
		if last, err := readPlace(events); err == nil {
			s.retired = append(s.retired, last)
		}
	}
	s.lost += lostBy(events)
	closeRingless(events)
}
