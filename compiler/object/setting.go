package object

import "gtr/compiler/target"

// A Setting is what all the batches of one run are compiled for.
type Setting struct {
	Kernel *target.Kernel
	Scope  Scope
	// CgroupID is that of the scope's cgroup, if it has one.
	CgroupID uint64
	// Selection takes the place of that cgroup if the scope is chosen by name.
	Selection *Selection
	// ByContainer adds a container to the key of each aggregation, as KeyByContainer says.
	ByContainer bool
	// Self is gtr's own pid, which the whole system's scope leaves out.
	Self int
	// Salt is a random number, from which programs derive attach cookies that no other tracer has.
	Salt uint64
	// There are Rings ring buffers of RingSize bytes each, which is a power of two. A record goes
	// to ring number cpu % Rings. Programs wake the reader only when a ring passes a quarter full,
	// so the reader must also poll, or else set ControlAsleep.
	Rings, RingSize int
	// Comms puts the task's command name, in CommSize bytes, after the body of each
	// EventRecord and SpanRecord.
	Comms bool
	// Holding is what earlier batches need. The compiler adds what this one does.
	Holding Holding
	// Costs makes each probe keep its hits and time in the Costs map.
	Costs bool
	// Walkers become a part of each walk of a user stack. Compile takes them from its batch.
	Walkers []Walker
	// KeepStages makes the compiler fill in Program.Stages.
	KeepStages bool
}

// A Scope says in which tasks probes fire.
type Scope uint8

// The scopes.
const (
	WholeSystem Scope = iota
	ProcessTree       // the ScopeBits, which new threads and processes inherit
	OneProcess        // the ScopeBits, which only new threads inherit
	Cgroup            // the ScopeCgroup or the Selection; the ScopeBits mirror it for traced()
)
