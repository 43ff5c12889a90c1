package addrspace

import (
	"cmp"
	"encoding/hex"
	"os"
	"path/filepath"

	"gtr/compiler/object"
	"gtr/runtime/binary/locate"
	"gtr/runtime/stack/unwind"
)

// Adopt assigns a number to a file that a recording of perf's names, for use in frames. It reports
// whether it has found that file with the given build ID, either at its path or in perf's cache.
// Only then do the frames get names. An empty build ID matches any file.
func (s *Space) Adopt(path, buildID string) (number object.Code, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if path == vdsoName {
		if own := ownVDSO(); buildID == "" || own.buildID == buildID {
			return s.number(own), true
		}
	}
	for _, place := range []string{path, inPerfCache(path, buildID)} {
		if c := s.openRecorded(place, buildID); c != nil {
			if place != path {
				c.module, c.path = filepath.Base(path), path
			}
			return c.number, true
		}
	}
	return s.number(&code{module: filepath.Base(path), path: path, buildID: buildID}), false
}

// inPerfCache returns where perf record and perf buildid-cache keep their copy of a file, or "".
func inPerfCache(path, buildID string) string {
	if len(buildID) <= 2 {
		return ""
	}
	name := "elf"
	if path == vdsoName {
		name = "vdso"
	}
	cache := cmp.Or(os.Getenv("PERF_BUILDID_DIR"), filepath.Join(os.Getenv("HOME"), ".debug"))
	return filepath.Join(cache, ".build-id", buildID[:2], buildID[2:], name)
}

func (s *Space) openRecorded(path, buildID string) *code {
	if !filepath.IsAbs(path) {
		return nil
	}
	file, err := locate.Own().Find(path)
	if err != nil {
		return nil
	}
	// perf keeps only the first 20 bytes of an ID.
	if id := hex.EncodeToString(file.BuildID()); buildID != "" && id[:min(len(id), 40)] != buildID {
		_ = file.Close()
		return nil
	}
	return s.hold(file, user{})
}

// AdoptAnonymous assigns a number to the anonymous memory of a recorded process around an address.
// The process's perf map names the frames there, if it still exists. Their offsets are the low bits
// of their addresses.
func (s *Space) AdoptAnonymous(pid int, address uint64) object.Code {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A recording does not say which user ran the process.
	names := newPerfMap(locate.Own(), pid, anyUser, &s.perfMapsRoom)
	names.refresh()
	names.close()
	return s.number(&code{origin: address &^ (1<<object.FrameOffsetBits - 1), jit: names})
}

// number gives a code the next number, or returns 0 if none is left.
func (s *Space) number(c *code) object.Code {
	if s.nextCode == object.FirstProgramCode {
		return 0
	}
	c.number, s.codes[s.nextCode] = s.nextCode, c
	s.nextCode++
	return c.number
}

// Rule returns the unwind rule at a frame of adopted code.
func (s *Space) Rule(word object.Frame) object.Rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.codes[word.Code()]
	switch {
	case c != nil && c.jit != nil:
		return object.RuleFramePointer
	case c == nil || c.binary == nil:
		return object.RuleUnknown
	case c.rows == nil:
		c.rows = unwind.Table(s.ctx, c.binary)
	}
	return unwind.RuleAt(c.rows, word.Offset()-callOffset(word))
}
