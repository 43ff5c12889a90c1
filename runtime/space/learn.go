package space

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/runtime/locate"
)

// A mappedFile tells files apart well enough to open each only once. One that it
// takes for another is learned when a program meets it.
type mappedFile struct {
	path  string
	inode uint64
}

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
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mapped[mappedFile{file.Path, file.ID.Inode}] = true
		s.hold(file)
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
			s.learnMappings(view, mappings...)
			s.mu.Unlock()
		}
	}
}

// learnMappings takes over the view.
func (s *Space) learnMappings(view *locate.View, mappings ...locate.Mapping) {
	needed := false
	for _, m := range mappings {
		if key := (mappedFile{m.Path, m.Inode}); !s.mapped[key] && !s.isFull() {
			if file, err := view.OpenMapped(m); err == nil {
				number, isNew := s.hold(file)
				s.mapped[key], needed = number != 0, needed || isNew
			}
		}
	}
	if needed {
		s.views = append(s.views, view)
	} else {
		_ = view.Close()
	}
}

// catchUp learns of all that the kernel and the programs have reported.
func (s *Space) catchUp() {
	s.watcher.readMappings(func(pid int, m locate.Mapping) {
		if !s.mapped[mappedFile{m.Path, m.Inode}] {
			view, _ := s.viewOrGuess(pid)
			s.learnMappings(view, m)
		}
	})
	s.programs.readSightings(func(seen sighting) {
		switch {
		case s.codes[seen.code] != nil:
		case seen.code&object.CodeAnonymous != 0:
			s.learnAnonymous(seen)
		default:
			s.learnSighted(seen)
		}
	})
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
	s.codes[seen.code] = &code{module: seen.name}
	// It may be one that was rewritten in place, and so taken for known.
	var mappings []locate.Mapping
	for known := range s.mapped {
		if strings.HasPrefix(filepath.Base(known.path), seen.name) {
			delete(s.mapped, known)
			mappings = append(mappings, locate.Mapping{Path: known.path, Inode: known.inode})
		}
	}
	// The process's other files are likely to be next.
	view, _ := s.viewOrGuess(seen.pid)
	s.learnMappings(view, append(view.Mappings(), mappings...)...)
}

func (s *Space) learnAnonymous(seen sighting) {
	c := &code{origin: seen.start &^ (1<<object.FrameOffsetBits - 1)}
	if s.codes[seen.code] = c; !s.isFull() {
		view, pid := s.viewOrGuess(seen.pid)
		s.views, c.jit = append(s.views, view), newPerfMap(view, pid, seen.uid, &s.perfMapsRoom)
	}
}
