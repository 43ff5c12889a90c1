// Package target describes a kernel and its sites as plain data, so that the
// compiler needs no access to either.
package target

import (
	"github.com/cilium/ebpf/btf"
)

// A Hook is the means by which the kernel runs a site's program.
type Hook uint8

// The hooks.
const (
	Syscall       Hook = iota // the raw sys_enter or sys_exit tracepoint
	Tracepoint                // a classic tracepoint; the context is its record
	RawTracepoint             // the context is an array of 64-bit arguments
	Interval                  // a perf timer on one CPU
	Kprobe                    // one perf kprobe or kretprobe; the context is pt_regs
	MultiKprobe               // a multi-kprobe link; the context is pt_regs
	Trampoline                // fentry or fexit; the context is an array of 64-bit words
)

// A Site is one place where probes fire. A provider returns the same *Site for
// the same place every time, so that sites compare by pointer.
type Site struct {
	Name string // with no wildcard, such as "syscall:openat"
	Func string // its function, system call or event name alone
	Hook Hook

	// Entry is set on a return site: the site at the same call's entry.
	Entry *Site
	// Return is set on an entry site whose return can be probed too.
	Return *Site

	// Args returns the arguments, in order. It is a function because a wildcard
	// may match thousands of sites whose types no probe asks for. A return site
	// has none of its own: they are its Entry's.
	Args func() []Arg
	// Result returns a return site's value; its Type is *btf.Void if it has none.
	Result func() Arg

	// Foreign says that the site commonly fires in the context of a task other
	// than the one that it is about: wake-ups, I/O completion.
	Foreign bool

	Call   SyscallInfo // for Syscall
	Attach Attachment
}

// SyscallInfo is what the dispatch needs to know of a system call.
type SyscallInfo struct {
	Number int
	Kind   SyscallKind
}

// A SyscallKind says how a call's return differs from the usual.
type SyscallKind uint8

// The kinds of system call.
const (
	Ordinary  SyscallKind = iota
	Forks                 // returns a second time, with 0, in the child
	Execs                 // replaces the registers, the call's number and all user memory
	Sigreturn             // replaces the registers, and returns under the number -1
	NoReturn              // exit and exit_group
)

// An Attachment names a site to the kernel. The compiler only passes it on.
type Attachment struct {
	Group   string // a tracepoint's group
	Symbol  string // a tracepoint's or function's name
	Module  string // "" for the kernel proper
	Address uint64 // a function's address; 0 if the kernel hides it
	Offset  uint64 // from the function's start
	ID      uint64 // a classic tracepoint's number
	Period  uint64 // an Interval's, in nanoseconds
}

// An Arg is an argument, a tracepoint's field, a variable in scope or a result.
type Arg struct {
	Name string // "" if only its position is known
	// Type is nil for a register whose type is not known.
	Type btf.Type
	// User says that the pointers in it are known to be user addresses.
	User bool
	// Unnumbered keeps it out of args[N]: a tracepoint's common fields.
	Unnumbered bool
	Loc        Location
}

// A Location says where an Arg is when its site fires.
type Location struct {
	Kind LocationKind
	// Offset is in bytes, from the place that Kind names.
	Offset int64
	// Register is the offset in pt_regs of the register that Indirect and Sum start
	// from, or of a RegisterPair's second.
	Register int64
	// Reason completes "cannot be read here: " for Unavailable.
	Reason string
}

// Context returns the location at an offset in the program's context.
func Context(offset int64) Location {
	return Location{Kind: InContext, Offset: offset}
}

// Nowhere returns the location of a value that cannot be read.
func Nowhere(reason string) Location {
	return Location{Kind: Unavailable, Reason: reason}
}

// A LocationKind is one way to find a value.
type LocationKind uint8

// The kinds of location.
const (
	// InContext is at Offset in the program's context: a register in pt_regs, a
	// word of a raw tracepoint or trampoline, or a field of a tracepoint's record.
	InContext LocationKind = iota
	// InSyscallRegs is at Offset in the pt_regs of the calling thread.
	InSyscallRegs
	// DataLoc is a __data_loc field: the 32 bits at Offset in the record hold a
	// length (high half) and an offset from the record's start (low half). Its
	// Type is an array of no elements.
	DataLoc
	// RelLoc is a __rel_loc field: as DataLoc, but from the end of those 32 bits.
	RelLoc
	// Indirect is in memory, at Offset from the address in Register.
	Indirect
	// Sum is the value of Register plus Offset.
	Sum
	// Constant is the value Offset.
	Constant
	// Unavailable cannot be read, for Reason.
	Unavailable
	// RegisterPair is a value of 9 to 16 bytes in two registers that are not
	// neighbours in pt_regs: its first 8 bytes at Offset, the rest at Register.
	RegisterPair
)
