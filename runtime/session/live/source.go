// Package live is the session's source for a real run. It compiles a script's probes, loads
// and attaches them, and reads their events from the kernel's rings.
//
// Probes are attached in batches. Those that a piece of host code declares wait until it
// returns, and Commit then attaches them with their switches off, and turns all on together.
// If any step fails, nothing of the batch is left.
//
// The package may import the compiler, session, and everything below session. It knows
// nothing of Lua or of the sinks.
package live

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gtr/compiler/object"
	"gtr/dsl/diag"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/cli/output"
	"gtr/runtime/internal/loss"
	"gtr/runtime/linux/container"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/session"
	"gtr/runtime/site"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/stack/language/all"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Config says what to trace, and how.
type Config struct {
	Kernel *kernel.Kernel
	Target tracee.Target
	// Argv is the command line of the Target's command.
	Argv []string
	Log  *output.Log

	// Duration is the session's limit. Only Announce uses it.
	Duration time.Duration
	// Buffer is the size of each event ring in bytes, or 0 for a size that suits the machine.
	Buffer int
	// Interactive is for the REPL. The command then waits for StartCommand, and the run
	// goes on after the target has ended, so that the user can look at the results.
	Interactive bool
	// Costs makes each probe count its hits and its time.
	Costs bool
	// Saving says that events go to a file. They then carry their task's command name.
	Saving bool
	// OnlyCompiles is for gtr check and gtr dump.
	OnlyCompiles bool
	// Unsafe lets probes change what they trace.
	Unsafe bool
	// BuiltIn says that the script is one of gtr's own tools.
	BuiltIn bool
	// DebugServers fetches debug files, and may be nil.
	DebugServers *debuginfod.Client
	// ByContainer adds a container to each event, and to the key of each aggregation.
	ByContainer bool
	// Spans reports whether a span that is declared now should emit a record, for a timeline. It may be nil.
	Spans func() bool
}

// resources are what the parts of a Source share.
type resources struct {
	Config
	Sites *site.Sites
	Names *value.LiveNames
	Codec *value.Codec
	Store *state.Store
	Clock ring.Clock

	run        site.Run
	setting    object.Setting
	pool       loader.Pool
	space      *addrspace.Space
	hotplug    perf.Hotplug
	containers *container.Directory

	// mutex guards the lists of probes, batches, counters and output maps, which other
	// goroutines read for the metrics and for --max-overhead. Only the session's goroutine
	// changes them, so it may read them without the mutex.
	mutex sync.Mutex
}

// controlWord returns a word of the map through which the host controls all probes, or nil
// if no batch has made that map yet.
func (r *resources) controlWord(offset int) *atomic.Uint64 {
	if control := r.pool.ByRole(object.Control); control != nil {
		return control.Words().At(offset)
	}
	return nil
}

// probeExited reports whether a probe has ended the run by calling exit().
func (r *resources) probeExited() bool {
	stopped := r.controlWord(object.ControlStopped)
	return stopped != nil && stopped.Load() == object.ControlExited
}

// A Source is a session.Source whose events come from the kernel.
type Source struct {
	*resources
	Probes   *Probes
	Counters *Counters
	Objects  *Objects

	queue  *queue
	scope  *scope
	halter halter
	// haltedAt is the time of the first Halt, or 0.
	haltedAt atomic.Int64
	// finalLosses has the kernel's counts from the time at which the probes were off.
	finalLosses atomic.Pointer[loss.List]
}

// New returns a source that has touched nothing in the kernel yet.
func New(config Config) *Source {
	r := &resources{Config: config, Clock: ring.NewClock(), containers: cmp.Or(config.Target.Cgroup.Selection(), &container.Directory{})}
	r.run = site.Run{Target: config.Target, Log: config.Log, Hotplug: &r.hotplug, Control: r.controlWord, OnlyCompiles: config.OnlyCompiles}
	r.run.DebugServers, r.run.BuiltIn = config.DebugServers, config.BuiltIn
	r.Sites = site.ForRun(config.Kernel, r.run)
	r.hotplug.Log = site.PerfLog(config.Log.Background())
	target := config.Target
	r.space = addrspace.New(addrspace.Config{
		Kernel: config.Kernel, Scope: target.Scope, Log: site.PerfLog(config.Log.Background()), DebugServers: config.DebugServers,
		Command: target.Command, Argv: config.Argv, Process: target.Process, Cgroup: target.Cgroup, Hotplug: &r.hotplug,
		Runtimes: all.Runtimes(), Notice: config.Log.Background().Notice,
	})
	r.Names = value.NewLiveNames(config.Kernel, r.space, r.containers, config.Log)
	r.Codec = value.NewCodec(r.Names)
	r.Store = state.NewStore(state.Config{Pool: &r.pool, Codec: r.Codec, Log: config.Log, ByContainer: config.ByContainer})
	r.setting = settingOf(config, r.space)

	s := &Source{resources: r, queue: newQueue(r), Counters: &Counters{resources: r}}
	in := &installer{resources: r, queue: s.queue, halter: &s.halter}
	s.scope = &scope{installer: in}
	s.Probes = &Probes{installer: in, scope: s.scope, modules: probedModules{}}
	s.Objects = &Objects{resources: r, queue: s.queue}
	return s
}

