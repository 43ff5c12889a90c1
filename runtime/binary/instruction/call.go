package instruction

// A Callsite is an instruction by which a function calls another, after any stubs in between have
// been followed. One of Target, Import and Through says where it leads.
type Callsite struct {
	Address uint64
	// Tail is set if it is a jump, so that the callee returns to the function's own caller.
	Tail bool
	// Target is the address at which the callee starts.
	Target uint64
	// Import is the symbol of a callee that the dynamic linker finds.
	Import string
	// Through holds the callee's address at a call by a pointer. It is a word in memory with neither
	// base nor index if that word is a global variable, which is then at Slot.
	Through Operand
	Slot    uint64
}
