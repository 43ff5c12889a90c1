package vm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	lua "github.com/yuin/gopher-lua"
)

// files is the state of the io library.
type files struct {
	vm            *VM
	meta          *lua.LTable
	input, output lua.LValue // the default files of io.read and io.write
	// open has the files that must be flushed, or whose command must be waited for, by id. The
	// garbage collector closes the others.
	open     map[int]*file
	count    int      // the last id that was given out
	dropped  *idQueue // the ids of files that the garbage collector has found unreachable
	closeErr error    // the first error from closing a file that the script left open
}

func (v *VM) openIO() {
	s := &v.files
	s.vm, s.open, s.dropped = v, map[int]*file{}, &idQueue{}
	s.meta = v.fileMetatable()
	table := v.module("io", library{
		"open": s.openFile, "popen": v.popen, "tmpfile": s.tmpfile, "lines": s.lines,
		"input":  func(L *lua.LState) int { return s.setDefault(L, &s.input, "r") },
		"output": func(L *lua.LState) int { return s.setDefault(L, &s.output, "w") },
		"read":   func(L *lua.LState) int { return read(L, defaultFile(L, s.input, "input"), 1) },
		"write":  func(L *lua.LState) int { return write(L, defaultFile(L, s.output, "output"), 1, s.output) },
		"flush": func(L *lua.LState) int {
			return pushFileResult(L, defaultFile(L, s.output, "output").flush(), "", lua.LTrue)
		},
		"close": func(L *lua.LState) int {
			if L.GetTop() == 0 {
				L.Push(s.output)
			}
			return closeFile(L)
		},
		"type": func(L *lua.LState) int {
			switch f := toFile(checkAny(L, 1)); {
			case f == nil:
				return push(L, lua.LNil)
			case f.closed:
				return pushString(L, "closed file")
			}
			return pushString(L, "file")
		},
	})
	// The standard streams are unbuffered, to keep their output in order with that of print and
	// the probes.
	seeker, _ := v.options.Stdin.(io.Seeker)
	s.input, s.output = s.wrap(&file{source: v.stdin, seeker: seeker}), s.wrap(&file{sink: v.options.Stdout, buffering: "no"})
	table.RawSetString("stdin", s.input)
	table.RawSetString("stdout", s.output)
	table.RawSetString("stderr", s.wrap(&file{sink: v.options.Stderr, buffering: "no"}))
}

func (s *files) wrap(f *file) lua.LValue {
	value := &lua.LUserData{Value: f, Metatable: s.meta}
	if f.handle != nil && (f.sink != nil || f.command != nil) {
		s.closeDropped()
		s.count++
		s.open[s.count] = f
		runtime.AddCleanup(value, s.dropped.add, s.count)
	}
	return value
}

func (s *files) closeDropped() {
	for _, id := range s.dropped.take() {
		s.release(id)
	}
}

func (s *files) release(id int) {
	f := s.open[id]
	delete(s.open, id)
	if f == nil || f.closed {
		return
	}
	if f.command != nil && f.sink == nil {
		// Nobody will read the command's output, and it may never end by itself.
		_ = f.command.Process.Kill()
	}
	if err := f.close(); err != nil && s.closeErr == nil {
		s.closeErr = fmt.Errorf("cannot write %s: %s", f.name, systemMessage(err))
	}
}

func (s *files) closeAll() error {
	for id := range s.open {
		s.release(id)
	}
	closeErr := s.closeErr
	s.closeErr = nil
	return closeErr
}

// openPath opens a file. If the process is out of descriptors, it runs the garbage collector to
// close the files that the script has dropped, and tries again.
func (s *files) openPath(path string, flags int) (lua.LValue, error) {
	const attempts = 20
	handle, err := s.vm.open(path, flags)
	for i := 0; i < attempts && errors.Is(err, syscall.EMFILE); i++ {
		runtime.GC()
		s.closeDropped()
		handle, err = s.vm.open(path, flags)
	}
	if err != nil {
		return nil, err
	}
	return s.wrap(s.vm.newFile(handle, flags)), nil
}

func (s *files) openFile(L *lua.LState) int {
	path := CheckString(L, 1)
	flags, ok := openFlags(optString(L, 2, "r"))
	checkArg(L, ok, 2, "invalid mode")
	value, err := s.openPath(path, flags)
	return pushFileResult(L, err, path, value)
}

func (s *files) mustOpen(L *lua.LState, path, mode string) lua.LValue {
	flags, _ := openFlags(mode)
	value, err := s.openPath(path, flags)
	if err != nil {
		Errorf(L, "cannot open file '%s' (%s)", path, systemMessage(err))
	}
	return value
}

func (s *files) tmpfile(L *lua.LState) int {
	handle, err := os.CreateTemp("", "lua_")
	if err != nil {
		return pushFileResult(L, err, "", nil)
	}
	return pushFileResult(L, os.Remove(handle.Name()), "", s.wrap(s.vm.newFile(handle, os.O_RDWR)))
}

func (s *files) setDefault(L *lua.LState, current *lua.LValue, mode string) int {
	if path, ok := toText(L.Get(1)); ok {
		*current = s.mustOpen(L, path, mode)
	} else if L.Get(1) != lua.LNil {
		checkFile(L)
		*current = L.Get(1)
	}
	return push(L, *current)
}

func defaultFile(L *lua.LState, value lua.LValue, which string) *file {
	f := toFile(value)
	if f.closed {
		Errorf(L, "default %s file is closed", which)
	}
	return f
}

func (s *files) lines(L *lua.LState) int {
	if L.Get(1) == lua.LNil {
		defaultFile(L, s.input, "input")
		return push(L, lineReader(L, s.input, false))
	}
	value := s.mustOpen(L, CheckString(L, 1), "r")
	return push(L, lineReader(L, value, true), lua.LNil, lua.LNil, value)
}
