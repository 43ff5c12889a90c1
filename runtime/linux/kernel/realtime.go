package kernel

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// topPriority is the highest SCHED_FIFO priority. No ordinary or real-time task preempts a
// thread that has it.
const topPriority = 99

// A schedule is a thread's scheduling policy, and its priority if the policy is a real-time
// one.
type schedule struct{ policy, priority int32 }

// ownSchedule returns the schedule that gtr was started with.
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

// atPriority calls run at a real-time priority or, if that is refused, at the normal one. No
// other thread inherits the priority, because Go never creates a thread from one that is
// locked to a goroutine.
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

// MayRunInRealTime reports whether gtr can take a real-time priority. It cannot without
// CAP_SYS_NICE, or in a cgroup that has no real-time budget.
func MayRunInRealTime() (may bool) {
	atPriority(topPriority, func(raised bool) { may = raised })
	return may
}

// WithoutPreemption runs call, which should make one system call on a BPF map, at real-time priority
// if the kernel preempts.
//
// During such a system call the kernel raises bpf_prog_active on its CPU, and skips every
// tracer's programs for kprobes, classic tracepoints and perf events there. If the caller were
// preempted, the CPU would keep skipping them until the caller ran again.
func WithoutPreemption(call func()) {
	if Preempts() {
		atPriority(topPriority, func(bool) { call() })
	} else {
		call()
	}
}
