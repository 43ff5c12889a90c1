package site

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/tracee"
)

// A family keeps user-space probes in the target process alone, for as long as that misses no
// call in scope.
//
// The kernel attaches a uprobe either for one process or for all. A child inherits its parent's
// breakpoints, but the BPF program does not run at them. Perf's inherit flag does not help: the
// kernel would look for the file's path in the memory of the process that forks, and the fork
// would fail. So once the target has a child, each program is attached a second time, for all
// processes. The second attachment ignores the target, and the first one stays in place, so
// none of the target's calls is missed or counted twice.
type family struct {
	targetPID func() int // returns 0 once the target has ended
	// process is nil for a command, and forks is nil if descendants are not in scope.
	process *tracee.Process
	forks   *forkForecast
	// control returns a word of the Control map. Only the session's goroutine may call it.
	control func(offset int) *atomic.Uint64

	mu sync.Mutex
	// followers are in the order of attachment, which decides the order of firing.
	followers []*follower
	// forkCount and execCount are the words ControlForks and ControlNewLeader. They are set when
	// the first follower is added. execsHandled is the execCount at the last reattachment.
	forkCount, execCount *atomic.Uint64
	execsHandled         uint64
	untraced             untraced
	stop                 chan struct{}
}

// untraced counts the times that a process in scope has run without its user-space probes.
type untraced struct {
	// Children counts the processes that started while the probes were in the target alone.
	Children int64
	// Leaders counts how often the target's first thread has ended. The kernel ties the probes to
	// that thread.
	Leaders int64
	// Failure says why probes could not be put where they were missing, or is nil.
	Failure error
}

// A follower holds the links that attach one BPF program to its points in one file.
type follower struct {
	basicAttachment
	family *family
	prog   *ebpf.Program
	points []Point
	closed chan struct{}
	// own is for the target, and wide for all other processes.
	own, wide *Links
	// isWide says that all of wide is attached. hasFailed says that an attachment has failed, and
	// that widening will not be tried again.
	isWide, hasFailed bool
}

// AddLosses adds the times that a process in scope has run without its user-space probes.
// It is safe for concurrent use.
func (s *Sites) AddLosses(losses *loss.List) {
	f := s.user.family
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count()
	children := object.Counter{
		Cause:  object.Untraced,
		What:   "the target had not forked before, so user-space probes were in it alone, and the first calls of these descendants are missing",
		Remedy: "trace again while the target has a child, or use -a and test pid()",
	}
	leaders := object.Counter{
		Cause:  object.Untraced,
		What:   "the target ran exec from a thread, or its first thread ended, and calls are missing until gtr had put its user-space probes back",
		Remedy: "use -a and test pid()",
	}
	if err := f.untraced.Failure; err != nil {
		children.What, children.Remedy = fmt.Sprintf("user-space probes could not be put into the target's descendants: %v", err), ""
		leaders.What, leaders.Remedy = fmt.Sprintf("user-space probes could not be put back into the target: %v", err), ""
	}
	losses.Add(children, f.untraced.Children)
	losses.Add(leaders, f.untraced.Leaders)
}

// canConfine reports whether probes in the target alone would see all calls in a file.
// The programs that follow the scope must be attached already, so that they count any child
// that starts after this check.
func (f *family) canConfine(p *program) bool {
	if f.lacksLeader() {
		return false
	}
	return f.forks == nil || f.control(object.ControlForks).Load() == 0 && !f.forks.isLikely(p, true)
}

func (f *family) lacksLeader() bool { return f.process != nil && f.process.LacksLeader() }

// follow attaches a program for the target alone, and keeps what is needed to attach it for
// other processes later.
func (f *family) follow(a *attacher, points []Point) error {
	pid := f.targetPID()
	if pid == 0 {
		return nil
	}
	prog, err := a.prog.Clone()
	if err != nil {
		return refusal(points[0].Site, err)
	}
	added := &follower{family: f, prog: prog, points: points, closed: make(chan struct{}), own: &Links{}, wide: &Links{}}
	all := a.links
	all.attachments = append(all.attachments, added)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers = append(f.followers, added); len(f.followers) == 1 {
		f.control(object.ControlTarget).Store(uint64(pid))
		f.forkCount, f.execCount = f.control(object.ControlForks), f.control(object.ControlNewLeader)
		f.execsHandled, f.stop = f.execCount.Load(), make(chan struct{})
		go f.watch(f.stop, points[0].Site.Hook)
	}
	a.links = added.own
	defer func() { a.links = all }()
	return a.attachInto(pid, points)
}

// count brings untraced up to date.
func (f *family) count() {
	if slices.ContainsFunc(f.followers, func(other *follower) bool { return !other.isWide }) {
		f.untraced.Children = int64(f.forkCount.Load())
	}
	if len(f.followers) > 0 {
		f.untraced.Leaders = max(f.untraced.Leaders, int64(f.execCount.Load()))
	}
}

