// Package target describes a kernel, its architecture and its sites as plain data, so that the
// compiler needs no access to the machine.
//
// The runtime fills in a Kernel and the Sites. This package has the knowledge that needs no
// machine: the properties of each hook, the calling conventions of C and Go, and a parser for C
// type names. It imports only dsl and types.
package target

import (
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
)

// A Site is one place where probes fire. The runtime returns the same *Site for the same place
// every time, so sites can be compared by pointer.
type Site struct {
	Name string // with no wildcard, such as "syscall:openat"
	Func string // its function, system call or event name alone
	Hook Hook

	// Entry is set on a return site: the site at the same call's entry.
	Entry *Site
	// Return is set on an entry site whose return can be probed too.
	Return *Site
	// ExtraUretprobe may be set on a return site in user code whose return instructions do not cover every
	// way out of the function. It is the same site as a uretprobe, which covers the other ways.
	// Probes are attached to both.
	ExtraUretprobe *Site
	// FasterUretprobe may be set on a site at return instructions. It is the same site as a uretprobe,
	// which is faster, and is known to be harmless in this function. It misses the calls that began
	// before it was attached.
	FasterUretprobe *Site
	// LoopJumps is set on an entry that is also the head of a loop, and has the jumps that may lead
	// back to it. LoopExits, which may be nil, has the instructions that run next if those jumps
	// are not taken.
	LoopJumps, LoopExits *Site

	// Session says that one multi-kprobe link, with one program, serves both the entry and the
	// return. The kernel saves only the registers for arguments and results there.
	Session bool
	// Timer says that every expiry of a perf event's timer is a firing.
	Timer bool
	// Iterator says that the site is a raw tracepoint that is probed with a kprobe on its iterator,
	// the function that calls the tracepoint's users. Func is the tracepoint's name.
	Iterator bool

	// Owners is set on an iterator over sockets. It is the iterator over open files, which tells
	// the task that has each socket.
	Owners *Site

	// Moment is set for a site that fires once, as the run begins or ends.
	Moment Moment

	// Overrides says how a probe can make the site's call fail.
	Overrides Override

	// Args returns the arguments, in order. It is a function because a wildcard may match thousands
	// of sites whose types no probe asks for. A return site has no Args of its own, and uses those
	// of its Entry.
	Args func() []Arg
	// Result returns a return site's value; its Type is *btf.Void if it has none.
	Result func() Arg

	// Display returns how the kernel's own trace shows an argument, or nil. It may be nil itself.
	Display func(arg string) *types.Display

	// Foreign says that the site often fires while another task is running than the one that the
	// event is about, as wake-ups and I/O completions do.
	Foreign bool

	// Types has a traced program's own C types, or is nil. They are searched before the kernel's.
	Types Types

	Call   SyscallInfo // for Syscall
	Code   CodeInfo    // for Uprobe and MultiUprobe
	Attach Attachment
}

// IsRawTracepoint reports whether the site is a raw tracepoint, whether it is probed
// directly or at its iterator.
func (s *Site) IsRawTracepoint() bool { return s.Hook == RawTracepoint || s.Iterator }

// Context returns the kind of context that a script sees at the site. A raw tracepoint
// that is probed at its iterator looks like any other raw tracepoint.
func (s *Site) Context() ContextKind {
	if s.Iterator {
		return ArgumentsContext
	}
	return s.Hook.Context()
}

// HasRegisters reports whether a script may read registers from the site's context.
func (s *Site) HasRegisters() bool {
	return s.Context() == RegistersContext || s.Context() == SampleContext
}

// AttachHook returns the hook that the site's program is attached to. For a system
// call that depends on the kernel.
func (s *Site) AttachHook() Hook {
	if s.Hook.IsSyscall() {
		return s.Call.Via.Hook
	}
	return s.Hook
}

// A Moment is a point in the course of a run.
type Moment uint8

// The moments.
const (
	AtBegin Moment = iota + 1 // before the probes that attach with it are turned on
	AtEnd                     // after all probes are off
)

// An Override is a way to make a call fail without running it.
type Override uint8

// The ways to override.
const (
	CannotOverride Override = iota
	// ByResult is a trampoline whose program's result, unless it is 0, is the function's.
	ByResult
	// BySeccomp is a kprobe on the function that runs seccomp filters, for the system call in
	// Call. The program leaves the result in the Verdicts map, and a supervisor applies it.
	BySeccomp
)

// CodeInfo says where in a user function a site fires.
type CodeInfo struct {
	// AtEntry says that the function has not yet moved the stack pointer.
	AtEntry bool
	// BeforeReturn says that a return site fires at return instructions, with the
	// stack pointer as it was at the entry. A uretprobe fires after they have run.
	BeforeReturn bool
	// EmulateReturn says that all of those are plain ret instructions, and that the kernel lets the
	// site's program carry them out, which is faster than leaving that to the kernel.
	EmulateReturn bool
	// SharedReturns says that some of those instructions are in functions that this one jumps to,
	// and so also end other calls. A return without an entry is then not a loss.
	SharedReturns bool
	// MayMissReturns says that the kernel may skip this return silently, as it does with a
	// uretprobe in deeply nested calls. Only pairing with the entry reveals that.
	MayMissReturns bool
	// Go says that the function is Go code. Calls are then paired by goroutine, whose stack may
	// move.
	Go bool
}

