package python

import (
	"encoding/binary"
	"errors"

	"gtr/runtime/stack/language"
)

// The minor versions of Python 3 that have a layout here.
const (
	oldest = 10
	// From this version on, _PyRuntime starts with _Py_DebugOffsets, a table of the offsets that a
	// debugger needs. Only the places in that table are fixed for a version.
	selfDescribing = 13
	newest         = 15
)

// debugOffsetsSize is enough for the entries of _Py_DebugOffsets that are read.
const debugOffsetsSize = 512

// absent is the offset of a field that a version does not have, or that the walker does not read in it.
const absent = -1

// layout returns the walker's settings. They are offsets in CPython's structs, which are the same on both
// architectures. cmd/gtr/testdata/python/layout.c names the field for each, and a test checks them against
// CPython's headers.
func layout(minor int, debugOffsets []byte) (language.Settings, error) {
	settings := language.Settings{
		"minor": int64(minor), "object_type": 8, "type_size": 32, "bytes_length": 16, "bytes_data": 32,
		"text_length": 16, "text_state": 32, "ascii_data": 40, "text_data": 56, "thread_previous": 0,
		"thread_cframe": absent, "thread_frame": absent, "cframe_frame": absent, "cframe_previous": absent,
		"frame_owner": absent, "entry_owner": 3, "frame_generator": absent, "frame_depth": absent,
	}
	if minor < 12 { // A str also had a pointer to a copy in wchar_t.
		settings["ascii_data"], settings["text_data"] = 48, 72
		settings["entry_owner"] = absent
	}
	version := minor - oldest
	if minor < selfDescribing {
		for name, offsets := range fixedOffsets() {
			settings[name] = offsets[version]
		}
		return settings, nil
	}
	const versionAt, freeThreadedAt = 8, 16
	if len(debugOffsets) < debugOffsetsSize || int(debugOffsets[versionAt+2]) != minor {
		return nil, errors.New("has no table of offsets for debuggers")
	}
	if debugOffsets[freeThreadedAt] != 0 {
		return nil, errors.New("is a free-threaded build")
	}
	for name, places := range placesInDebugOffsets() {
		settings[name] = int64(binary.LittleEndian.Uint64(debugOffsets[places[minor-selfDescribing]:]))
	}
	return settings, nil
}

// fixedOffsets has a column for each of 3.10, 3.11 and 3.12.
func fixedOffsets() map[string][selfDescribing - oldest]int64 {
	return map[string][selfDescribing - oldest]int64{
		"interpreters":        {32, 40, 40},
		"interpreter_next":    {0, 0, 0},
		"interpreter_threads": {8, 16, 72},
		"thread_next":         {8, 8, 8},
		"thread_id":           {176, 152, 136},
		"thread_frame":        {24, absent, absent},
		"thread_cframe":       {48, 56, 56},
		"cframe_previous":     {8, 16, absent},
		"cframe_frame":        {absent, 8, 0},
		"frame_previous":      {24, 48, 8},
		"frame_code":          {32, 32, 0},
		"frame_position":      {96, 56, 56},
		"frame_owner":         {absent, absent, 70},
		"frame_generator":     {88, absent, absent},
		"frame_depth":         {80, absent, absent},
		"code_file":           {104, 112, 112},
		"code_name":           {112, 128, 128},
		"code_lines":          {120, 136, 136},
		"code_first_line":     {40, 72, 68},
		"code_size":           {176, 184, 192},
	}
}

// placesInDebugOffsets has a column for each version from 3.13 on.
func placesInDebugOffsets() map[string][newest - selfDescribing + 1]int {
	return map[string][newest - selfDescribing + 1]int{
		"interpreters":        {40, 40, 40},
		"interpreter_next":    {64, 64, 64},
		"interpreter_threads": {72, 72, 72},
		"thread_next":         {168, 192, 192},
		"thread_frame":        {184, 208, 208},
		"thread_id":           {192, 216, 240},
		"frame_previous":      {232, 256, 320},
		"frame_code":          {240, 264, 328},
		"frame_position":      {248, 272, 336},
		"frame_owner":         {264, 288, 352},
		"code_file":           {280, 320, 384},
		"code_name":           {296, 336, 400},
		"code_lines":          {304, 344, 408},
		"code_first_line":     {312, 352, 416},
		"code_size":           {344, 384, 448},
	}
}
