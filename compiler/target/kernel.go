package target

import (
	"errors"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// A Kernel is what the compiler knows of the machine that will run its output.
type Kernel struct {
	Arch *Arch
	// CPUs is the number of possible CPUs.
	CPUs int
	// PIDNamespace is the one that gtr runs in, whose numbers scripts see.
	PIDNamespace PIDNamespace
	Types        Types
	// KnowsTypes says that the kernel has its own BTF. Its verifier then lets programs load
	// directly from the current task, and from a system call's registers.
	KnowsTypes bool
	Symbols    Symbols
	// Code finds functions for within(). It may be nil.
	Code Code
	// PreemptCount returns where the preempt count is, or nil if programs cannot read it. The
	// function itself may be nil.
	PreemptCount func() *PreemptCount
	// Kfunc returns the BTF id by which programs call a kernel function, or 0.
	Kfunc func(name string) btf.TypeID
	// PreemptsRawTracepoints backs MayPreemptRawTracepoints. Nil means false.
	PreemptsRawTracepoints func() bool
}

// MayPreemptRawTracepoints reports whether a task can be preempted inside a raw tracepoint's
// program. The kernel then skips that program on the task's CPU until the task runs again.
func (k *Kernel) MayPreemptRawTracepoints() bool {
	return k.PreemptsRawTracepoints != nil && k.PreemptsRawTracepoints()
}

// A PreemptCount locates the kernel's 32-bit preempt count, which tells whether a CPU is serving an
// interrupt.
type PreemptCount struct {
	// PerCPU is the per-CPU variable that holds the count, or 0 if it is in the current task.
	PerCPU btf.TypeID
	Offset int64
	// DepthShift is the first of the four bits with the depth of hard interrupts. Those for NMIs follow.
	DepthShift int
}

// LoadVariable returns the instruction that gives dst the address of one of the kernel's variables.
func LoadVariable(dst asm.Register, variable btf.TypeID) asm.Instruction {
	const byBTFID = 3 // BPF_PSEUDO_BTF_ID
	return asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: dst, Src: byBTFID, Constant: int64(variable)}
}

// CallKfunc returns the instruction that calls one of the kernel's functions.
func CallKfunc(function btf.TypeID) asm.Instruction {
	return asm.Instruction{OpCode: asm.Call.Op(asm.ImmSource), Src: asm.PseudoKfuncCall, Constant: int64(function)}
}

// The kernel functions that a kprobe session's program calls. On some kernels they take the
// context, and on the others they ignore it.
const (
	SessionIsReturn = "bpf_session_is_return"
	SessionCookie   = "bpf_session_cookie"
)

// Code finds where functions lie.
type Code interface {
	// Ranges returns the code of each function that "[FILE:]FUNC" matches. With no FILE, it looks
	// in the target's program first, and in the kernel if that has no match. If nothing matches, it
	// fails with a *diag.Error that has no span.
	Ranges(pattern string) ([]CodeRange, error)
}

// A CodeRange is the addresses from Start up to End, in the form of a stack's frames.
type CodeRange struct{ Start, End uint64 }

// A PIDNamespace identifies a pid namespace.
type PIDNamespace struct {
	// Nested is false in the initial namespace, whose numbers are the kernel's own.
	Nested bool
	// Inode is its number under /proc/PID/ns, which the kernel keeps in ns.inum.
	Inode uint32
}

// Types looks up the C types of the kernel and its modules. A method fails with
// a *diag.MachineError if the kernel has no type information.
type Types interface {
	// Named returns the types, functions and variables that have a name, which is given without
	// "struct". It returns the kernel's own if there are any, and else those of its modules.
	Named(name string) ([]btf.Type, error)
	// Names returns the name of every struct, union, enum and typedef. It is
	// slow, and serves to suggest spellings.
	Names() []string
	// Enumerator returns the value of an enum's constant.
	Enumerator(name string) (value int64, found bool, err error)
}

// Symbols looks up the symbols of the kernel and its modules.
type Symbols interface {
	// Address returns a symbol's address. It fails with a *diag.MachineError if
	// the kernel hides addresses from this user.
	Address(name string) (address uint64, found bool, err error)
	// Names returns every symbol's name, to suggest spellings.
	Names() []string
}

// HasField reports whether a type has the field at a path, which is written as for types.MemberAt.
// It is also false if the kernel lacks the type.
func (k *Kernel) HasField(typeName, path string) (bool, error) {
	typ, err := ParseType(k.Types, typeName)
	if err == nil {
		_, err = types.MemberAt(typ, path)
	}
	if errors.As(err, new(*diag.Error)) {
		return false, nil
	}
	return err == nil, err
}
