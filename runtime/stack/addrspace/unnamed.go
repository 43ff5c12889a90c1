package addrspace

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
)

// Unnamed is a reason why gtr could not name a frame whose code does have a name.
type Unnamed string

const (
	unreadFile      Unnamed = "gtr could not open their file in time, or it is not a 64-bit ELF file"
	overwrittenFile Unnamed = "their file was overwritten"
	tooManyFiles    Unnamed = "processes had more files mapped than gtr can hold open"
	foreignPerfMap  Unnamed = "their perf map belongs neither to root nor to the process's user"
	fullPerfMaps    Unnamed = "the names in perf maps took more than 256 MB"
	unreadFunction  Unnamed = "gtr could not read their functions from the process in time"
)

func (s *Space) whyUnread(c *code) Unnamed {
	switch {
	case c.file != nil || c.overwritten:
		return overwrittenFile
	case s.tables != nil && s.is32Bit(c):
		return "" // the probe that took the stack has counted it as lost
	case s.isFull():
		return tooManyFiles
	}
	return unreadFile
}

// note32Bit remembers a file's name, if it could not be opened because it has 32-bit code.
func (s *Space) note32Bit(err error) {
	const maxNames = 256
	if narrow, is := errors.AsType[*locate.Is32BitError](err); is && len(s.names32Bit) < maxNames {
		if name := filepath.Base(narrow.Path); !slices.Contains(s.names32Bit, name) {
			s.names32Bit = append(s.names32Bit, name)
		}
	}
}

// is32Bit goes by the name, of which a BPF program may have reported only the start.
func (s *Space) is32Bit(c *code) bool {
	return c.module != "" && slices.ContainsFunc(s.names32Bit, func(name string) bool { return strings.HasPrefix(name, c.module) })
}

// noteUnnamed records why a frame lacks its name. It records nothing if why is "". A frame
// that was once shown without a name stays counted, even if its name is found later.
func (s *Space) noteUnnamed(word object.Frame, why Unnamed, lacksName bool) {
	if lacksName && why != "" && s.programs != nil && len(s.unnamed) < maxNamed {
		s.unnamed[word] = why
	}
}

// Unnamed returns how many different frames Lookup and Source have failed to name, for each reason.
func (s *Space) Unnamed() map[Unnamed]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[Unnamed]int64{}
	for _, why := range s.unnamed {
		counts[why]++
	}
	return counts
}
