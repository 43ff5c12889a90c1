package callframe

// DWARF's numbers for registers of x86-64.
const (
	RBX = 3
	RDI = 5
	RBP = 6
	RSP = 7
	RIP = 16
)

// A State is what matters to gtr of one row. FP and BX are those of x86-64.
type State struct {
	Base                  Base
	FP, BX, ReturnAddress Saved
	// IsSignal says that the frame is the kernel's, below a signal handler.
	IsSignal bool
}

// A Base says how to find the canonical frame address: the stack pointer before the call.
type Base struct {
	Kind     BaseKind
	Register uint64
	Offset   int64
}

// A BaseKind is a formula for a Base.
type BaseKind uint8

// The kinds of Base.
const (
	BaseUnknown   BaseKind = iota
	BaseSum                // of the register and the offset
	BaseThroughSP          // a word more than what is stored at the offset from rsp
	BaseThroughFP          // stored at the offset from rbp
	BaseInPLT              // rsp plus one word, or two from the offset in each entry on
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
	AtOffset   // from the base
	InRegister // of that number
	Elsewhere
)
