package space

import (
	"cmp"
	"fmt"

	"gtr/compiler/object"
	"gtr/runtime/symbol"
)

// A Frame is what is known of a place in user code.
type Frame struct {
	// Name is the function's, or "". Offset counts from its start.
	Name   string
	Offset uint64
	// Module is the last part of the file's Path, and may be known when that is not.
	// BuildID is in hexadecimal. In memory that is no file's, all three are "".
	Module, Path, BuildID string
	FileOffset            uint64
	// Address is the file's own, as addr2line takes it; else the process's.
	Address uint64

	// Only Source gives these. An Inlined frame's code is part of the next one's.
	File    string
	Line    int
	Inlined bool
}

// Incomplete is the name of object.FrameIncomplete.
const Incomplete = "[incomplete]"

func (f Frame) String() string {
	switch {
	case f.Name != "" && f.Offset == 0:
		return f.Name
	case f.Name != "":
		return fmt.Sprintf("%s+%#x", f.Name, f.Offset)
	case f.Module != "":
		return fmt.Sprintf("%s+%#x", f.Module, f.FileOffset)
	}
	return fmt.Sprintf("%#x", f.Address)
}

// maxNamed bounds the memory of frames that were named before.
const maxNamed = 1 << 16

// Lookup names a user frame by its file's symbols, which is quick.
func (s *Space) Lookup(word object.Frame) Frame {
	frame, known := s.named[word]
	if known {
		return frame
	}
	frame, binary := s.lookup(word)
	if binary != nil { // of other code, more may be learned
		if len(s.named) == maxNamed {
			clear(s.named)
		}
		s.named[word] = frame
	}
	return frame
}

// Source is Lookup with files and lines, and with a frame before it for each
// inlined call, innermost first. It may have to read a file's DWARF.
func (s *Space) Source(word object.Frame) []Frame {
	if frames, known := s.sourced[word]; known {
		return frames
	}
	outer, binary := s.lookup(word)
	if binary == nil {
		return []Frame{outer}
	}
	var frames []Frame
	for _, call := range binary.Frames(word.Offset() - back(word)) {
		frame := outer
		if frame.File, frame.Line, frame.Inlined = call.File, call.Line, call.Inlined; call.Inlined || frame.Name == "" {
			frame.Name, frame.Offset = call.Func, 0
		}
		frames = append(frames, frame)
	}
	if frames == nil {
		frames = []Frame{outer}
	}
	if len(s.sourced) == maxNamed {
		clear(s.sourced)
	}
	s.sourced[word] = frames
	return frames
}

// back is how far before a frame its instruction is.
func back(word object.Frame) uint64 {
	if word&object.FrameReturns != 0 {
		return 1
	}
	return 0
}

// lookup also returns the frame's file, if that can be read.
func (s *Space) lookup(word object.Frame) (Frame, *symbol.Binary) {
	switch {
	case word == object.FrameIncomplete:
		return Frame{Name: Incomplete}, nil
	case word.Code() < object.CodeVDSO:
		return Frame{Address: uint64(word &^ object.FrameReturns)}, nil
	}
	c, offset := s.code(word.Code()), word.Offset()
	frame := Frame{Module: c.module, Path: c.path, BuildID: c.buildID, FileOffset: offset, Address: c.origin + offset}
	if c.jit != nil {
		c.jit.refresh()
		if r, found := c.jit.at(frame.Address - back(word)); found {
			frame.Name, frame.Offset = r.name, frame.Address-r.start
		}
	}
	if c.binary == nil || !c.isIntact() {
		return frame, nil
	}
	offset -= back(word)
	if address, loaded := c.binary.Address(offset); loaded {
		frame.Address = address + back(word)
	}
	if name, into, found := c.binary.FunctionAt(offset); found {
		frame.Name, frame.Offset = name, into+back(word)
	}
	return frame, c.binary
}

func (s *Space) code(number object.Code) *code {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.codes[number] == nil && s.programs != nil {
		s.catchUp()
	}
	return cmp.Or(s.codes[number], &code{module: "[unknown]"})
}
