package ring

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A Clock is CLOCK_MONOTONIC as probes read it, which no time namespace shifts.
type Clock struct{ shift int64 }

// NewClock allows for the time namespace that gtr runs in.
func NewClock() Clock {
	text, _ := os.ReadFile("/proc/self/timens_offsets") // without the file there is no shift
	var seconds, nanoseconds int64
	_, _ = fmt.Sscanf(string(text), "monotonic %d %d", &seconds, &nanoseconds)
	return Clock{seconds*1e9 + nanoseconds}
}

// Now returns the time in nanoseconds.
func (c Clock) Now() int64 { return readClock(unix.CLOCK_MONOTONIC) - c.shift }

// Wall turns a time of the clock into Unix seconds.
func (c Clock) Wall(ns int64) float64 {
	return float64(readClock(unix.CLOCK_REALTIME)-c.Now()+ns) / 1e9
}

func readClock(id int32) int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // fails only on an unknown clock
	return now.Nano()
}
