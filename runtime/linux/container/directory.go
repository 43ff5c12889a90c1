// Package container knows the machine's version 2 cgroups: the path of each, the container that it
// belongs to, and whether --container, --pod or --unit selects it.
//
// The names come from the files in which container runtimes keep their state. Nothing is written
// there, and no daemon is asked. A cgroup is remembered after it has been removed, since its id
// may still be in an event or a key.
//
// It may import perf, runtime/binary and the compiler.
package container

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/dsl/diag"
)

// A Cgroup is what is known of a cgroup's id.
type Cgroup struct {
	// Path is what follows 0:: in /proc/PID/cgroup on the host. It is "" for an unknown id.
	Path      string
	Container capture.Container
}

// Unknown returns the Cgroup for an id that no known cgroup has.
func Unknown(id uint64) Cgroup {
	if id == 0 { // That is how probes say that a task is in no container.
		return Cgroup{}
	}
	return Cgroup{Container: capture.Container{Cgroup: id, Name: fmt.Sprintf("[cgroup %d]", id)}}
}

type entry struct {
	Cgroup
	id       uint64
	selected bool
	// outermost says that it is selected, and its parent is not.
	outermost bool
	// passesOn says that the kernel is to select each new cgroup below this one, which is a selected pod's.
	passesOn bool
	// settled is false while a container that is being made may yet turn out to own the cgroup.
	settled bool
	removed bool
}

// A Directory is safe for concurrent use. It reads nothing until it is first asked.
type Directory struct {
	// Selector is empty unless the run's scope is chosen by name.
	Selector Selector

	mutex   sync.Mutex
	host    *host // nil until the first scan
	entries map[uint64]*entry
	// removed has the ids of the cgroups that are gone, oldest first.
	removed   []uint64
	follower  *follower // nil until Follow
	observers []Observer
	// late and nameless count the containers that a Selector has missed the start of, or could not judge.
	late, nameless int64
}

// An Observer is told of each selected cgroup whose parent is not selected, by its folder. It is told again when
// the cgroup has been removed. It must not call the Directory.
type Observer interface {
	Added(id uint64, folder string)
	Removed(id uint64)
}

// Lookup returns what is known of a cgroup, which may be gone.
func (d *Directory) Lookup(id uint64) Cgroup {
	if id == 0 {
		return Unknown(id)
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if e := d.entries[id]; e == nil || !e.settled {
		d.catchUp()
	}
	if d.entries[id] == nil && d.follower == nil {
		d.scan()
	}
	if d.entries[id] == nil { // Remember that, so as not to search for it at each event.
		d.entries[id] = &entry{Cgroup: Unknown(id), id: id, settled: true}
		d.remove(id)
	}
	return d.entries[id].Cgroup
}

// Check returns an error if gtr cannot see all of the machine's cgroups.
func (d *Directory) Check() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	const rootID = 1
	switch d.open(); {
	case d.host.cgroups == "":
		return &diag.MachineError{
			Problem: "containers and units are known by their version 2 cgroups, and none are mounted at /sys/fs/cgroup",
			Remedy:  "boot with systemd.unified_cgroup_hierarchy=1, or trace a container's process with -p",
		}
	case idOf(d.host.cgroups) != rootID:
		return &diag.MachineError{
			Problem: "gtr is in a container from which it cannot see the host's cgroups",
			Remedy:  "run that container with --privileged --pid=host, or in Kubernetes with hostPID: true",
		}
	}
	return nil
}

// Selected returns the folders of the selected cgroups that exist now, without those below them.
func (d *Directory) Selected() (folders []string) {
	d.each(func(e *entry) {
		if e.outermost {
			folders = append(folders, d.host.cgroups+e.Path)
		}
	})
	slices.Sort(folders)
	return folders
}

// Running returns the names of all containers that exist now.
func (d *Directory) Running() (names []string) {
	d.each(func(e *entry) {
		if e.Container.Cgroup == e.id {
			names = append(names, e.Container.String())
		}
	})
	slices.Sort(names)
	return names
}

