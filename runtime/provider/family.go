package provider

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"gtr/runtime/tracee"
)

// A family keeps user-space probes in the descendants of a process. The kernel's
// probes are for one process, or else make every user of the file pay.
type family struct {
	descendants func() []int

	mu sync.Mutex
	// followers are in the order of attachment, which decides the order of firing.
	followers []*follower
	stop      chan struct{}
}

// A follower is one program's links in the descendants.
type follower struct {
	family *family
	prog   *ebpf.Program
	points []Point
	links  map[int]*Links // by pid
}

func (f *family) follow(prog *ebpf.Program, points []Point) (*follower, error) {
	own, err := prog.Clone()
	if err != nil {
		return nil, err
	}
	added := &follower{family: f, prog: own, points: points, links: map[int]*Links{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers = append(f.followers, added); len(f.followers) == 1 {
		f.stop = make(chan struct{})
		go f.watch(f.stop)
	}
	f.update(f.descendants())
	return added, nil
}

// watch looks for new descendants, in at most a twentieth of its time.
func (f *family) watch(stop <-chan struct{}) {
	const shortestPause, idleShare = 20 * time.Millisecond, 20
	for pause, seen := shortestPause, ""; ; {
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
		// The newest pid is cheap to read, and while it stays nothing has been born.
		load, _ := os.ReadFile("/proc/loadavg")
		newest := string(load[strings.LastIndexByte(string(load), ' ')+1:])
		if pause = shortestPause; newest == seen && newest != "" {
			continue
		}
		start := time.Now()
		pids := f.descendants()
		seen, pause = newest, max(shortestPause, idleShare*time.Since(start))
		f.mu.Lock()
		f.update(pids)
		f.mu.Unlock()
	}
}

// update keeps the links of a process that has left the family while it lives, as
// a daemon does: it is still in scope.
func (f *family) update(pids []int) {
	var ended Links
	for _, follower := range f.followers {
		for pid, links := range follower.links {
			if !slices.Contains(pids, pid) && !tracee.Exists(pid) {
				ended.attachments = append(ended.attachments, links.attachments...)
				delete(follower.links, pid)
			}
		}
		for _, pid := range pids {
			if follower.links[pid] == nil {
				a := attacher{prog: follower.prog, links: &Links{}, AttachOptions: AttachOptions{Skip: func(*PointError) bool { return true }}}
				// What the kernel refuses, it refused for the target too, and that was told.
				_ = a.attachInto(pid, follower.points)
				follower.links[pid] = a.links
			}
		}
	}
	go func() { _ = ended.Close() }()
}

func (f *follower) Info() (*link.Info, error) {
	return nil, errors.ErrUnsupported
}

func (f *follower) Close() error {
	f.family.mu.Lock()
	if f.family.followers = slices.DeleteFunc(f.family.followers, func(other *follower) bool { return other == f }); len(f.family.followers) == 0 {
		close(f.family.stop)
	}
	f.family.mu.Unlock()
	var all Links
	for links := range maps.Values(f.links) {
		all.attachments = append(all.attachments, links.attachments...)
	}
	return errors.Join(all.Close(), f.prog.Close())
}