// SyscallInfo is what the dispatcher needs to know about a system call.
type SyscallInfo struct {
	// Number is the call's number in a 64-bit program, and CompatNumber its number in a 32-bit one.
	Number, CompatNumber int
	Callers              Callers
	Kind                 SyscallKind
	// Known is set for the Unknown kind. It lists the numbers that belong to other sites, first for
	// 64-bit programs and then for 32-bit ones.
	Known *[2][]int
	Via   SyscallHook
	// Reads returns the table that syscall.capture() follows. It is the same for all calls.
	Reads func(ABI, ReadOptions) []ReadStep
}

// Callers says which programs make a system call with a site's arguments.
type Callers uint8

// The callers.
const (
	Native Callers = iota // 64-bit programs
	Compat                // 32-bit programs
	Both
)

// IsRare reports whether a script's author is unlikely to have this site in mind. A probe that
// compiles for its other sites need not compile for this one. If it does not, its firings here
// count as skipped.
func (i SyscallInfo) IsRare() bool { return i.Callers == Compat || i.Kind == Unknown }

// UnknownPrefix, followed by the call's number, is what func() gives for a call of the Unknown
// kind.
const UnknownPrefix = "syscall_"

// A SyscallHook is one way to run a program at sys_enter and sys_exit.
type SyscallHook struct {
	// Hook is RawTracepoint, Tracepoint, or MultiKprobe at the tracepoints' iterators.
	Hook Hook
	// At the entry, the context has the call's number at NumberOffset. At the return, it has the
	// result at ResultOffset.
	NumberOffset, ResultOffset int64
}

// RawSyscalls describes the raw sys_enter and sys_exit tracepoints. Their context is a pointer to
// the registers, followed by the number or the result.
func RawSyscalls() SyscallHook { return SyscallHook{RawTracepoint, 8, 8} }

// A SyscallKind says how a call's return differs from the usual.
type SyscallKind uint8

// The kinds of system call.
const (
	Ordinary  SyscallKind = iota
	Forks                 // returns a second time, with 0, in the child
	Execs                 // replaces the registers, the call's number and all user memory
	Sigreturn             // replaces the registers, and returns under the number -1
	NoReturn              // exit and exit_group
	Unknown               // any number that gtr's tables lack
)

// An Attachment has what the kernel needs to find a site. The compiler only passes it on.
type Attachment struct {
	Group   string // a tracepoint's group
	Symbol  string // the name of a tracepoint, a function or a signal
	Module  string // "" for the kernel proper
	Address uint64 // a function's address; 0 if the kernel hides it
	Offset  uint64 // from the function's start
	ID      uint64 // a classic tracepoint's number
	Period  uint64 // an Interval's, in nanoseconds

	// Path is a name of a user program's file that stays valid while gtr runs. Offsets are the file
	// offsets of the instructions to probe. Semaphore is the offset of a USDT probe's counter, or
	// 0.
	Path      string
	Offsets   []uint64
	Semaphore uint64
	// Everywhere says that a user site is for all processes, whatever the target.
	Everywhere bool
}

// An Arg is an argument, a tracepoint's field, a variable in scope or a result.
type Arg struct {
	Name string // "" if only its position is known
	// Type is nil for a register whose type is not known. WhyUntyped may then
	// say why, and what to do about it.
	Type       btf.Type
	WhyUntyped string
	// User says that the pointers in it are known to be user addresses.
	User bool
	// Unnumbered keeps it out of args[N], as for a tracepoint's common fields.
	Unnumbered bool
	Loc        Location
}

// A Location says where an Arg is when its site fires.
type Location struct {
	Kind LocationKind
	// Offset is in bytes, from the place that Kind names.
	Offset int64
	// Register is the offset in pt_regs of the register that Indirect and Sum start from.
	Register int64
	// If Scale is not 0, Indirect and Sum also add the register at offset Index, times Scale.
	Index, Scale int64
	// IndexType is the type of that register's value, if only part of the register is used.
	IndexType btf.Type
	// Widening may be set for InSyscallRegs. In a 32-bit program's call, the value is then in
	// Register. If it is Joined, its high half is in Index.
	Widening Widening
	// Reason completes "cannot be read here: " for Unavailable.
	Reason string
	// Pieces is set for InPieces. It is a pointer so that locations compare with ==.
	Pieces *[]Piece
}

// A Widening says how an argument of a 32-bit program's system call is made 64 bits wide.
type Widening uint8

// The widenings.
const (
	ZeroExtended Widening = iota + 1
	SignExtended
	Joined
)

// A Piece is Size bytes of a value, from its byte Start.
type Piece struct {
	Start, Size int64
	Loc         Location // not InPieces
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
	// InPieces is a value whose parts are in several places. A part that no piece
	// covers is unavailable.
	InPieces
	// InThread is in memory, at Offset from the thread pointer.
	InThread
	// IsUserAddress is a bool: whether the word at Offset in the context is not a
	// kernel address.
	IsUserAddress
	// PerfRaw is the raw record of a PerfEvent's sample, as bytes.
	PerfRaw
)
