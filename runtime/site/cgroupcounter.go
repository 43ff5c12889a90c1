package site

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/dsl/diag"
	"gtr/runtime/linux/perf"
)

// eventSet is the perf events of a Counter.
type eventSet interface {
	Count() (perf.Count, error)
	Gaps() perf.Gaps
	Disable()
	Close()
}

// cgroupRefusal explains why the kernel will not count an event for a cgroup.
func cgroupRefusal(name string, err error) error {
	// The event itself was tried when the counter was made, so what the kernel cannot find is the controller.
	if !errors.Is(err, unix.ENOENT) {
		return perfRefusal(name, err)
	}
	return &diag.MachineError{
		Problem: "cannot count " + name + " for a cgroup that has no perf_event controller",
		Remedy: "the kernel gives cgroups that controller once any other is enabled: echo +pids >/sys/fs/cgroup/cgroup.subtree_control. " +
			"It must not be mounted in a version 1 hierarchy. A probe can read the counter without it",
	}
}

// selectedEvents counts an event in each of the cgroups that are chosen by name, as they come and go. It is a
// container.Observer.
type selectedEvents struct {
	name    string
	spec    perf.Spec
	options perf.Options

	mutex   sync.Mutex
	sets    map[uint64]*perf.Set
	folders map[uint64]*os.File
	// ended is the total of the cgroups that are gone.
	ended   perf.Count
	stopped bool
	// failure is why some cgroup is not counted.
	failure error
}

// openEvents opens an event for all that a run traces.
func (r Run) openEvents(name string, spec perf.Spec) (eventSet, error) {
	if selection := r.Target.Cgroup.Selection(); selection != nil && !spec.Uncore {
		s := &selectedEvents{name: name, spec: spec, options: r.PerfOptions(), sets: map[uint64]*perf.Set{}, folders: map[uint64]*os.File{}, ended: perf.Count{Share: 1}}
		selection.Observe(s)
		if _, err := s.Count(); err != nil {
			s.Close()
			return nil, err
		}
		return s, nil
	}
	set, err := perf.Open(spec, r.perfScope(), r.PerfOptions())
	switch {
	case err != nil && r.Target.Cgroup != nil:
		return nil, cgroupRefusal(name, err)
	case err != nil:
		return nil, perfRefusal(name, err)
	case set.Partial:
		r.Log.Printf("gtr: the target starts threads so quickly that the total of %s may lack some", name)
	}
	return set, nil
}

func (s *selectedEvents) Added(id uint64, folder string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stopped {
		return
	}
	// The set needs the folder again when a CPU comes online, so it stays open with the set.
	dir, err := os.Open(folder)
	if err == nil {
		var set *perf.Set
		if set, err = perf.Open(s.spec, perf.Scope{Cgroup: int(dir.Fd())}, s.options); err == nil {
			s.sets[id], s.folders[id] = set, dir
			return
		}
		_ = dir.Close()
	}
	if _, missing := os.Stat(folder); !errors.Is(missing, fs.ErrNotExist) {
		s.failure = cmp.Or(s.failure, cgroupRefusal(s.name, err))
	}
}

func (s *selectedEvents) Removed(id uint64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.retire(id)
}

func (s *selectedEvents) retire(id uint64) {
	if set := s.sets[id]; set != nil {
		s.addTo(&s.ended, set)
		set.Close()
		_ = s.folders[id].Close()
		delete(s.sets, id)
		delete(s.folders, id)
	}
}

func (s *selectedEvents) addTo(total *perf.Count, set *perf.Set) {
	count, err := set.Count()
	total.Value, total.Share, s.failure = total.Value+count.Value, min(total.Share, count.Share), cmp.Or(s.failure, err)
}

func (s *selectedEvents) Count() (perf.Count, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	total := s.ended
	for _, set := range s.sets {
		s.addTo(&total, set)
	}
	return total, s.failure
}

func (s *selectedEvents) Gaps() (most perf.Gaps) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, set := range s.sets {
		if gaps := set.Gaps(); gaps.Count > most.Count {
			most = gaps
		}
	}
	return most
}

func (s *selectedEvents) Disable() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stopped = true
	for _, set := range s.sets {
		set.Disable()
	}
}

func (s *selectedEvents) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stopped = true
	for id := range s.sets {
		s.retire(id)
	}
}
