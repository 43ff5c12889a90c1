package vm

import (
	"errors"
	"os"
	"os/exec"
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

// shell returns a command that shares the script's standard streams.
func (v *VM) shell(line string) *exec.Cmd {
	command := exec.Command("/bin/sh", "-c", line)
	command.Stdout, command.Stderr = v.options.Stdout, v.options.Stderr
	// Any other reader would be drained, whether or not the command reads.
	if file, ok := v.options.Stdin.(*os.File); ok {
		command.Stdin = file
	}
	return command
}

func (v *VM) execute(L *lua.LState) int {
	if L.Get(1) == lua.LNil {
		_, err := exec.LookPath("/bin/sh")
		return giveBool(L, err == nil)
	}
	command := v.shell(CheckString(L, 1))
	err := command.Run()
	return giveEnding(L, command, err)
}

// giveEnding tells how a command ended.
func giveEnding(L *lua.LState, command *exec.Cmd, err error) int {
	if command.ProcessState == nil {
		return giveOutcome(L, err, "", lua.LTrue)
	}
	status := command.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled():
		return give(L, lua.LNil, lua.LString("signal"), Int(int64(status.Signal())))
	case status.ExitStatus() != 0:
		return give(L, lua.LNil, lua.LString("exit"), Int(int64(status.ExitStatus())))
	}
	return give(L, lua.LTrue, lua.LString("exit"), Int(0))
}
