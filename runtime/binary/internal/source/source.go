// Package source has the stack frame that both DWARF and Go's tables are read into. It imports
// nothing.
package source

// A Frame is one call in progress, as the source code shows it.
type Frame struct {
	Func string
	File string // "" if it is not known
	Line int
	// Inlined is set if this call was inlined into the function of the next frame.
	Inlined bool
}

// MaxInlining bounds the number of frames at one instruction.
const MaxInlining = 128
