package object

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// A MapType is one of the kernel's types of map.
type MapType uint8

// The map types.
const (
	Array MapType = iota
	PerCPUArray
	Hash
	PerCPUHash
	LRUHash
	RingBuffer // MaxEntries is its size in bytes
	ArrayOfMaps
	CgroupArray
	PerfEventArray // MaxEntries is the number of possible CPUs
)

// A Role says what the host does with a map.
type Role uint8

// The roles. The maps up to StateMap outlive a batch: the host makes each
// when an object first names it, and finds it again by its Role, and for
// those from Overflowed on by its State.
const (
	// Control is one mapped value that holds the Control... words.
	Control Role = iota
	// ScopeBits is one mapped value with a bit for each thread id of gtr's pid
	// namespace, set for the threads in scope: bit id%64 of word id/64. A
	// process's bit, which is its first thread's, lets in all of its threads.
	// Writers use atomic operations.
	ScopeBits
	// ScopeCgroup holds, at index 0, the cgroup of --cgroup.
	ScopeCgroup
	// Rings holds a ring buffer, made from Inner, at each index.
	Rings
	// Samples holds a BPF-output perf event for each CPU.
	Samples
	// Bell is a ring buffer whose records only wake the reader.
	Bell
	// Updating is one mapped value that counts for each CPU, UpdatingStride bytes
	// apart, the programs that may sleep and are amid an aggregation's update or a record. The
	// kernel does not wait for those when a generation is replaced. Each CPU has two
	// counts, and at UpdatingPhase the index of the one that new updates take.
	Updating
	// CodeNumbers and the next three serve user stacks; frames.go describes them.
	CodeNumbers
	CodeSightings
	CodeState
	UnwindTables
	// Overflowed is one mapped word, which is set for good before a state's first key
	// goes into one of the next four.
	Overflowed
	// Overflow and Reserve are the later tiers of a StateMap whose Shape is Large, and are
	// laid out as it is, but with one value for all CPUs. An aggregation's tally is the
	// sum over the tiers. A map's value is the one in the first tier that has the key.
	Overflow
	Reserve
	// ShortOverflow and ShortReserve are those of ShortKeys.
	ShortOverflow
	ShortReserve
	// ShortKeys is like an aggregation's StateMap, and has those of its keys that fit ShortKey's type.
	ShortKeys
	// StateMap is a script's state. A map() is a hash, and a shared{} one mapped
	// value. An aggregation is an array of maps whose index 0 holds the current
	// generation, made from Inner. Storing another generation there also waits
	// out the programs that still use the old one.
	StateMap
	// Status is one mapped value with a batch's switches and counters.
	Status
	// Calls holds the function calls that a probe has seen enter and not yet
	// return. Its values start with the thread id, in 64 bits. An entry that
	// outlives its thread is a missed return, to add to the counter Unpaired.
	Calls
	// CallSlots is one mapped value with more such calls, Stride bytes apart. Each is
	// CallKeySize bytes of key, whose first word is 0 if it is free, and then a value.
	CallSlots
	// CounterEvents holds, for each CPU, a perf event that counts Counter for all tasks.
	CounterEvents
	// Costs has the Cost... words for each CPU, at each probe's index.
	Costs
	// Private is no concern of the host's, beyond filling it with Contents.
	Private
)

// LaterTiers returns the roles of the maps behind a StateMap or ShortKeys.
func (r Role) LaterTiers() (overflow, reserve Role) {
	if r == ShortKeys {
		return ShortOverflow, ShortReserve
	}
	return Overflow, Reserve
}

// MaxFullMap bounds the keys and values of one map, with no regard to copies for each CPU.
const MaxFullMap = 4 << 30

// A Map is a BPF map to make.
type Map struct {
	Name                           string // unique in its Object, and a valid name for the kernel
	Role                           Role
	Type                           MapType
	KeySize, ValueSize, MaxEntries int
	Mapped                         bool // BPF_F_MMAPABLE
	OnDemand                       bool // BPF_F_NO_PREALLOC
	Inner                          *Map
	Contents                       []MapEntry

	State    *capture.State   // for the roles from Overflowed to StateMap
	Unpaired int              // for Calls and CallSlots
	Shards   int              // for a keyed histogram's generation
	Stride   int              // for CallSlots
	Counter  *capture.Counter // for CounterEvents
}

// EntrySize returns the kernel's memory for one entry of a hash.
func (m *Map) EntrySize(cpus int) int {
	const header = 48 // struct htab_elem
	if m.Type == PerCPUHash {
		return header + m.KeySize + cpus*m.ValueSize
	}
	return header + m.KeySize + m.ValueSize
}

// A MapEntry is a key and a value in the kernel's form.
type MapEntry struct{ Key, Value []byte }

// The offsets of the 64-bit words in the Control map.
const (
	// ControlStopped is not 0 once all probes are off for good: ControlExited
	// after a probe's exit(), ControlHalted when the host ends tracing.
	ControlStopped = iota * types.WordSize
	// ControlStatus is 1 plus the status of the first exit(n) in a probe, or 0.
	ControlStatus
	// ControlPending is the pid of a process that enters the scope at its next exec.
	ControlPending
	// ControlTarget is the pid of a process that has user-space probes of its own, or 0.
	ControlTarget
	// ControlNewLeader counts the times that a thread of that process, other than the
	// first, has run exec.
	ControlNewLeader
	// ControlForks counts the processes that have been started in a ProcessTree scope.
	ControlForks
	// ControlAsleep is not 0 while the reader does not look for records. A program that
	// writes one then clears it, and rings the Bell.
	ControlAsleep
	ControlSize
)

// The values of the word at ControlStopped.
const (
	ControlExited = 1
	ControlHalted = 2
)

// The offsets of the 64-bit words in a value of the Costs map.
const (
	// CostHits counts a probe's firings; for a span, its returns.
	CostHits = iota * types.WordSize
	// CostTime is the nanoseconds that they took, entries included. It leaves out
	// what the kernel spends to get to the program.
	CostTime
	CostSize
)

// CallKeySize is that of the key by which a return finds its entry.
const CallKeySize = 3 * types.WordSize

// UpdatingStride keeps the CPUs' words of the Updating map in cache lines of their own.
const UpdatingStride = 128

// UpdatingPhase follows a CPU's two counts.
const UpdatingPhase = 2 * types.WordSize

// MaxThreadID is the kernel's PID_MAX_LIMIT, and the number of ScopeBits.
const MaxThreadID = 1 << 22

// SwitchOffset returns where probe i's 64-bit on-switch is in the Status map.
func SwitchOffset(i int) int { return i * types.WordSize }

// CounterOffset returns where the 64 bits of Counters[i] are in the Status map.
// They share no cache line with the switches, which every firing reads.
func (o *Object) CounterOffset(i int) int {
	const cacheLine = 128
	return (SwitchOffset(o.Switches)+cacheLine-1)/cacheLine*cacheLine + i*types.WordSize
}
