package vm

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) fileMetatable() *lua.LTable {
	release := func(L *lua.LState) int {
		if f := toFile(L.Get(1)); f == nil || !f.closed {
			closeFile(L)
		}
		return 0
	}
	meta := v.install(NewTable(0, 5), library{
		"__close": release, "__gc": release,
		"__tostring": func(L *lua.LState) int {
			if f := toFile(L.Get(1)); f != nil && f.closed {
				return pushString(L, "file (closed)")
			}
			return pushString(L, "file ("+address(L.Get(1))+")")
		},
	})
	meta.RawSetString("__name", lua.LString("FILE*"))
	meta.RawSetString("__index", v.install(NewTable(0, 7), library{
		"close": closeFile,
		"read":  func(L *lua.LState) int { return read(L, checkFile(L), 2) },
		"write": func(L *lua.LState) int { return write(L, checkFile(L), 2, L.Get(1)) },
		"flush": func(L *lua.LState) int { return pushFileResult(L, checkFile(L).flush(), "", lua.LTrue) },
		"lines": func(L *lua.LState) int {
			checkFile(L)
			return push(L, lineReader(L, L.Get(1), false))
		},
		"seek": func(L *lua.LState) int {
			f, origins := checkFile(L), []string{io.SeekStart: "set", io.SeekCurrent: "cur", io.SeekEnd: "end"}
			whence := slices.Index(origins, checkOption(L, 2, "cur", origins...))
			offset, err := f.seek(OptInt(L, 3, 0), whence)
			return pushFileResult(L, err, "", Int(offset))
		},
		"setvbuf": func(L *lua.LState) int {
			f, buffering := checkFile(L), checkOption(L, 2, "", "no", "full", "line")
			if f.handle != nil {
				f.buffering = buffering
			}
			return pushFileResult(L, f.flush(), "", lua.LTrue)
		},
	}))
	return meta
}

// toFile returns the file in a Lua value, or nil if it is not a file.
func toFile(value lua.LValue) *file {
	var f *file
	if object, ok := value.(*lua.LUserData); ok {
		f, _ = object.Value.(*file)
	}
	return f
}

func checkFile(L *lua.LState) *file {
	f := toFile(L.Get(1))
	if f == nil {
		typeError(L, 1, "FILE*")
	}
	if f.closed {
		Errorf(L, "attempt to use a closed file")
	}
	return f
}

func closeFile(L *lua.LState) int {
	f := checkFile(L)
	if f.handle == nil {
		return push(L, lua.LNil, lua.LString("cannot close standard file"))
	}
	err := f.close()
	if f.command != nil {
		return f.command.pushExitStatus(L, err)
	}
	return pushFileResult(L, err, "", lua.LTrue)
}

// write writes the arguments from index first on. Its result on success is self.
func write(L *lua.LState, f *file, first int, self lua.LValue) int {
	var text []byte
	for n := first; n <= L.GetTop(); n++ {
		if !joinable(L.Get(n)) {
			typeError(L, n, "string")
		}
		text = appendWritten(text, unbox(L.Get(n)))
	}
	return pushFileResult(L, f.write(string(text)), "", self)
}

// appendWritten differs from concatenation in a whole float, to which Lua 5.4's io.write adds no ".0".
func appendWritten(text []byte, value register) []byte {
	if text = appendJoinable(text, value); value.isFloat() {
		return bytes.TrimSuffix(text, []byte(".0"))
	}
	return text
}

// read pushes a value for each format from index first on, and stops after the first that fails.
func read(L *lua.LState, f *file, first int) int {
	if L.GetTop() < first {
		L.Push(lua.LString("l"))
	}
	last := L.GetTop()
	reader, err := f.input()
	for n := first; n <= last && err == nil; n++ {
		var value lua.LValue
		value, err = readOne(L, reader, n)
		if L.Push(value); value == lua.LNil {
			break
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return pushFileResult(L, err, "", nil)
	}
	return L.GetTop() - last
}

// readOne reads one value in the format that argument n gives.
func readOne(L *lua.LState, reader *bufio.Reader, n int) (lua.LValue, error) {
	upTo := func(size int64) (lua.LValue, error) {
		var text strings.Builder
		_, err := io.Copy(&text, io.LimitReader(reader, min(size, maxString)))
		if text.Len() == maxString {
			Errorf(L, "resulting string too large")
		}
		return lua.LString(text.String()), err
	}
	if isNumber(L.Get(n)) {
		size := CheckInt(L, n)
		checkArg(L, size >= 0, n, "invalid format")
		if _, err := reader.Peek(1); err != nil {
			return lua.LNil, err
		}
		return upTo(size)
	}
	format := strings.TrimPrefix(CheckString(L, n), "*")
	switch format = format[:min(len(format), 1)]; format {
	case "n":
		return toNumber(lua.LString(readNumeral(reader))), nil
	case "a":
		return upTo(maxString)
	}
	checkArg(L, format == "l" || format == "L", n, "invalid format")
	line, err := reader.ReadString('\n')
	if line == "" {
		return lua.LNil, err
	} else if format == "l" {
		line = strings.TrimSuffix(line, "\n")
	}
	return lua.LString(line), err
}

// lineReader returns the iterator of io.lines and file:lines, for the formats from argument 2 on.
// If closes is set, the iterator closes the file at its end.
func lineReader(L *lua.LState, value lua.LValue, closes bool) lua.LValue {
	const maxFormats = 250
	checkArg(L, L.GetTop()-1 <= maxFormats, maxFormats+2, "too many arguments")
	formats := popFrom(L, 2)
	return L.NewFunction(func(L *lua.LState) int {
		f := toFile(value)
		if f.closed {
			Errorf(L, "file is already closed")
		}
		L.SetTop(1)
		push(L, formats...)
		count := read(L, f, 2)
		switch {
		case L.Get(-count) != lua.LNil:
			return count
		case count > 1:
			Errorf(L, "%s", L.Get(-2))
		case closes:
			_ = f.close() // nothing was written
		}
		return 0
	})
}
