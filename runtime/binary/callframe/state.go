package callframe

// DWARF's numbers for registers of x86-64.
const (
	RBX = 3
	RDI = 5
	RBP = 6
	RSP = 7
	RIP = 16
)

// A State has the rules of one row of the call frame table, for the registers that gtr tracks.
// FP and BX are x86-64's rbp and rbx.
type State struct {
	CFA                   CFA
	FP, BX, ReturnAddress Saved
	// IsSignal is set for the frame that the kernel builds when it calls a signal handler.
	IsSignal bool
}

// A CFA says how to compute the canonical frame address, which is the stack pointer as it was
// before the call.
type CFA struct {
	Kind     CFAKind
	Register uint64
	Offset   int64
}

// A CFAKind is a formula for the canonical frame address.
type CFAKind uint8

// The kinds of CFA.
const (
	CFAUnknown   CFAKind = iota
	CFASum               // register + offset
	CFAThroughSP         // the word at rsp + offset, plus 8
	CFAThroughFP         // the word at rbp + offset
	CFAInPLT             // rsp + 8, or rsp + 16 from byte offset of each PLT entry on
)

// A Saved says where the caller's value of a register is.
type Saved struct {
	Kind SavedKind
	At   int64
}

// A SavedKind says what a Saved's number means.
type SavedKind uint8

// The kinds of Saved.
const (
	Unchanged SavedKind = iota
	Undefined
	AtOffset   // in memory, at that offset from the CFA
	InRegister // in the register of that number
	// given by a rule that gtr does not follow
	Elsewhere
)
