package provider

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"gtr/runtime/kernel"
	"gtr/runtime/tracee"
)

// A family keeps user-space probes in a process, and maybe in its descendants. The
// kernel's probes are for one process, or else make every user of the file pay.
type family struct {
	head        func() int   // 0 once it has ended
	descendants func() []int // nil if they do not count

	used atomic.Bool

	mu sync.Mutex
	// followers are in the order of attachment, which decides the order of firing.
	followers []*follower
	known     []int // the descendants when they were last looked for
	failure   error // the last that left a descendant without probes
	stop      chan struct{}
}

// A follower is one program's links in the family.
type follower struct {
	family *family
	prog   *ebpf.Program
	points []Point
	links  map[int]*Links // by pid
}

func (f *family) follow(a *attacher, points []Point) error {
	own, err := a.prog.Clone()
	if err != nil {
		return refusal(points[0].Site, err)
	}
	added := &follower{family: f, prog: own, points: points, links: map[int]*Links{}}
	f.used.Store(true)
	all := a.links
	all.attachments = append(all.attachments, added)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers = append(f.followers, added); len(f.followers) == 1 {
		if f.stop = make(chan struct{}); f.descendants != nil {
			go f.watch(f.stop)
		}
	}
	if pid := f.head(); pid != 0 {
		added.links[pid] = &Links{}
		a.links = added.links[pid]
		err = a.attachInto(pid, points)
		a.links = all
	}
	if err == nil && f.descendants != nil && len(f.followers) == 1 {
		f.known = f.descendants()
	}
	if err == nil {
		added.enter(f.known...)
	}
	return err
}

// FollowsProcess reports whether any probes are in one process alone, and may need Reattach.
func (s *Sites) FollowsProcess() bool {
	f := s.user.family
	return f != nil && f.used.Load()
}

// Reattach puts the probes back into a process in which a thread other than the
// first has run exec: the kernel ties them to the first thread, which that ends.
// It reports whether the process had any.
func (s *Sites) Reattach(pid int) (had bool) {
	f := s.user.family
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var old Links
	for _, follower := range f.followers {
		if links := follower.links[pid]; links != nil {
			old.attachments = append(old.attachments, links.attachments...)
			delete(follower.links, pid)
		}
	}
	had = len(old.attachments) > 0
	_ = old.Close() // or they would fire too, at the new links' breakpoints
	if pid == f.head() || slices.Contains(f.known, pid) {
		for _, follower := range f.followers {
			follower.enter(pid)
		}
	}
	return had
}

// Unfollowed returns why a descendant of the target has gone without some
// user-space probes, or nil if none has.
func (s *Sites) Unfollowed() error {
	f := s.user.family
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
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
	f.known = pids
	for _, follower := range f.followers {
		for pid, links := range follower.links {
			if !slices.Contains(pids, pid) && !tracee.Exists(pid) {
				ended.attachments = append(ended.attachments, links.attachments...)
				delete(follower.links, pid)
			}
		}
		follower.enter(pids...)
	}
	go func() { _ = ended.Close() }()
}

// enter attaches the program in those of the processes that do not have it yet.
func (f *follower) enter(pids ...int) {
	for _, pid := range pids {
		if f.links[pid] == nil {
			a := attacher{prog: f.prog, links: &Links{}, AttachOptions: AttachOptions{Skip: func(*PointError) bool { return true }}}
			err := kernel.CheckDescriptors() // the results need some too
			if err == nil {
				// What the kernel refuses at a point, it refused for the target too, and that was told.
				err = a.attachInto(pid, f.points)
			}
			f.family.failure = cmp.Or(err, f.family.failure)
			f.links[pid] = a.links
		}
	}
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
