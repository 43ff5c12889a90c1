package addrspace

import (
	"cmp"
	"fmt"
	"strings"

	"gtr/compiler/object"
	"gtr/runtime/binary/symbol"
)

// A Frame is what is known of a place in user code.
type Frame struct {
	// Name is the function's, or "". Offset counts from its start.
	Name   string
	Offset uint64
	// Module is the file's base name, which may be known even when its Path is not. BuildID is
	// in hexadecimal. For anonymous memory, all three are "".
	Module, Path, BuildID string
	FileOffset            uint64
	// Address is the virtual address in the file, as addr2line takes it. If there is no file,
	// it is the address in the process.
	Address uint64
	// Provisional says that a later lookup of the same frame may know more.
	Provisional bool

	// Language is set for a frame that a language runtime has named. Such a frame has no Module and
	// no Address.
	Language string
	// Hidden is set if the language leaves the frame out of its own stack traces. So does gtr.
	Hidden bool

	// In native code, only Source sets these. Inlined is set if this call was inlined into the
	// function of the next frame.
	File    string
	Line    int
	Inlined bool
}

// Incomplete is the name of object.FrameIncomplete.
const Incomplete = "[incomplete]"

func (f Frame) String() string {
	switch {
	case f.Language != "" && f.File != "" && f.Line != 0:
		return fmt.Sprintf("%s (%s:%d)", f.Name, f.File, f.Line)
	case f.Language != "" && f.File != "":
		return fmt.Sprintf("%s (%s)", f.Name, f.File)
	case f.Name != "" && f.Offset == 0:
		return f.Name
	case f.Name != "":
		return fmt.Sprintf("%s+%#x", f.Name, f.Offset)
	case f.Module != "":
		return fmt.Sprintf("%s+%#x", f.Module, f.FileOffset)
	}
	return fmt.Sprintf("%#x", f.Address)
}

// maxNamed bounds the caches of frames that have been named.
const maxNamed = 1 << 16

// Lookup names a user frame from its file's symbols. It is quick, because it reads no DWARF.
func (s *Space) Lookup(word object.Frame) Frame {
	if word.Code().IsFunction() {
		calls := s.callsAt(word)
		return calls[len(calls)-1]
	}
	frame, known := s.named[word]
	if known {
		return frame
	}
	frame, at := s.lookup(word, false)
	if frame.Provisional = frame.Provisional || at == nil && s.programs != nil; !frame.Provisional {
		if len(s.named) == maxNamed {
			clear(s.named)
		}
		s.named[word] = frame
	}
	return frame
}

// Source is like Lookup, but adds source files and lines, and a frame for each inlined call,
// innermost first. It may have to read the file's DWARF.
func (s *Space) Source(word object.Frame) []Frame {
	if word.Code().IsFunction() {
		return s.callsAt(word)
	}
	if frames, known := s.sourced[word]; known {
		return frames
	}
	outer, at := s.lookup(word, true)
	if at == nil {
		return []Frame{outer}
	}
	var frames []Frame
	for _, call := range at.calls {
		frame := outer
		if frame.File, frame.Line, frame.Inlined = call.File, call.Line, call.Inlined; call.Inlined || frame.Name == "" {
			frame.Name, frame.Offset = call.Func, 0
		}
		frames = append(frames, frame)
	}
	if frames == nil {
		frames = []Frame{outer}
	}
	if outer.Provisional {
		return frames
	}
	if len(s.sourced) == maxNamed {
		clear(s.sourced)
	}
	s.sourced[word] = frames
	return frames
}

// callOffset returns how far to step back from a frame to be inside its instruction. A return
// address points just past the call.
func callOffset(word object.Frame) uint64 {
	if word&object.FrameReturns != 0 {
		return 1
	}
	return 0
}

// A place is what a file says of one instruction.
type place struct {
	function string
	into     uint64
	calls    []symbol.Frame
}

// readPlace names an offset. It copies the strings, because each would otherwise keep the
// file's whole string table in memory.
func readPlace(binary *symbol.Binary, offset uint64, withSource bool) *place {
	name, into, _ := binary.FunctionAt(offset)
	at := &place{function: strings.Clone(name), into: into}
	if withSource {
		at.calls = binary.Frames(offset)
	}
	for i, call := range at.calls {
		if at.calls[i].Func, at.calls[i].File = at.function, strings.Clone(call.File); call.Func != name {
			at.calls[i].Func = strings.Clone(call.Func)
		}
	}
	return at
}

// lookup names a frame. It also returns what the frame's file says about the instruction, or
// nil if the file could not be read.
func (s *Space) lookup(word object.Frame, withSource bool) (Frame, *place) {
	switch {
	case word == object.FrameIncomplete:
		return Frame{Name: Incomplete}, nil
	case word.Code() < object.CodeVDSO:
		return Frame{Address: uint64(word &^ object.FrameReturns)}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offset := word.Offset() - callOffset(word)
	c := s.code(word.Code(), offset)
	frame := Frame{Module: c.module, Path: c.path, BuildID: c.buildID, FileOffset: word.Offset(), Address: c.origin + word.Offset()}
	if c.jit != nil {
		c.jit.refresh()
		r, found := c.jit.at(frame.Address - callOffset(word))
		if found {
			frame.Name, frame.Offset = r.name, frame.Address-r.start
		}
		s.noteUnnamed(word, c.jit.withheld, !found)
		s.noticeNoPerfMap(c)
		return frame, nil
	}
	if segment, loaded := c.segmentAt(offset); loaded {
		frame.Address = word.Offset() - segment.Offset + segment.Address
	}
	at := c.places[offset]
	if at == nil && c.isIntact() {
		binary := c.borrow()
		frame.Provisional = s.awaitDebugFile(binary, withSource)
		s.mu.Unlock()
		at = readPlace(binary, offset, withSource)
		s.mu.Lock()
		c.readers--
		s.noteUnnamed(word, fetchingFile, frame.Provisional && at.function == "")
	}
	if at != nil && at.function != "" {
		frame.Name, frame.Offset = at.function, at.into+callOffset(word)
	}
	s.noteUnnamed(word, s.whyUnread(c), at == nil && c.mayBeCode(offset))
	return frame, at
}

// code returns the code with a number. If naming an offset needs its file, it first tries to
// open that again.
func (s *Space) code(number object.Code, offset uint64) *code {
	c := s.codes[number]
	if s.programs != nil && (c == nil || c.binary == nil && c.segments != nil && !c.triedReopen && c.places[offset] == nil) {
		s.catchUp()
		if c = s.codes[number]; c != nil {
			s.reopen(c)
		}
	}
	return cmp.Or(c, &code{module: "[unknown]"})
}
