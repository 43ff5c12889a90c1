package addrspace

import (
	"path/filepath"
	"slices"
	"strings"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/binary/locate"
	"gtr/runtime/internal/safetext"
)

// A maker says what has made some code, as far as that changes the advice for a stack that ends in it.
type maker uint8

const (
	madeByCompiler maker = iota
	madeByGo
	madeByJava
	madeByNode
)

// makerOf recognises the files of runtimes that generate code.
func makerOf(path string) maker {
	switch name, _, _ := strings.Cut(filepath.Base(path), "."); {
	case name == "libjvm" || strings.HasPrefix(name, "libj9vm"):
		return madeByJava
	case name == "node" || name == "nodejs" || name == "libnode":
		return madeByNode
	}
	return madeByCompiler
}

// makerIn returns what has generated the anonymous code of a process that has some mappings.
func makerIn(mappings []locate.Mapping) maker {
	for _, m := range mappings {
		if found := makerOf(m.Path); found != madeByCompiler {
			return found
		}
	}
	return madeByCompiler
}

// noticeNoPerfMap says, once, how to get names for the code that Node generates.
func (s *Space) noticeNoPerfMap(c *code) {
	if c.maker == madeByNode && !c.jit.exists && !s.noticedNode {
		s.noticedNode = true
		s.config.Notice("JavaScript frames have no names: start node with --perf-basic-prof; the manual's page on stacks has a way without a restart")
	}
}

// BrokenWalkHint returns the advice for the stacks in which a caller could not be found. It fits the code in
// which walks have last ended so.
func (s *Space) BrokenWalkHint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.programs == nil {
		return ""
	}
	s.catchUp()
	var hints, toRebuild []string
	for i := range object.BreakSlots {
		word := s.programs.state.At(object.CodeBreaks + i*types.WordSize).Load()
		c, byFramePointer := s.codes[object.Code(word)], word&object.BrokeByFramePointer != 0
		if c == nil {
			continue
		}
		switch made := max(c.maker, makerOf(c.module)); {
		case made == madeByGo:
			hints = append(hints, "Go needs no flag: its runtime was switching stacks, or assembly or C code in the program has overwritten the frame pointer")
		case made == madeByJava && c.jit == nil:
			hints = append(hints, "a JVM's own routines in assembly, such as those that copy memory, have no frame, which hides one caller")
		case made == madeByJava:
			hints = append(hints, "for a JVM whose Java frames gtr does not show, add -XX:+PreserveFramePointer")
		case made == madeByNode:
			hints = append(hints, "Node needs no flag: its built-in functions often run without a frame, which hides one caller")
		case c.jit != nil:
			hints = append(hints, "code that is made at run time needs frame pointers, which its runtime may have an option for")
		case byFramePointer:
			toRebuild = append(toRebuild, safetext.Line(c.module))
		default:
			hints = append(hints, "a stack was damaged, or a page of it was not in memory")
		}
	}
	if slices.Sort(toRebuild); toRebuild != nil {
		hints = append(hints, "code that has no .eh_frame needs frame pointers: build "+diag.List(slices.Compact(toRebuild), "and")+" with -fno-omit-frame-pointer")
	}
	slices.Sort(hints)
	return strings.Join(slices.Compact(hints), "\nhint: ")
}
