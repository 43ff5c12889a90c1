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

// The roles. The maps from Control to StateMap outlive a batch. The host creates each when an
// object first names it, and later objects reuse it. It is identified by its Role, and from
// Overflowed on also by its State. A recorder's are identified by their Event too. A "mapped value" is an array of one element that the host maps
// into its memory.
const (
	// Control is one mapped value that holds the Control... words.
	Control Role = iota
	// ScopeBits is one mapped value with a bit for each thread id in gtr's pid namespace: bit id%64
	// of word id/64. The bit is set for the threads in scope. The bit of a process, which is that
	// of its main thread, puts all its threads in scope. Writers must use atomic operations.
	ScopeBits
	// ScopeCgroup holds, at index 0, the cgroup of --cgroup.
	ScopeCgroup
	// Cgroups says which container each cgroup belongs to, and whether it is in the Selection.
	// CgroupReports is a ring buffer that tells the host of changes. cgroups.go describes both.
	Cgroups
	CgroupReports
	// Rings holds a ring buffer, made from Inner, at each index.
	Rings
	// Samples holds a BPF-output perf event for each CPU.
	Samples
	// Wakeup is a ring buffer whose records only wake the reader.
	Wakeup
	// Updating is one mapped value that counts the sleepable programs which are in the middle of
	// updating an aggregation or writing a record. The kernel does not wait for such programs when
	// a generation is replaced, so the host waits for these counts. Each CPU has two counts,
	// followed at UpdatingPhase by the index of the one that new updates use. The CPUs are
	// UpdatingStride bytes apart.
	Updating
	// Verdicts maps a thread's id to what its pending system call must return, or to 0 if the call may
	// run. Another word follows, which only programs read. The seccomp supervisor removes each entry.
	Verdicts
	// Holders and HoldBuffers serve the spans that hold; hold.go describes them.
	Holders
	HoldBuffers
	// RecorderHead and RecorderSlots make up the flight recorder of an Event; recorder.go describes them.
	RecorderHead
	RecorderSlots
	// CodeNumbers and the next three serve user stacks; frames.go describes them.
	CodeNumbers
	CodeReports
	CodeState
	UnwindTables
	// Runtimes and FunctionNumbers serve the walkers; walker.go describes the first. The second gives
	// the Code of each function that they have defined, and only programs use it.
	Runtimes
	FunctionNumbers
	// Overflowed is one mapped word. It is set, and never cleared, before the first key of a state
	// goes into one of the next four maps.
	Overflowed
	// Overflow and Reserve are the later tiers of a StateMap whose Shape is Large. They have the
	// same layout as it, but one value for all CPUs. An aggregation's result is combined from all
	// tiers. A map's value is the one in the first tier that has the key.
	Overflow
	Reserve
	// ShortOverflow and ShortReserve are the later tiers of ShortKeys.
	ShortOverflow
	ShortReserve
	// KeyCache is in front of an aggregation's StateMap, and has generations as that does. keycache.go
	// describes it.
	KeyCache
	// ShortKeys is a second StateMap for an aggregation. It has the keys that fit the smaller type
	// that ShortKey returns.
	ShortKeys
	// StateMap holds a script's state. A map() is a hash, and a shared{} is one mapped value. An
	// aggregation is an array of maps, whose index 0 holds the current generation, made from Inner.
	// When the host stores another generation there, the kernel waits for the programs that still
	// use the old one.
	StateMap
	// Status is one mapped value with a batch's switches and counters.
	Status
	// Calls holds the function calls that a probe has seen enter and not yet return. Each value
	// starts with the thread id, in 64 bits. An entry that outlives its thread is a missed return,
	// which the host adds to the counter Unpaired.
	Calls
	// CallSlots is one mapped value that holds more such calls, Stride bytes apart. Each is
	// CallKeySize bytes of key followed by a value. The key's first word is 0 if the slot is free.
	CallSlots
	// CounterEvents holds, for each CPU, a perf event that counts Counter for all tasks.
	CounterEvents
	// Costs has the Cost... words for each CPU, at each probe's index.
	Costs
	// Private is a map that only programs use. The host only creates it and fills it with Contents.
	Private
)

// LaterTiers returns the roles of the maps behind a StateMap or ShortKeys.
func (r Role) LaterTiers() (overflow, reserve Role) {
	if r == ShortKeys {
		return ShortOverflow, ShortReserve
	}
	return Overflow, Reserve
}

// MaxFullMap bounds the bytes of keys and values in one full map, not counting the copies for each
// CPU.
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

	State     *capture.State   // for the roles from Overflowed to StateMap
	Event     *capture.Event   // for RecorderHead and RecorderSlots
	Unpaired  int              // for Calls and CallSlots
	Shards    int              // for a keyed histogram's generation
	CachedKey int              // the size of the keys in a KeyCache's generation
	Stride    int              // for CallSlots
	Counter   *capture.Counter // for CounterEvents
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
	// ControlStopped is not 0 once all probes are permanently off. It is ControlExited after a
	// probe has called exit(), and ControlHalted when the host has ended tracing.
	ControlStopped = iota * types.WordSize
	// ControlStatus is 1 plus the status of the first exit(n) in a probe, or 0.
	ControlStatus
	// ControlPending is the pid of a process that enters the scope at its next exec.
	ControlPending
	// ControlTarget is the pid of a process that has user-space probes of its own, or 0.
	ControlTarget
	// ControlNewLeader counts the execs by threads of that process other than its main thread.
	ControlNewLeader
	// ControlForks counts the processes that have been started in a ProcessTree scope.
	ControlForks
	// ControlAsleep is not 0 while the reader has stopped polling for records. A program that
	// writes a record then clears it, and writes to the Wakeup ring.
	ControlAsleep
	// ControlIteration numbers the runs of iterators, from 1. An exit() in one clears it.
	ControlIteration
	// ControlNoWait is not 0 if iterators must go on although their ring is filling up.
	ControlNoWait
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

// CallKeySize is the size of the key by which a return finds its entry.
const CallKeySize = 3 * types.WordSize

// UpdatingStride keeps the CPUs' words of the Updating map in cache lines of their own.
const UpdatingStride = 128

// UpdatingPhase is the offset of the word after a CPU's two counts in the Updating map.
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
