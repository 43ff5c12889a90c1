package vm

import (
	"errors"
	"os"
	"syscall"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"
)

func (v *VM) openOS() {
	v.module("os", library{
		"time": osTime, "date": osDate, "exit": osExit, "execute": v.execute,
		"difftime": func(L *lua.LState) int { return push(L, Float(float64(CheckInt(L, 1))-float64(CheckInt(L, 2)))) },
		"clock": func(L *lua.LState) int {
			var used unix.Timespec
			if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
				Raise(L, err)
			}
			return push(L, Float(float64(used.Nano()/1e3)/1e6))
		},
		"getenv": func(L *lua.LState) int {
			if value, ok := os.LookupEnv(CheckString(L, 1)); ok {
				return pushString(L, value)
			}
			return push(L, lua.LNil)
		},
		"remove": func(L *lua.LState) int {
			path := CheckString(L, 1)
			return pushFileResult(L, os.Remove(path), path, lua.LTrue)
		},
		"rename": func(L *lua.LState) int {
			return pushFileResult(L, syscall.Rename(CheckString(L, 1), CheckString(L, 2)), "", lua.LTrue)
		},
		"tmpname": func(L *lua.LState) int {
			file, err := os.CreateTemp("", "lua_")
			if err != nil || file.Close() != nil {
				Errorf(L, "unable to generate a unique filename")
			}
			return pushString(L, file.Name())
		},
		"setlocale": func(L *lua.LState) int {
			if locale := optString(L, 1, "C"); locale == "C" || locale == "POSIX" || locale == "" {
				return pushString(L, "C")
			}
			return push(L, lua.LNil)
		},
	})
}

// pushFileResult pushes success if err is nil. Otherwise it pushes nil, a message and the errno,
// as Lua's file functions do.
func pushFileResult(L *lua.LState, err error, path string, success lua.LValue) int {
	if err == nil {
		return push(L, success)
	}
	if path != "" {
		path += ": "
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return push(L, lua.LNil, lua.LString(path+systemMessage(err)), Int(int64(errno)))
}

func osExit(L *lua.LState) int {
	switch L.Get(1) {
	case lua.LTrue:
		Exit(L, 0)
	case lua.LFalse:
		Exit(L, 1)
	}
	Exit(L, int(OptInt(L, 1, 0)&0xff))
	return 0
}