// Observe tells an observer of the selected cgroups that exist now, and of all changes from now on.
func (d *Directory) Observe(observer Observer) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.open()
	d.observers = append(d.observers, observer)
	for _, e := range d.entries {
		if e.outermost && !e.removed {
			observer.Added(e.id, d.host.cgroups+e.Path)
		}
	}
}

func (d *Directory) each(visit func(*entry)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.open()
	for _, e := range d.entries {
		if !e.removed {
			visit(e)
		}
	}
}

// Close stops following cgroups, and releases the host's root.
func (d *Directory) Close() {
	if d.Unfollow(); d.host != nil {
		d.host.close() // A second call does no harm.
	}
}

// The methods below need the mutex.

func (d *Directory) open() {
	if d.host == nil {
		d.scan()
	}
}

// scan adds the cgroups that exist and are not known yet.
func (d *Directory) scan() {
	if d.host == nil {
		d.host, d.entries = openHost(), map[uint64]*entry{}
	}
	if d.host.cgroups == "" {
		return
	}
	state, byPath := d.host.newState(), map[string]*entry{}
	// A folder that cannot be read has just been removed.
	_ = filepath.WalkDir(d.host.cgroups+"/", func(folder string, found fs.DirEntry, err error) error {
		if err != nil || !found.IsDir() {
			return nil
		}
		if id, name := idOf(folder), path.Clean(folder[len(d.host.cgroups):]); id != 0 {
			byPath[name] = d.add(id, name, byPath[path.Dir(name)], state)
		}
		return nil
	})
}

func idOf(folder string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(folder, &stat) // The id stays 0 if the folder is gone.
	return stat.Ino
}

// add returns a cgroup's entry, which it makes unless there is a settled one. parent may be nil.
func (d *Directory) add(id uint64, name string, parent *entry, state *state) *entry {
	old := d.entries[id]
	if old != nil && old.settled && old.Path != "" {
		return old
	}
	e := &entry{Cgroup: Cgroup{Path: name}, id: id, settled: true}
	if parent != nil && parent.Container.Cgroup != 0 {
		e.Container = parent.Container
	} else if e.Container, e.settled = state.containerAt(name); e.Container.ID != "" {
		e.Container.Cgroup = id
		if e.Container.Name == "" {
			e.Container.Name = e.Container.ID[:shortID]
			// Runtimes sometimes leave an empty cgroup behind, and nothing is missed there.
			if d.Selector.needsNames() && !d.Selector.selects(e.Cgroup) && (state.isLive || d.host.isPopulated(name)) {
				d.nameless++
			}
		}
	}
	e.selected = d.Selector.selects(e.Cgroup)
	e.outermost = e.selected && (parent == nil || !parent.selected)
	d.entries[id] = e
	if parent != nil && e.selected && d.Selector.takesWholePods() && isPod(parent.Path) {
		parent.passesOn = true
		d.follower.store(parent)
	}
	d.follower.store(e)
	if e.outermost && (old == nil || !old.outermost) {
		for _, observer := range d.observers {
			observer.Added(id, d.host.cgroups+name)
		}
	}
	return e
}

// A task that is ending still has its cgroup after that has been removed, so the kernel's table keeps the latest
// keptInKernel of those. The Directory keeps the latest keptOnHost.
const (
	keptInKernel = 1024
	keptOnHost   = 100_000
)

func (d *Directory) remove(id uint64) {
	if e := d.entries[id]; e != nil {
		if e.removed = true; e.outermost {
			for _, observer := range d.observers {
				observer.Removed(id)
			}
		}
	}
	if d.removed = append(d.removed, id); len(d.removed) > keptInKernel {
		old := d.removed[len(d.removed)-keptInKernel-1]
		if d.follower.forget(old); d.entries[old] != nil && d.entries[old].outermost {
			d.follower.forget(object.CgroupNameKey(path.Base(d.entries[old].Path)))
		}
	}
	if len(d.removed) > keptOnHost {
		delete(d.entries, d.removed[0])
		d.removed = d.removed[1:]
	}
}
