package addrspace

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/binary/locate"
	"gtr/runtime/linux/mapwatch"
	"gtr/runtime/linux/tracee"
)

// A mappedFile identifies the file behind a mapping well enough to avoid opening it twice. If
// a new file is mistaken for a known one, it is still found when a BPF program first sees it.
type mappedFile struct {
	path string
	id   locate.ID
}

func fileOf(m locate.Mapping) mappedFile { return mappedFile{m.Path, m.ID} }

// learnCommand opens the command's program and its libraries. It does the same for each
// argument that names a program, because many commands only start another one.
func (s *Space) learnCommand() {
	const maxPrograms, maxWords = 8, 64
	var programs []string
	words := strings.FieldsFunc(strings.Join(s.config.Argv[min(1, len(s.config.Argv)):], " "), func(r rune) bool {
		return strings.ContainsRune(" \t\n;&|()", r)
	})
	words = slices.Concat(s.config.Argv[:min(1, len(s.config.Argv))], words)
	for _, word := range words[:min(len(words), maxWords)] {
		if path, _ := exec.LookPath(word); path != "" && len(programs) < maxPrograms && !slices.Contains(programs, path) {
			programs = append(programs, path)
			s.learnProgram(path)
		}
	}
}

func (s *Space) learnProgram(program string) {
	view := locate.Own()
	view.Program, _ = filepath.Abs(program)
	s.learnPath(view.Program)
	for _, library := range view.Libraries() {
		s.learnPath(library)
	}
	for _, r := range s.config.Runtimes {
		if r.Libraries != nil {
			for _, library := range r.Libraries(view.Program) {
				s.learnPath(library)
			}
		}
	}
}

