package kernel

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	ctypes "gtr/compiler/types"
)

// findPreemptCount finds where programs can read the preemption count, or returns nil.
func (k *Kernel) findPreemptCount() *target.PreemptCount {
	if !k.target.KnowsTypes {
		return nil
	}
	// A kernel that has this variable counts in bits 16 to 23 how often interrupts have been turned off.
	shift := 16
	if _, id := findWithID[*btf.Var](k, "local_interrupt_disable_state"); id != 0 {
		shift = 24
	}
	// On x86-64 the count is a per-CPU variable, except that from Linux 6.2 to 6.14 it is a
	// member of the per-CPU struct pcpu_hot. On arm64 it is in the task.
	if _, id := k.perCPUVariable("__preempt_count"); id != 0 {
		return &target.PreemptCount{PerCPU: id, DepthShift: shift}
	}
	holder, id := k.perCPUVariable("pcpu_hot")
	member := "preempt_count"
	if id == 0 {
		holder, _ = target.ParseType(k.types, "struct task_struct")
		member = "thread_info.preempt.count"
	}
	if holder == nil {
		return nil
	}
	offset, err := ctypes.OffsetOf(holder, member)
	if err != nil {
		return nil
	}
	return &target.PreemptCount{PerCPU: id, Offset: offset, DepthShift: shift}
}

// perCPUVariable returns the type and the BTF ID of a per-CPU variable, or nil and 0 if
// programs cannot read it.
func (k *Kernel) perCPUVariable(name string) (btf.Type, btf.TypeID) {
	if variable, id := findWithID[*btf.Var](k, name); id != 0 && locatesVariable(id) {
		return variable.Type, id
	}
	return nil, 0
}

// locatesVariable reports whether the kernel loads a program that refers to a variable. It
// looks up the variable's address in kallsyms, which fails without CONFIG_KALLSYMS_ALL.
func locatesVariable(id btf.TypeID) bool {
	program, err := ebpf.NewProgramWithOptions(&ebpf.ProgramSpec{
		Type: ebpf.RawTracepoint, License: "GPL",
		Instructions: asm.Instructions{target.LoadVariable(asm.R1, id), asm.FnThisCpuPtr.Call(), asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}, ebpf.ProgramOptions{LogDisabled: true})
	return err == nil && program.Close() == nil
}