// settingOf returns what the compiler needs to know of the run.
func settingOf(config Config, space *addrspace.Space) object.Setting {
	setting := object.Setting{
		Kernel: config.Kernel.Target(), Scope: config.Target.Scope, Self: os.Getpid(), Salt: rand.Uint64(),
		Costs: config.Costs, Comms: config.Saving, ByContainer: config.ByContainer,
	}
	setting.Kernel.Code = space
	setting.Rings = min(setting.Kernel.CPUs, maxRings)
	if selection := config.Target.Cgroup.Selection(); selection != nil {
		setting.Selection = selection.Selector.InKernel()
	} else if config.Target.Cgroup != nil {
		setting.CgroupID = config.Target.Cgroup.ID()
	}
	if config.Buffer != 0 {
		setting.RingSize = 1 << bits.Len(uint(config.Buffer-1))
	} else {
		setting.RingSize = eventRingSize(setting.Rings, usableMemory())
	}
	return setting
}

// Now returns the time on the clock that probes use.
func (s *Source) Now() int64 { return s.Clock.Now() }

// Commit starts the counters, and attaches the objects and probes, that have been declared
// since the last one.
func (s *Source) Commit(stopped <-chan struct{}) error {
	if len(s.Probes.pending) == 0 && !s.Counters.hasPending() && !s.Objects.hasPending() {
		return nil
	}
	defer s.Discard()
	attachProbes := func() error { return s.Probes.commit(stopped) }
	followSelection := func() error { return s.scope.followCgroups(nil, stopped) }
	for _, step := range []func() error{kernel.CheckDescriptors, followSelection, s.Counters.commit, s.Objects.commit, attachProbes} {
		if err := step(); errors.Is(err, site.ErrStopped) {
			return nil
		} else if err != nil {
			return withRemedy(err)
		}
	}
	return nil
}

// withRemedy explains an error that is still a bare errno, if it comes from a lack of
// resources or privileges.
func withRemedy(err error) error {
	if short := kernel.Shortage("start tracing", err, ""); short != nil {
		return short
	}
	if errors.Is(err, fs.ErrPermission) {
		why := kernel.WhyForbidden()
		return &diag.MachineError{Problem: fmt.Sprintf("%v: %s", err, why.Problem), Remedy: why.Remedy}
	}
	return err
}

// Discard forgets the probes that wait for a Commit.
func (s *Source) Discard() { s.Probes.pending = nil }

// IsTracing reports whether any probe, counter or object has been started.
func (s *Source) IsTracing() bool {
	return len(s.Probes.batches) > 0 || s.Counters.started > 0 || s.Objects.attached > 0
}

// Read delivers events from the queue.
func (s *Source) Read(nextTimer int64, deliver func(*event.Event) bool) (time.Duration, error) {
	isIdle := nextTimer == session.Never && s.Target.Command == nil && !s.Interactive && !s.awaitsFirings()
	if !s.Probes.ending && (isIdle || s.probeExited()) {
		return 0, io.EOF
	}
	return s.queue.read(nextTimer, deliver)
}

// Woken receives when there are events, or a probe has called exit().
func (s *Source) Woken() <-chan struct{} {
	if c := s.queue.collector.Load(); c != nil {
		return c.Woken()
	}
	return nil
}

// Backlog returns the events that wait in the queue.
func (s *Source) Backlog() session.Backlog { return s.queue }

// Halt turns all probes off.
func (s *Source) Halt() {
	s.haltedAt.CompareAndSwap(0, s.Now())
	s.halter.halt()
}

// Quiesce waits for running probes, and takes the final count of their losses.
func (s *Source) Quiesce() (err error) {
	s.Probes.ending = true
	s.Counters.stop()
	s.Objects.detach()
	if len(s.Probes.batches) > 0 || s.Objects.attached > 0 {
		err = s.pool.WaitForPrograms()
	}
	s.Store.ProbesStopped()
	s.space.EndTracing()
	s.finalLosses.Store(new(s.kernelLosses(true)))
	s.queue.finish(s.haltedAt.Load())
	return err
}

// UnreadMaps returns what the programs of compiled BPF files have stored.
func (s *Source) UnreadMaps() ([]state.Table, error) { return s.Objects.unread() }

// ExitStatus returns the status that a probe has given to exit(), or nil.
func (s *Source) ExitStatus() *int {
	// The word holds the status plus one, so that zero can mean none.
	if word := s.controlWord(object.ControlStatus); word != nil && word.Load() != 0 {
		return new(int(word.Load() - 1))
	}
	return nil
}

// batches returns all that are installed, starting with the scope's.
func (s *Source) batches() []*batch {
	own := slices.DeleteFunc([]*batch{s.scope.batch, s.scope.cgroups}, func(b *batch) bool { return b == nil })
	return append(own, s.Probes.batches...)
}

// Close detaches every probe, and releases all that is in the kernel.
func (s *Source) Close() {
	var links []link
	for _, b := range s.batches() {
		links = append(links, b.links...)
	}
	detach(links, s.Log)
	s.containers.Close()
	for _, b := range s.batches() {
		b.loaded.Close()
	}
	s.queue.close()
	s.Objects.close()
	s.Counters.closeFrom(0)
	s.halter.connect(nil)
	s.space.Close()
	s.hotplug.Close()
	s.pool.Close()
	s.Sites.Close()
}
