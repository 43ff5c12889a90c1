package target

import (
	"fmt"
	"slices"
	"strings"
)

// An Arch holds the facts of one processor's kernel ABI. Every register is
// given as its byte offset in pt_regs.
type Arch struct {
	Name      string // as GOARCH has it
	Registers map[string]int64
	// DwarfRegisters has the general registers, by their numbers in DWARF.
	DwarfRegisters []int64

	CallArgs   []int64 // the integer arguments of a C function
	CallResult int64
	// CallResultHigh has the second word of a result of 9 to 16 bytes.
	CallResultHigh     int64
	StackPointer       int64
	InstructionPointer int64
	// LinkRegister holds the return address, where a call pushes none.
	LinkRegister int64
	// ThreadPointer is the path to the thread pointer in task_struct, or nil if the copy there may
	// be out of date.
	ThreadPointer []string
	// Goroutine is the register in which Go code keeps its g.
	Goroutine int64
	// ReturnAddressSize is the number of bytes that a call pushes. At a function's entry, the stack
	// pointer is that far below the stack arguments, and below its own value after the return.
	ReturnAddressSize int64

	// SyscallArgs hold a system call's arguments at its entry and at its return.
	SyscallArgs []int64
	// CompatSyscallArgs hold the arguments of a 32-bit program's call. It is nil if gtr does not
	// trace such calls.
	CompatSyscallArgs []int64
	// SyscallNumber is the 32 bits that hold the call's number at its return.
	SyscallNumber int64
	// A call is a 32-bit one if CompatBit is set in CompatField of thread_info.
	CompatField string
	CompatBit   int64
	// ExecNumbers has the numbers under which an exec may return, in 64-bit and in 32-bit programs.
	ExecNumbers []int
}

// SavedByFtrace reports whether a register is among the few that recent kernels save for multi-kprobes.
func (a *Arch) SavedByFtrace(register int64, atReturn bool) bool {
	frame := a.Registers["bp"] + a.Registers["fp"] // each architecture has one of the names
	saved := []int64{a.CallResult, a.CallResultHigh, a.StackPointer, a.InstructionPointer, frame}
	if !atReturn && a.ReturnAddressSize == 0 {
		saved = append(saved, a.LinkRegister)
	}
	return slices.Contains(saved, register) || !atReturn && slices.Contains(a.CallArgs, register)
}

// SyscallArgument returns the location of a system call's argument number index. A 32-bit program
// has it in the register at compatIndex, and also in the next one if it is Joined. Both indexes
// count from 0.
func (a *Arch) SyscallArgument(index, compatIndex int, widening Widening) Location {
	loc := Location{Kind: InSyscallRegs, Offset: a.SyscallArgs[index]}
	if compatIndex < len(a.CompatSyscallArgs) {
		loc.Register, loc.Widening = a.CompatSyscallArgs[compatIndex], widening
	}
	if loc.Widening == Joined {
		loc.Index = a.CompatSyscallArgs[compatIndex+1]
	}
	return loc
}

// ArchNamed returns the Arch for a GOARCH, or nil if gtr does not support it.
func ArchNamed(name string) *Arch {
	switch name {
	case "amd64":
		return amd64()
	case "arm64":
		return arm64()
	}
	return nil
}

func amd64() *Arch {
	r := map[string]int64{}
	for i, name := range []string{
		"r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8",
		"ax", "cx", "dx", "si", "di", "orig_ax", "ip", "cs", "flags", "sp", "ss",
	} {
		r[name] = int64(i) * 8
	}
	for _, name := range []string{"ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip"} {
		r["r"+name] = r[name]
	}
	var dwarf []int64
	for name := range strings.FieldsSeq("ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15") {
		dwarf = append(dwarf, r[name])
	}
	return &Arch{
		Name:               "amd64",
		DwarfRegisters:     dwarf,
		Registers:          r,
		CallArgs:           []int64{r["di"], r["si"], r["dx"], r["cx"], r["r8"], r["r9"]},
		CallResult:         r["ax"],
		CallResultHigh:     r["dx"],
		Goroutine:          r["r14"],
		ThreadPointer:      []string{"thread", "fsbase"},
		InstructionPointer: r["ip"],
		StackPointer:       r["sp"],
		ReturnAddressSize:  8,
		SyscallArgs:        []int64{r["di"], r["si"], r["dx"], r["r10"], r["r8"], r["r9"]},
		CompatSyscallArgs:  []int64{r["bx"], r["cx"], r["dx"], r["si"], r["di"], r["bp"]},
		SyscallNumber:      r["orig_ax"],
		CompatField:        "status",
		CompatBit:          1, // TS_COMPAT
		ExecNumbers:        []int{59, 322, 11, 358},
	}
}

func arm64() *Arch {
	const origX0, syscallNo = 34 * 8, 35 * 8
	r := map[string]int64{"fp": 29 * 8, "lr": 30 * 8, "sp": 31 * 8, "pc": 32 * 8, "pstate": 33 * 8}
	var dwarf []int64
	for i := range int64(31) {
		r[fmt.Sprint("x", i)] = i * 8
		dwarf = append(dwarf, i*8)
	}
	return &Arch{
		Name:               "arm64",
		DwarfRegisters:     append(dwarf, r["sp"]),
		Registers:          r,
		CallArgs:           []int64{r["x0"], r["x1"], r["x2"], r["x3"], r["x4"], r["x5"], r["x6"], r["x7"]},
		CallResult:         r["x0"],
		CallResultHigh:     r["x1"],
		Goroutine:          r["x28"],
		LinkRegister:       r["lr"],
		InstructionPointer: r["pc"],
		StackPointer:       r["sp"],
		SyscallArgs:        []int64{origX0, r["x1"], r["x2"], r["x3"], r["x4"], r["x5"]},
		SyscallNumber:      syscallNo,
		CompatField:        "flags",
		CompatBit:          22, // TIF_32BIT
		ExecNumbers:        []int{221, 281, 11},
	}
}
