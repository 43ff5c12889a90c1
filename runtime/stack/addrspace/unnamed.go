package addrspace

import "gtr/compiler/object"

// Unnamed is a reason why gtr could not name a frame whose code does have a name.
type Unnamed string

const (
	unreadFile      Unnamed = "gtr could not open their file in time, or it is not a 64-bit ELF file"
	overwrittenFile Unnamed = "their file was overwritten"
	tooManyFiles    Unnamed = "processes had more files mapped than gtr can hold open"
	foreignPerfMap  Unnamed = "their perf map belongs neither to root nor to the process's user"
	fullPerfMaps    Unnamed = "the names in perf maps took more than 256 MB"
)

func (s *Space) whyUnread(c *code) Unnamed {
	switch {
	case c.file != nil || c.overwritten:
		return overwrittenFile
	case s.isFull():
		return tooManyFiles
	}
	return unreadFile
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
