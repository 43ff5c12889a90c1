package addrspace

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/binary/locate"
)

// A mappedFile tells files apart well enough to open each only once. One that it
// takes for another is learned when a program meets it.
type mappedFile struct {
	path string
	id   locate.ID
}

func fileOf(m locate.Mapping) mappedFile { return mappedFile{m.Path, m.ID} }

// learnCommand learns the command and its libraries. It does the same for each
// argument that names a program, since many commands only start another.
func (s *Space) learnCommand() {
	const mostPrograms, mostWords = 8, 64
	var programs []string
	words := strings.FieldsFunc(strings.Join(s.config.Argv[min(1, len(s.config.Argv)):], " "), func(r rune) bool {
		return strings.ContainsRune(" \t\n;&|()", r)
	})
	words = slices.Concat(s.config.Argv[:min(1, len(s.config.Argv))], words)
	for _, word := range words[:min(len(words), mostWords)] {
		if path, _ := exec.LookPath(word); path != "" && len(programs) < mostPrograms && !slices.Contains(programs, path) {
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
}

func (s *Space) learnPath(path string) {
	if file, err := locate.Own().Find(path); err == nil {
		s.pin(file)
	}
}

// learnProbed learns the files that sites are in.
func (s *Space) learnProbed(sites []*target.Site) {
	seen := map[string]bool{}
	for _, site := range sites {
		if path := site.Attach.Path; site.Hook.InUserCode() && !seen[path] {
			seen[path] = true
			s.learnProgram(path)
		}
	}
}

// learnRunning learns the files of the processes that are in scope now.
func (s *Space) learnRunning() {
	for _, tid := range s.config.tasks() {
		if s.ctx.Err() != nil {
			return
		}
		if view, _ := viewOf(tid); view != nil {
			mappings := view.Mappings()
			s.mu.Lock()
			s.changed[tid] = true
			s.learnMappings(tid, view, mappings...)
			s.mu.Unlock()
		}
	}
}

// learnMappings closes the view, which is the process's or a guess at it.
func (s *Space) learnMappings(pid int, view *locate.View, mappings ...locate.Mapping) {
	for _, m := range mappings {
		if !s.knows(m) {
			s.learnMapping(user{pid, view.Process(), m}, view)
		}
	}
	_ = view.Close()
}

// knows reports whether a mapping's file needs no opening, and notes that it is in use.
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
		return
	}
	if c, alias := s.hold(file, by), fileOf(by.Mapping); c != nil && c.file != nil {
		if s.mapped[alias] = c; !slices.Contains(c.aliases, alias) {
			c.aliases = append(c.aliases, alias)
		}
	}
}

// catchUp learns of all that the kernel and the programs have reported.
func (s *Space) catchUp() {
	news := s.watcher.read()
	for _, m := range news.mapped {
		if c := s.mapped[fileOf(m.Mapping)]; c != nil && stampOf(c.file) != c.stamp { // it was rewritten in place
			delete(s.mapped, fileOf(m.Mapping))
		}
		if s.changed[m.pid] = true; !s.knows(m.Mapping) {
			view, _ := s.viewOrGuess(m.pid)
			s.learnMappings(m.pid, view, m.Mapping)
		}
	}
	for _, pid := range news.forked {
		s.changed[pid] = true
	}
	s.missedNews = s.missedNews || news.lost
	s.programs.readSightings(func(seen sighting) {
		switch {
		case s.codes[seen.code] != nil:
		case seen.code&object.CodeAnonymous != 0:
			s.learnAnonymous(seen)
		default:
			s.learnSighted(seen)
		}
	}, s.noteFrame)
}

// noteFrame adds a frame to those that are to be named before their file is closed.
func (s *Space) noteFrame(frame object.Frame, pid int) {
	c := s.codes[frame.Code()]
	if c == nil || frame.Code() == object.CodeVDSO || !c.mayBeCode(frame.Offset()) {
		return
	}
	if _, known := c.places[frame.Offset()]; known {
		return
	}
	if c.places == nil {
		c.places = map[uint64]*place{}
	}
	c.places[frame.Offset()] = nil
	// The kernel tells nothing of a process outside the scope.
	if c.file == nil && c.segments != nil && !s.changed[pid] {
		s.learnProcess(pid)
	}
	s.reopen(c)
}

// reopen holds a file again that is still where it was. It tries once after each release.
func (s *Space) reopen(c *code) {
	if c.binary != nil || c.sought || !filepath.IsAbs(c.path) {
		return
	}
	c.sought = true
	if file, err := locate.Own().Find(c.path); err == nil && c.hasContentsOf(file) {
		s.attach(c, file, user{})
	} else if err == nil {
		_ = file.Close()
	}
}

// viewOrGuess returns a process's view, and its id in its own pid namespace. For
// one that has ended it guesses: the target's view, or gtr's own.
func (s *Space) viewOrGuess(pid int) (view *locate.View, ownPID int) {
	if view, listed := viewOf(pid); view != nil {
		return view, innermostPID(listed, pid)
	}
	if s.config.Process != nil {
		if view, _ := viewOf(s.config.Process.PID()); view != nil {
			return view, pid
		}
	}
	return locate.Own(), pid
}

func (s *Space) learnSighted(seen sighting) {
	c := &code{number: seen.code, key: seen.key, module: seen.name, isData: !seen.executable}
	s.codes[seen.code] = c
	s.idle.add(c)
	// It may be one that was rewritten in place, and so taken for known.
	var mappings []locate.Mapping
	for known := range s.mapped {
		if strings.HasPrefix(filepath.Base(known.path), seen.name) {
			delete(s.mapped, known)
			mappings = append(mappings, locate.Mapping{Path: known.path, ID: known.id})
		}
	}
	// The process's other files are likely to be next.
	s.learnProcess(seen.pid, mappings...)
}

// learnProcess learns the files of a process that a program has met, and others as it would see them.
func (s *Space) learnProcess(pid int, others ...locate.Mapping) {
	s.changed[pid] = true
	view, _ := s.viewOrGuess(pid)
	s.learnMappings(pid, view, append(view.Mappings(), others...)...)
}

func (s *Space) learnAnonymous(seen sighting) {
	c := &code{number: seen.code, key: seen.key, origin: seen.start &^ (1<<object.FrameOffsetBits - 1), user: user{pid: seen.pid}}
	c.jit = &perfMap{withheld: tooManyFiles}
	if !s.isFull() {
		view, pid := s.viewOrGuess(seen.pid)
		c.jit = newPerfMap(view, pid, seen.uid, &s.perfMapsRoom)
	}
	s.codes[seen.code], s.jits[c] = c, true
	s.countNewFile()
}
