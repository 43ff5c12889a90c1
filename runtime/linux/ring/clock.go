package ring

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A Clock reads CLOCK_MONOTONIC as BPF programs see it, without the offset of any time
// namespace.
type Clock struct{ shift int64 }

// NewClock returns a Clock that corrects for the time namespace that gtr runs in.
func NewClock() Clock {
	text, _ := os.ReadFile("/proc/self/timens_offsets") // without the file there is no shift
	var seconds, nanoseconds int64
	_, _ = fmt.Sscanf(string(text), "monotonic %d %d", &seconds, &nanoseconds)
	return Clock{seconds*1e9 + nanoseconds}
}

// Now returns the time in nanoseconds.
func (c Clock) Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only on an unknown clock
	return now.Nano() - c.shift
}
