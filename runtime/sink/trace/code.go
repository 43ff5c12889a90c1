package trace

// KernelPath is the Path of the kernel proper. A module's is its name in brackets.
const KernelPath = "[kernel.kallsyms]"

// A Mapping is a file at the addresses from Start up to Limit. Mappings compare by pointer.
type Mapping struct {
	Path         string
	BuildID      []byte
	Start, Limit uint64
	Offset       uint64 // of Start in the file
	Kernel       bool
}

// A Location is one frame of a machine's stack. Locations compare by pointer.
type Location struct {
	ID      int // from 1; no other location of the run has it
	Address uint64
	Mapping *Mapping // may be nil
	// Lines has the inlined functions, innermost first, and then the one that
	// holds them. There is at least one.
	Lines []Line
}

// InKernel reports whether the location is in the kernel's half of the addresses.
func (l *Location) InKernel() bool { return l.Address>>63 != 0 }

// A Line is a place in the source. Code with no name has its address as Function.
type Line struct {
	Function string
	File     string // may be ""
	Number   int
}
