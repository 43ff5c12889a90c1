package kernel

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// topPriority is the highest of SCHED_FIFO. No ordinary or real-time task preempts a thread that has it.
const topPriority = 99

// A schedule is a thread's policy, and its priority under a real-time one.
type schedule struct{ policy, priority int32 }

// ownSchedule is the one that gtr was started with.
var ownSchedule = sync.OnceValue(func() (own schedule) {
	policy, _, _ := unix.RawSyscall(unix.SYS_SCHED_GETSCHEDULER, 0, 0, 0)
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_GETPARAM, 0, uintptr(unsafe.Pointer(&own.priority)), 0)
	own.policy = int32(policy)
	return own
})

// apply changes the calling thread's schedule, and keeps its nice value.
func (s schedule) apply() bool {
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_SETSCHEDULER, 0, uintptr(s.policy), uintptr(unsafe.Pointer(&s.priority)))
	return errno == 0
}

// atPriority calls run at a real-time priority, or as it is if that is refused. Nothing
// inherits the priority, since Go starts no thread from one that is locked.
func atPriority(priority int32, run func(raised bool)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own := ownSchedule()
	raised := schedule{unix.SCHED_FIFO, priority}.apply()
	if raised {
		defer own.apply()
	}
	run(raised)
}

// MayRunInRealTime is false without CAP_SYS_NICE, and in a cgroup that is given no real-time share.
func MayRunInRealTime() (may bool) {
	atPriority(topPriority, func(raised bool) { may = raised })
	return may
}

// Unpreempted makes a system call on a BPF map. During one, the kernel runs no program
// for a kprobe, a classic tracepoint or a perf event on that CPU, for any tracer. A
// caller that is preempted would leave the CPU in that state until it runs again.
func Unpreempted(call func()) {
	if Preempts() {
		atPriority(topPriority, func(bool) { call() })
	} else {
		call()
	}
}
