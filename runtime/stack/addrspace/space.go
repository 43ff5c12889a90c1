// Package addrspace keeps track of the code in traced processes. It gives BPF programs the
// tables with which they walk user stacks, and it names the frames that they find.
//
// Each file gets a number, and a frame is a number and an offset, so it stays meaningful after
// its process has ended. The package learns of a file in three ways:
//
//   - before tracing starts, from the command and from the processes in scope;
//   - from a perf event, when a process in scope maps the file;
//   - from a BPF program that finds the file on a stack.
//
// A file stays open while some process maps it. Programs report each frame that becomes part
// of a result, and those frames are named before the file is closed. Memory use therefore
// grows with the results, and not with the number of files.
//
// A file may hold a language runtime, whose walker then adds frames of its own. Those are
// named as soon as the walker reports their functions.
//
// It may import unwind, language, runtime/bpf, runtime/linux, runtime/binary and the compiler.
package addrspace

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/binary/debuginfod"
	"gtr/runtime/binary/locate"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
	"gtr/runtime/stack/language"
)

// A Config says what is traced. The zero Config is enough for naming the frames of a
// recording.
type Config struct {
	Kernel *kernel.Kernel
	Scope  object.Scope
	// Each of these may be nil. Argv is the Command's.
	Command *tracee.Command
	Argv    []string
	Process *tracee.Process
	Cgroup  *tracee.Cgroup
	Hotplug *perf.Hotplug
	Log     perf.Log
	// Runtimes are those whose frames stacks should have. Notice tells the user of one that they cannot
	// have, and may be called on any goroutine.
	Runtimes []language.Runtime
	Notice   func(format string, args ...any)
	// DebugServers fetches debug files.
	DebugServers *debuginfod.Client
}

func (c Config) target() tracee.Target {
	return tracee.Target{Scope: c.Scope, Command: c.Command, Process: c.Process, Cgroup: c.Cgroup}
}

// A Space is all the user code of one run. Its methods must be called from one goroutine.
type Space struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc
	// background has all the Space's goroutines. Close waits for them.
	background sync.WaitGroup
	// These two are nil until a program takes user frames.
	programs *programs
	watcher  *mapwatch.Watcher
	named    map[object.Frame]Frame
	sourced  map[object.Frame][]Frame
	ranges   map[string][]target.CodeRange
	// sweepNow asks for an early sweep.
	sweepNow chan struct{}

	mu       sync.Mutex
	tables   *tables // nil until a program takes user stacks
	codes    map[object.Code]*code
	nextCode object.Code
	// The next four maps have the codes whose files or perf maps are open.
	held    map[*code]bool
	byStamp map[stamp]*code
	mapped  map[mappedFile]*code
	jits    map[*code]bool
	// changed has the processes that have started or mapped code since the last sweep.
	changed map[int]bool
	// surveyed has the mappings that were read at the start, until a sweep takes them over.
	surveyed      map[int][]locate.Mapping
	missedReports bool // the kernel has dropped reports since the last sweep
	newFiles      int  // since the last sweep
	idle          idleCodes
	// perfMapsRoom is how much more memory perf maps may take. It keeps traced processes from
	// filling gtr's memory.
	perfMapsRoom int64
	unnamed      map[object.Frame]Unnamed
	// names32Bit has the base names of the 32-bit files that have been seen.
	names32Bit []string
	runtimes   runtimes
	// noticedNode says that the user has been told of a Node without a perf map.
	noticedNode bool
	// waitsUntil is the time up to which frames may wait for debug files.
	waitsUntil time.Time
}

// New returns a Space that has read nothing yet, and needs no privileges until Prepare.
func New(config Config) *Space {
	s := &Space{
		config: config, nextCode: object.FirstHostCode, perfMapsRoom: perfMapsRoom, runtimes: newRuntimes(),
		codes: map[object.Code]*code{}, held: map[*code]bool{}, byStamp: map[stamp]*code{}, mapped: map[mappedFile]*code{},
		jits: map[*code]bool{}, changed: map[int]bool{}, surveyed: map[int][]locate.Mapping{},
		unnamed: map[object.Frame]Unnamed{}, sweepNow: make(chan struct{}, 1),
		named: map[object.Frame]Frame{}, sourced: map[object.Frame][]Frame{}, ranges: map[string][]target.CodeRange{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// wholeSystemWait is the longest that tracing the whole system waits for the unwind tables of
// the processes that are asleep.
const wholeSystemWait = 300 * time.Millisecond

// Prepare must be called before an object is loaded into the pool. If the object's programs
// take user frames, it starts to read the files that they will need. It returns a function
// that waits until that is done.
func (s *Space) Prepare(pool *loader.Pool, setting object.Setting, obj *object.Object) (wait func(), err error) {
	uses := func(role object.Role) bool {
		return slices.ContainsFunc(obj.Maps, func(m *object.Map) bool { return m.Role == role })
	}
	if !uses(object.CodeNumbers) {
		return func() {}, nil
	}
	var startup sync.WaitGroup
	if s.programs == nil {
		if err := s.connect(pool, setting); err != nil {
			return nil, err
		}
		// The kernel's reports only let gtr read a file earlier, since BPF programs report any
		// file that they find unknown. So a failure is ignored.
		startup.Go(func() {
			_ = s.watcher.Follow(s.config.target(), setting.Kernel.CPUs, perf.Options{Hotplug: s.config.Hotplug, Log: s.config.Log})
		})
	}
	if uses(object.UnwindTables) {
		s.wantTables(uses(object.FunctionNumbers))
	}
	busy, learned := make(chan struct{}), make(chan struct{})
	startup.Go(func() {
		s.learnCommand()
		s.learnProbed(obj.Sites)
		s.awaitTables()
	})
	s.background.Go(func() {
		defer close(learned)
		// The running processes are read only after the watcher has started, so that no
		// mapping falls between the two.
		startup.Wait()
		s.learnRunning(busy)
	})
	return func() {
		var late <-chan time.Time
		if s.config.Scope == object.WholeSystem {
			late = time.After(wholeSystemWait)
		}
		<-busy
		select {
		case <-learned:
		case <-late:
		}
	}, nil
}

// connect creates the shared maps, stores the numbers that files have been given so far, and
// starts the background goroutines.
func (s *Space) connect(pool *loader.Pool, setting object.Setting) error {
	programs, err := loadPrograms(pool, setting)
	if err != nil {
		return err
	}
	watcher, err := mapwatch.New()
	if err == nil {
		if err = watcher.Listen(programs.sightings.FD()); err != nil {
			watcher.Close()
		}
	}
	if err != nil {
		programs.close()
		return fmt.Errorf("watching for new code: %w", err)
	}
	s.programs, s.watcher = programs, watcher
	for c := range s.held {
		_, c.key = programs.identify(c.file.Handle, c.number)
	}
	s.codes[object.CodeVDSO] = ownVDSO()
	s.background.Go(s.sweepRegularly)
	s.background.Go(func() {
		for watcher.Wait() {
			s.mu.Lock()
			s.catchUp()
			s.mu.Unlock()
		}
	})
	return nil
}

// Close stops the goroutines and closes all files. It must be called before the pool is
// closed.
func (s *Space) Close() {
	s.cancel()
	if s.programs != nil {
		s.watcher.Stop()
		s.background.Wait()
		s.watcher.Close()
		s.programs.close()
	}
	for c := range s.held {
		_ = c.file.Close()
	}
	for c := range s.jits {
		c.jit.close()
	}
}
