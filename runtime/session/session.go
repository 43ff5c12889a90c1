// Package session runs a script's probes and handlers: it commits batches,
// delivers events, and shuts down. It knows no Lua.
//
// One goroutine owns a Session, and handlers run on it.
package session

import (
	"math/bits"
	"math/rand/v2"
	"os"
	"time"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/ring"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/site"
	"gtr/runtime/stack/addrspace"
	"gtr/runtime/value"
	"gtr/runtime/value/state"
)

// A Config says what to trace, and where to tell of it.
type Config struct {
	Kernel *kernel.Kernel
	Scope  object.Scope
	// The run ends with its Command or Process, whatever the Scope. There is at
	// most one of the two. Cgroup is for the scope object.Cgroup.
	Command *tracee.Command
	Argv    []string // the Command's
	Process *tracee.Process
	Cgroup  *tracee.Cgroup

	Duration time.Duration // 0 for no limit
	Buffer   int           // the bytes of each event ring; 0 for DefaultBuffer
	// Timestamps starts each line that an event or its handler prints with the event's time.
	Timestamps bool

	Output  *Output
	Log     *Log
	Export  Exporter // may be nil
	Console Console  // may be nil
}

// The sizes of an event ring.
const (
	DefaultBuffer = 4 << 20
	MinBuffer     = 64 << 10
	MaxBuffer     = 1 << 30
)

// maxRings keeps the buffers' memory from growing with the number of CPUs.
const maxRings = 16

// A Session is one run.
type Session struct {
	Config
	Sites *site.Sites
	State *state.Store
	Space *addrspace.Space
	Codec *value.Codec
	Clock ring.Clock

	setting object.Setting
	pool    loader.Pool
	cpus    cpuChanges
	saving  bool // records go to a file
	pending []Probe
	batches []*batch // by number
	roster  roster
	modules probedModules
	scope   *batch // keeps the ScopeBits
	// scopeErr is why the scope was not set up when the command started.
	scopeErr error
	reader   *ring.Reader
	samples  *perf.Set // the events of the Samples map
	event    Event     // the one being delivered
	line     []byte    // where records are formatted
	printed  []byte    // probes' lines that are yet to be written to the Output

	counters []*Counter
	counting int // how many of them have been started

	objects         []*Object
	attachedObjects int     // likewise
	feeds           []*feed // by their event.Source, from 1

	starts, exits   []*handler
	timers          []*timer
	listeners       map[*capture.Event][]*listener
	sampleListeners map[*capture.Sample][]*listener

	phase         phase
	brake         brake
	status        *int // given to exit()
	failures      []error
	undelivered   int64
	printedUnread bool
	final         []Loss // the kernel's losses, once the probes are off
}

type phase uint8

const (
	starting phase = iota
	tracing
	ending
)

// New returns a session that has touched nothing in the kernel yet.
func New(config Config) *Session {
	s := &Session{
		Config:          config,
		Sites:           site.New(config.Kernel),
		Clock:           ring.NewClock(),
		modules:         probedModules{},
		listeners:       map[*capture.Event][]*listener{},
		sampleListeners: map[*capture.Sample][]*listener{},
		brake:           brake{pulled: make(chan struct{}), urged: make(chan struct{})},
	}
	s.Output.guard(s.brake.urged)
	s.Log.To = &stallGuard{to: s.Log.To, urged: s.brake.urged}
	s.Sites.SetTarget(config.Scope, config.Command, config.Process)
	s.shareControl()
	s.cpus.hotplug.Log = config.Log.aside().perfLog()
	s.Space = addrspace.New(addrspace.Config{
		Kernel: config.Kernel, Scope: config.Scope, Log: config.Log.aside().perfLog(),
		Command: config.Command, Argv: config.Argv, Process: config.Process, Cgroup: config.Cgroup, Hotplug: &s.cpus.hotplug,
	})
	s.Codec = value.NewCodec(newLiveNames(s.Space, config.Kernel, config.Log))
	s.State = state.NewStore(&s.pool, s.Codec)
	s.setting = object.Setting{Kernel: config.Kernel.Target(), Scope: config.Scope, Self: os.Getpid(), Salt: rand.Uint64(), RingSize: DefaultBuffer}
	s.setting.Kernel.Code = s.Space
	s.setting.Rings = min(s.setting.Kernel.CPUs, maxRings)
	if config.Cgroup != nil {
		s.setting.CgroupID = config.Cgroup.ID()
	}
	if config.Buffer != 0 {
		s.setting.RingSize = 1 << bits.Len(uint(config.Buffer-1))
	}
	return s
}

func (s *Session) installed() []*batch {
	if s.scope == nil {
		return s.batches
	}
	return append([]*batch{s.scope}, s.batches...)
}

// Close detaches every probe, and lets go of all that is in the kernel.
func (s *Session) Close() {
	all := s.installed()
	s.detach(all...)
	for _, b := range all {
		b.loaded.Close()
	}
	if s.reader != nil {
		s.reader.Close()
	}
	s.closeObjects()
	if s.samples != nil {
		s.samples.Close()
	}
	for _, c := range s.counters {
		c.close()
	}
	s.brake.connect(nil)
	s.Space.Close()
	s.cpus.hotplug.Close()
	s.pool.Close()
	s.Sites.Close()
}
