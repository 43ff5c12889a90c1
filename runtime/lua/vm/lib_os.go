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
		"difftime": func(L *lua.LState) int { return give(L, Float(float64(CheckInt(L, 1))-float64(CheckInt(L, 2)))) },
		"clock": func(L *lua.LState) int {
			var used unix.Timespec
			if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
				Raise(L, err)
			}
			return give(L, Float(float64(used.Nano()/1e3)/1e6))
		},
		"getenv": func(L *lua.LState) int {
			if value, ok := os.LookupEnv(CheckString(L, 1)); ok {
				return giveString(L, value)
			}
			return give(L, lua.LNil)
		},
		"remove": func(L *lua.LState) int {
			path := CheckString(L, 1)
			return giveOutcome(L, os.Remove(path), path, lua.LTrue)
		},
		"rename": func(L *lua.LState) int {
			return giveOutcome(L, syscall.Rename(CheckString(L, 1), CheckString(L, 2)), "", lua.LTrue)
		},
		"tmpname": func(L *lua.LState) int {
			file, err := os.CreateTemp("", "lua_")
			if err != nil || file.Close() != nil {
				Errorf(L, "unable to generate a unique filename")
			}
			return giveString(L, file.Name())
		},
		"setlocale": func(L *lua.LState) int {
			if locale := optString(L, 1, "C"); locale == "C" || locale == "POSIX" || locale == "" {
				return giveString(L, "C")
			}
			return give(L, lua.LNil)
		},
	})
}

// giveOutcome gives success, or else nil, a message and the error's number.
func giveOutcome(L *lua.LState, err error, path string, success lua.LValue) int {
	if err == nil {
		return give(L, success)
	}
	if path != "" {
		path += ": "
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return give(L, lua.LNil, lua.LString(path+systemMessage(err)), Int(int64(errno)))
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
