package kernel

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/target"
	ctypes "gtr/compiler/types"
)

func (k *Kernel) findPreemptCount() *target.PreemptCount {
	if !k.target.KnowsTypes {
		return nil
	}
	// x86-64 has it in a variable, which from Linux 6.2 to 6.14 is a struct. arm64 has it in the task.
	if _, id := k.perCPUVariable("__preempt_count"); id != 0 {
		return &target.PreemptCount{PerCPU: id}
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
	return &target.PreemptCount{PerCPU: id, Offset: offset}
}

// perCPUVariable returns the type and the id of a variable that programs can read, or else nil and 0.
func (k *Kernel) perCPUVariable(name string) (btf.Type, btf.TypeID) {
	found, _ := k.TypesIn("", name)
	for _, typ := range found {
		if variable, is := typ.(*btf.Var); is {
			spec, _ := k.types.kernel()
			if id, err := spec.TypeID(variable); err == nil && locatesVariable(id) {
				return variable.Type, id
			}
		}
	}
	return nil, 0
}

// locatesVariable is false on a kernel built without CONFIG_KALLSYMS_ALL.
func locatesVariable(id btf.TypeID) bool {
	program, err := ebpf.NewProgramWithOptions(&ebpf.ProgramSpec{
		Type: ebpf.RawTracepoint, License: "GPL",
		Instructions: asm.Instructions{target.LoadVariable(asm.R1, id), asm.FnThisCpuPtr.Call(), asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}, ebpf.ProgramOptions{LogDisabled: true})
	return err == nil && program.Close() == nil
}
