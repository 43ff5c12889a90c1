// Package python adds the frames of CPython to user stacks. walker.lua finds them, and layout.go says
// where each version keeps what the walker reads.
package python

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gtr/runtime/binary/symbol"
	"gtr/runtime/stack/language"
)

//go:embed walker.lua
var walker string

// Runtime returns CPython's.
func Runtime() language.Runtime {
	return language.Runtime{Name: "Python", Walker: walker, Recognize: recognize}
}

// A build is a python program or a libpython. Its settings are the same in every process.
type build language.Settings

// evaluator is defined by the file that has the interpreter. Extension modules need the symbols that
// are used here, so they survive stripping.
const evaluator = "_PyEval_EvalFrameDefault"

func recognize(file *symbol.Binary) (language.Build, error) {
	if !bytes.Contains(file.DynamicStrings(), []byte("PyEval_EvalFrame")) {
		return nil, nil
	}
	exports := map[string]uint64{}
	for s := range file.DynamicSymbols() {
		exports[s.Name] = s.Address
	}
	if exports[evaluator] == 0 && exports["PyEval_EvalFrameEx"] == 0 {
		return nil, nil // It only calls the interpreter.
	}
	settings, err := settingsOf(file, exports)
	if err != nil {
		return nil, fmt.Errorf("%s %w; gtr knows CPython 3.%d to 3.%d", file.Path, err, oldest, newest)
	}
	return build(settings), nil
}

func settingsOf(file *symbol.Binary, exports map[string]uint64) (language.Settings, error) {
	const final = 0xf // PY_RELEASE_LEVEL_FINAL
	minor := oldest
	if version := file.Read(exports["Py_Version"], 4); exports["Py_Version"] != 0 && len(version) == 4 {
		minor = int(version[2])
		if version[3] != 3 || minor <= oldest || minor > newest {
			return nil, fmt.Errorf("is version %d.%d", version[3], minor)
		} else if version[0]>>4 != final {
			return nil, fmt.Errorf("is a prerelease of 3.%d", minor)
		}
	} else if exports["Py_NewRef"] == 0 { // 3.10 added this, and 3.11 added Py_Version.
		return nil, errors.New("is an older version")
	}
	state := exports["_PyRuntime"]
	if state == 0 {
		return nil, errors.New("does not export _PyRuntime")
	}
	if minor < selfDescribing && exports["_Py_ForgetReference"] != 0 {
		return nil, errors.New("was built with Py_TRACE_REFS, which changes the layout of objects")
	}
	settings, err := layout(minor, file.Read(state, debugOffsetsSize))
	if err == nil {
		settings["interpreters"] += int64(state)
	}
	return settings, err
}

func (b build) Settings(*language.Process) (language.Settings, error) {
	return language.Settings(b), nil
}

// Describe takes a function's name and file from what the walker has copied.
func (build) Describe(d language.Definition) language.Function {
	if len(d.Parts[0]) == 0 && d.Words[1] != 0 {
		return nil
	}
	return function{name: decode(d.Parts[0], d.Words[0], d.Words[1]), file: decode(d.Parts[1], d.Words[2], d.Words[3])}
}

// decode converts the characters of a str, each of width bytes, to UTF-8. Length is that of the whole str
// in bytes, of which data may have only the start.
func decode(data []byte, width, length uint64) string {
	var text strings.Builder
	for character := range slices.Chunk(data, int(min(max(width, 1), 4))) {
		var wide [4]byte
		copy(wide[:], character)
		// Python keeps each byte of a file's name that is not UTF-8 as a surrogate.
		if r := rune(binary.LittleEndian.Uint32(wide[:])); 0xdc80 <= r && r <= 0xdcff {
			text.WriteByte(byte(r))
		} else {
			text.WriteRune(r)
		}
	}
	if uint64(len(data)) < length {
		text.WriteString("...")
	}
	return text.String()
}

// A function's positions are its lines.
type function struct{ name, file string }

func (f function) At(line uint64) []language.Frame {
	return []language.Frame{{Name: f.name, File: f.file, Line: int(line)}}
}