func (s *Space) learnPath(path string) {
	file, err := locate.Own().Find(path)
	if err == nil {
		s.pin(file)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note32Bit(err)
}

// learnProbed opens the files that user probes are in, and their libraries.
func (s *Space) learnProbed(sites []*target.Site) {
	seen := map[string]bool{}
	for _, site := range sites {
		if path := site.Attach.Path; site.Hook.InUserCode() && !seen[path] {
			seen[path] = true
			s.learnProgram(path)
		}
	}
}

// learnRunning opens the files that the processes in scope have mapped now, and waits for their
// tables. It closes busy when that is done for the processes that are likely to be on the first stacks.
func (s *Space) learnRunning(busy chan<- struct{}) {
	const maxBusy = 16
	tasks, first := mapwatch.Tasks(s.config.target()), 0
	if s.config.Scope == object.WholeSystem {
		first = min(tracee.BusiestFirst(tasks), maxBusy)
		s.learnTasks(tasks[:first])
	}
	close(busy)
	s.learnTasks(tasks[first:])
}

func (s *Space) learnTasks(tasks []int) {
	defer s.awaitTables()
	for _, tid := range tasks {
		if s.ctx.Err() != nil {
			return
		}
		if view, _ := mapwatch.ViewOf(tid); view != nil {
			mappings := view.Mappings()
			s.mu.Lock()
			s.surveyed[tid] = mappings
			s.learnMappings(tid, view, mappings...)
			s.mu.Unlock()
		}
	}
}

// learnMappings opens the files of some mappings through a view, and then closes the view. The
// view is the process's own, or a guess at it.
func (s *Space) learnMappings(pid int, view *locate.View, mappings ...locate.Mapping) {
	for _, m := range mappings {
		if !s.knows(m) {
			s.learnMapping(user{pid, view.Process(), m}, view)
		}
	}
	_ = view.Close()
	s.followRuntime(pid, mappings...)
}

// knows reports whether a mapping's file is already open and has a user. It also records that
// the file is in use.
func (s *Space) knows(m locate.Mapping) bool {
	c := s.mapped[fileOf(m)]
	if c != nil {
		c.used = time.Now()
	}
	return c != nil && !c.wantsUser
}

func (s *Space) learnMapping(by user, view *locate.View) {
	file, err := view.OpenMapped(by.Mapping)
	if err != nil {
		s.note32Bit(err)
		return
	}
	if c, alias := s.hold(file, by), fileOf(by.Mapping); c != nil && c.file != nil {
		if s.mapped[alias] = c; !slices.Contains(c.aliases, alias) {
			c.aliases = append(c.aliases, alias)
		}
	}
}

// catchUp handles everything that the kernel and the BPF programs have reported so far.
func (s *Space) catchUp() {
	reports := s.watcher.Read()
	for _, m := range reports.Mapped {
		if c := s.mapped[fileOf(m.Mapping)]; c != nil && stampOf(c.file) != c.stamp { // it was rewritten in place
			delete(s.mapped, fileOf(m.Mapping))
		}
		if s.changed[m.PID] = true; !s.knows(m.Mapping) {
			view, _ := s.viewOrGuess(m.PID)
			s.learnMappings(m.PID, view, m.Mapping)
		} else {
			s.followRuntime(m.PID, m.Mapping)
		}
	}
	for _, pid := range reports.Forked {
		s.changed[pid] = true
	}
	s.missedReports = s.missedReports || reports.Lost
	s.programs.readSightings(func(seen sighting) {
		switch {
		case s.codes[seen.code] != nil:
		case seen.code&object.CodeAnonymous != 0:
			s.learnAnonymous(seen)
		default:
			s.learnSighted(seen)
		}
	}, s.noteFrame, s.learnFunction)
}

// noteFrame records that a frame occurs in a result, so that it is named before its file is
// closed.
func (s *Space) noteFrame(frame object.Frame, pid int) {
	c := s.codes[frame.Code()]
	if c == nil || frame.Code() == object.CodeVDSO || !c.mayBeCode(frame.Offset()) {
		return
	}
	s.hurry(c)
	if _, known := c.places[frame.Offset()]; known {
		return
	}
	if c.places == nil {
		c.places = map[uint64]*place{}
	}
	c.places[frame.Offset()] = nil
	// The kernel does not report the mappings of a process outside the scope, so they are read
	// now.
	if c.file == nil && c.segments != nil && !s.changed[pid] {
		s.learnProcess(pid)
	}
	s.reopen(c)
	s.fetchDebugFile(c)
}

// reopen opens a released file again, if it is still at its path. It tries only once after
// each release.
func (s *Space) reopen(c *code) {
	if c.binary != nil || c.triedReopen || !filepath.IsAbs(c.path) {
		return
	}
	c.triedReopen = true
	if file, err := locate.Own().Find(c.path); err == nil && c.hasContentsOf(file) {
		s.attach(c, file, user{})
	} else if err == nil {
		_ = file.Close()
	}
}

// viewOrGuess returns a process's view, and its pid in its own pid namespace. If the process
// has ended, it guesses that the view was the target's, or else gtr's own.
func (s *Space) viewOrGuess(pid int) (view *locate.View, ownPID int) {
	if view, listed := mapwatch.ViewOf(pid); view != nil {
		return view, cmp.Or(tracee.InnermostPID(listed), pid)
	}
	if s.config.Process != nil {
		if view, _ := mapwatch.ViewOf(s.config.Process.PID()); view != nil {
			return view, pid
		}
	}
	return locate.Own(), pid
}

// learnSighted handles a file that a BPF program saw, and numbered, before gtr knew of it.
func (s *Space) learnSighted(seen sighting) {
	c := &code{number: seen.code, key: seen.key, module: seen.name, isData: !seen.executable}
	s.codes[seen.code] = c
	s.idle.add(c)
	// The file may have been rewritten in place, and so been mistaken for a known one. Known
	// files of that name are therefore opened again.
	var mappings []locate.Mapping
	for known := range s.mapped {
		if strings.HasPrefix(filepath.Base(known.path), seen.name) {
			delete(s.mapped, known)
			mappings = append(mappings, locate.Mapping{Path: known.path, ID: known.id})
		}
	}
	// The process's other files are likely to be needed next.
	s.learnProcess(seen.pid, mappings...)
}

// learnProcess opens the files that a process has mapped. It also opens those of others, as
// that process would see them.
func (s *Space) learnProcess(pid int, others ...locate.Mapping) {
	s.changed[pid] = true
	view, _ := s.viewOrGuess(pid)
	s.learnMappings(pid, view, append(view.Mappings(), others...)...)
}

// learnAnonymous handles code in anonymous memory, which only the process's perf map can name.
func (s *Space) learnAnonymous(seen sighting) {
	c := &code{number: seen.code, key: seen.key, origin: seen.start &^ (1<<object.FrameOffsetBits - 1), user: user{pid: seen.pid}}
	c.jit = &perfMap{withheld: tooManyFiles}
	if !s.isFull() {
		view, pid := s.viewOrGuess(seen.pid)
		c.maker = makerIn(view.Mappings())
		c.jit = newPerfMap(view, pid, seen.uid, &s.perfMapsRoom)
	}
	s.codes[seen.code], s.jits[c] = c, true
	s.countNewFile()
}
