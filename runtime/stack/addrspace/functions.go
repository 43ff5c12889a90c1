package addrspace

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/stack/language"
)

// A function is one that a walker has defined. Its Function is nil if the runtime could not name it.
type function struct {
	language.Function
	language string
}

// learnFunction handles the record of a definition.
func (s *Space) learnFunction(record []byte) {
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(record[offset:]) }
	b := s.runtimes.builds[object.Code(word(object.DefinitionRuntime))]
	if b == nil {
		return
	}
	d := language.Definition{Process: &language.Process{PID: int(word(object.DefinitionPID)), Bias: word(object.DefinitionBias)}}
	for i := range d.Words {
		d.Words[i] = word(object.DefinitionWords + i*types.WordSize)
	}
	rest := bytes.Clone(record[object.DefinitionParts:])
	for i := range object.MaxDefinitionParts {
		length := word(object.DefinitionLengths + i*types.WordSize)
		d.Parts, rest = append(d.Parts, rest[:length:length]), rest[length:]
	}
	s.runtimes.functions[object.Code(word(object.DefinitionCode))] = function{b.Describe(d), s.config.Runtimes[b.index].Name}
}

// callsAt names a frame in a function, with an entry for each inlined call, innermost first.
func (s *Space) callsAt(word object.Frame) (frames []Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, known := s.runtimes.functions[word.Code()]
	if !known && s.programs != nil {
		s.catchUp()
		f = s.runtimes.functions[word.Code()]
	}
	if f.Function == nil {
		s.noteUnnamed(word, unreadFunction, true)
		return []Frame{{Language: f.language, Name: "[unknown]"}}
	}
	calls := f.At(word.Offset())
	if len(calls) == 0 {
		return []Frame{{Language: f.language, Name: "[hidden]", Hidden: true}}
	}
	for i, call := range calls {
		frames = append(frames, Frame{
			Language: f.language, Name: cmp.Or(call.Name, "[unknown]"), File: call.File, Line: call.Line, Inlined: i < len(calls)-1,
		})
	}
	return frames
}
