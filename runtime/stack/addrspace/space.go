// Package addrspace knows the code in traced processes. It gives programs the tables
// by which they walk user stacks, and names the frames that they find.
//
// It learns of a file in three ways: before tracing starts, from the command and
// from the processes in scope; from the kernel, as a process in scope maps it; and
// from a program that has met it. It holds the file while a process maps it.
//
// Programs tell it of each instruction that becomes part of a result. Before it closes
// a file it names those, so what it keeps grows with the results and not with the files.
package addrspace

import (
	"context"
	"slices"
	"sync"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/linux/kernel"
	"gtr/runtime/linux/perf"
	"gtr/runtime/linux/tracee"
)

// A Config says what is traced. The zero Config serves to name recorded frames.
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
}

// A Space is the user code of one run. One goroutine calls its methods.
type Space struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc
	// Close waits for background, which is all the goroutines.
	background sync.WaitGroup
	// These two are nil until a program takes user frames.
	programs *programs
	watcher  *watcher
	named    map[object.Frame]Frame
	sourced  map[object.Frame][]Frame
	ranges   map[string][]target.CodeRange
	// hurry asks for a sweep before its time.
	hurry chan struct{}

	mu       sync.Mutex
	tables   *tables // nil until a program takes user stacks
	codes    map[object.Code]*code
	nextCode object.Code
	// These have the codes whose files, or perf maps, are held.
	held    map[*code]bool
	byStamp map[stamp]*code
	mapped  map[mappedFile]*code
	jits    map[*code]bool
	// changed has the processes that have started or mapped code since the last sweep.
	changed    map[int]bool
	missedNews bool // since then too
	newFiles   int  // since the last sweep
	idle       idleCodes
	// perfMapsRoom keeps traced processes from filling gtr's memory.
	perfMapsRoom int64
	unnamed      map[object.Frame]Unnamed
}

// New returns a Space that has read nothing yet, and needs no privileges until Prepare.
func New(config Config) *Space {
	s := &Space{
		config: config, nextCode: object.FirstHostCode, perfMapsRoom: perfMapsRoom,
		codes: map[object.Code]*code{}, held: map[*code]bool{}, byStamp: map[stamp]*code{}, mapped: map[mappedFile]*code{},
		jits: map[*code]bool{}, changed: map[int]bool{}, unnamed: map[object.Frame]Unnamed{}, hurry: make(chan struct{}, 1),
		named: map[object.Frame]Frame{}, sourced: map[object.Frame][]Frame{}, ranges: map[string][]target.CodeRange{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// wholeSystemWait is how long tracing waits for the tables of all that is running.
const wholeSystemWait = 300 * time.Millisecond

// Prepare must come before an object is loaded into the pool. It starts to read the
// files that the object's programs will meet, if they take user frames at all, and
// returns what waits for that.
func (s *Space) Prepare(pool *loader.Pool, setting object.Setting, obj *object.Object) (wait func(), err error) {
	uses := func(role object.Role) bool {
		return slices.ContainsFunc(obj.Maps, func(m *object.Map) bool { return m.Role == role })
	}
	if !uses(object.CodeNumbers) {
		return func() {}, nil
	}
	var scouts sync.WaitGroup
	if s.programs == nil {
		if err := s.connect(pool, setting); err != nil {
			return nil, err
		}
		scouts.Go(func() { s.watcher.follow(s.config, setting.Kernel.CPUs) })
	}
	if uses(object.UnwindTables) {
		s.wantTables()
	}
	learned := make(chan struct{})
	scouts.Go(func() {
		s.learnCommand()
		s.learnProbed(obj.Sites)
		s.awaitTables()
	})
	s.background.Go(func() {
		defer close(learned)
		// What is mapped from now on is reported, so the lists cannot be stale.
		scouts.Wait()
		s.learnRunning()
		s.awaitTables()
	})
	return func() {
		var late <-chan time.Time
		if s.config.Scope == object.WholeSystem {
			late = time.After(wholeSystemWait)
		}
		scouts.Wait()
		select {
		case <-learned:
		case <-late:
		}
	}, nil
}

// connect makes the maps, and tells them the numbers that files have been given so far.
func (s *Space) connect(pool *loader.Pool, setting object.Setting) error {
	programs, err := loadPrograms(pool, setting)
	if err != nil {
		return err
	}
	watcher, err := newWatcher(programs.sightings.FD())
	if err != nil {
		programs.close()
		return err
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

// Close must come before the pool's.
func (s *Space) Close() {
	s.cancel()
	if s.programs != nil {
		s.watcher.Stop()
		s.background.Wait()
		s.watcher.close()
		s.programs.close()
	}
	for c := range s.held {
		_ = c.file.Close()
	}
	for c := range s.jits {
		c.jit.close()
	}
}
