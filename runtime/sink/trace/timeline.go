package trace

// A Thread identifies a thread on a timeline. The idle task has TID 0.
type Thread struct {
	PID, TID int
	// Comm is "" if the name is not known.
	Comm string
	// Priority is the kernel's, in which 120 is normal. Only the scheduler's events have it.
	Priority int
}

// A Track is a row of a timeline. With no Name it is the thread's own row. With no Thread it
// stands apart from all processes.
type Track struct {
	Thread *Thread
	Name   string
}

// A Slice is a stretch of time that has a name, such as a call.
type Slice struct {
	Name       string
	Start, End int64
	// Instant says that it is a moment, and has no length.
	Instant bool
	// Kernel says that it is a call of kernel code.
	Kernel bool
	// Args has one of the Values for each of its fields.
	Args   []Field
	Values []Value
	// Flows are the chains of arrows that pass through it, by the numbers that their slices share.
	Flows []int64
	// Children lie within the slice, in order, and do not overlap.
	Children []Slice
}

// A ThreadState is the state in which a thread leaves a CPU. It has the kernel's values, in
// which 0 is runnable, 1 sleeping and 2 uninterruptible.
type ThreadState int64

// A Switch is a context switch.
type Switch struct {
	Time       int64
	CPU        int
	Prev, Next Thread
	State      ThreadState // of Prev
}

// A Wakeup makes a thread runnable.
type Wakeup struct {
	Time int64
	// CPU is where the Waker runs, and WokenCPU where the Woken thread last ran.
	CPU, WokenCPU int
	Waker, Woken  Thread
	// Interrupt says that an interrupt did it, and that the Waker only happened to be running.
	Interrupt bool
}
