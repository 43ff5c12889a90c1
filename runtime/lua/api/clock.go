package api

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/linux/ring"
	"gtr/runtime/lua/vm"
)

// defineClock defines the builtins that convert a time from now(). offset returns what must be added
// to such a time to give Unix nanoseconds.
func defineClock(v *vm.VM, offset func(*lua.LState) int64) {
	define(v, functions{
		"walltime": func(L *lua.LState) int { return push(L, vm.Float(float64(vm.CheckInt(L, 1)+offset(L))/1e9)) },
		"strftime": func(L *lua.LState) int {
			return push(L, lua.LString(vm.FormatTime(L, time.Unix(0, vm.CheckInt(L, 2)+offset(L)))))
		},
	})
}

// wallOffset returns the offset for defineClock on this machine. It follows a change of the system's
// time, but not the jitter between two readings, which would give one time two texts.
func wallOffset(clock ring.Clock) func(*lua.LState) int64 {
	const slack = int64(time.Microsecond)
	var offset int64
	return func(*lua.LState) int64 {
		if least, most := offsetRange(clock); offset < least-slack || offset > most+slack {
			// A wide range would be corrected by the next call, so the narrowest of several is kept.
			for range 8 {
				if low, high := offsetRange(clock); high-low < most-least {
					least, most = low, high
				}
			}
			offset = least + (most-least)/2
		}
		return offset
	}
}

// offsetRange returns the bounds of the offset. The thread may be preempted between its readings of the two clocks.
func offsetRange(clock ring.Clock) (least, most int64) {
	before, wall, after := clock.Now(), time.Now().UnixNano(), clock.Now()
	return wall - after, wall - before
}
