package trace

// KernelPath is the Path of the kernel's own mapping. A module's Path is its name in brackets.
const KernelPath = "[kernel.kallsyms]"

// A Mapping is a file that is mapped at the addresses from Start up to Limit. Mappings are
// compared by pointer.
type Mapping struct {
	Path         string
	BuildID      []byte
	Start, Limit uint64
	Offset       uint64 // of Start in the file
	Kernel       bool
}

// A Location is a code address in a stack. Locations are compared by pointer.
type Location struct {
	ID      int // unique in the run, and at least 1
	Address uint64
	Mapping *Mapping // may be nil
	// Lines has the functions that are inlined at the address, innermost first, and then the
	// function that contains them. It is never empty.
	Lines []Line
}

// InKernel reports whether the location is in the kernel's half of the addresses.
func (l *Location) InKernel() bool { return l.Address>>63 != 0 }

// A Line is a place in the source. For code that has no name, Function is its address.
type Line struct {
	Function string
	File     string // may be ""
	Number   int
}
