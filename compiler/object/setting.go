package object

import "gtr/compiler/target"

// A Setting is what all the batches of one run are compiled for.
type Setting struct {
	Kernel *target.Kernel
	Scope  Scope
	// CgroupID is that of the scope's cgroup, if it has one.
	CgroupID uint64
	// Self is gtr's own pid, which the whole system's scope leaves out.
	Self int
	// Salt is a random number.
	Salt uint64
	// A record goes to ring number cpu % Rings, each of RingSize bytes, a power of
	// two. Programs wake the reader only as a ring passes a quarter full, so it
	// must look at intervals too, or set ControlAsleep.
	Rings, RingSize int
	// Comms puts the task's command name, in CommSize bytes, after the body of each
	// EventRecord and SpanRecord.
	Comms bool
	// Costs makes each probe keep its hits and time in the Costs map.
	Costs bool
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
	Cgroup            // the ScopeCgroup; the ScopeBits follow it for traced()
)