// watch polls for the target's forks and execs, and moves the probes as needed. It has its own
// goroutine, because a script's handler may block the session's goroutine for any length of time.
func (f *family) watch(stop <-chan struct{}, hook target.Hook) {
	const pause = 10 * time.Millisecond
	ticker := time.NewTicker(pause)
	defer ticker.Stop()
	for lacked := false; ; {
		<-ticker.C
		// A perf event stops when its thread ends, but a multi-uprobe link keeps working. A
		// process that exits or runs exec also lacks its first thread for an instant, so the
		// thread must be missing twice in a row.
		lacks := !hook.IsMultiLink() && f.lacksLeader()
		f.mu.Lock()
		select {
		case <-stop:
			f.mu.Unlock()
			return
		default:
		}
		switch execs := f.execCount.Load(); {
		case execs != f.execsHandled:
			f.execsHandled = execs
			f.reattach()
		case lacks && lacked:
			f.leaveTarget()
		case f.forkCount.Load() > 0:
			f.widen()
		}
		lacked = lacks
		f.mu.Unlock()
	}
}

// catchUp attaches the earlier probes for all processes now, if the target has forked. It is
// called before a new probe is attached for all, so that probes fire in the order of declaration.
func (f *family) catchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.followers) > 0 && f.forkCount.Load() > 0 {
		f.widen()
	}
}

// widen attaches each program for all processes but the target.
func (f *family) widen() {
	var widened []*follower
	for _, follower := range f.followers {
		if !follower.isWide && !follower.hasFailed {
			points := slices.Clone(follower.points)
			for i := range points {
				points[i].Cookie |= object.CookieSkipsTarget
			}
			follower.attach(follower.wide, 0, points)
			widened = append(widened, follower)
		}
	}
	f.count()
	for _, follower := range widened {
		follower.isWide = !follower.hasFailed
	}
}

// reattach puts the probes back after an exec from a thread, which ends the first thread.
func (f *family) reattach() {
	confined := f.confined()
	// The old links go first, or they would fire too, at the new links' breakpoints.
	closeAll(confined, func(follower *follower) []*Links { return []*Links{follower.own} })
	for _, follower := range confined {
		if pid := f.targetPID(); pid != 0 {
			follower.attach(follower.own, pid, follower.points)
		}
	}
}

// leaveTarget replaces all links by ones for every process, the target too.
func (f *family) leaveTarget() {
	confined := f.confined()
	if len(confined) == 0 {
		return
	}
	closeAll(confined, (*follower).links)
	for _, follower := range confined {
		follower.attach(follower.wide, 0, follower.points)
	}
	f.count()
	f.untraced.Leaders++
	for _, follower := range confined {
		follower.own, follower.isWide = nil, !follower.hasFailed
	}
}

// confined returns the followers that have links for the target alone.
func (f *family) confined() []*follower {
	return slices.DeleteFunc(slices.Clone(f.followers), func(follower *follower) bool { return follower.own == nil })
}

// closeAll closes links concurrently, because each close waits for an RCU grace period.
func closeAll(followers []*follower, which func(*follower) []*Links) {
	var group sync.WaitGroup
	for _, follower := range followers {
		for _, links := range which(follower) {
			group.Go(func() { _ = links.Close() }) // even a close that fails releases its descriptor
		}
	}
	group.Wait()
}

func (f *follower) links() []*Links {
	if f.own == nil {
		return []*Links{f.wide}
	}
	return []*Links{f.own, f.wide}
}

// attach attaches the program at some points, and adds the new links to links. A failure is
// recorded for the report of losses.
func (f *follower) attach(links *Links, pid int, points []Point) {
	// A point that the kernel refuses now was refused, and reported, at the first attachment too.
	a := attacher{prog: f.prog, links: links, AttachOptions: AttachOptions{Skip: func(*PointError) bool { return true }, Stop: f.closed}}
	err := kernel.CheckDescriptors() // some must be left for writing the results
	if err == nil {
		err = a.attachInto(pid, points)
	}
	if f.hasFailed = f.hasFailed || err != nil; !errors.Is(err, ErrStopped) {
		f.family.untraced.Failure = cmp.Or(f.family.untraced.Failure, err)
	}
}

func (f *follower) Close() error {
	close(f.closed)
	family := f.family
	family.mu.Lock()
	family.count()
	if family.followers = slices.DeleteFunc(family.followers, func(other *follower) bool { return other == f }); len(family.followers) == 0 {
		close(family.stop)
	}
	family.mu.Unlock()
	closeAll([]*follower{f}, (*follower).links)
	return f.prog.Close()
}
