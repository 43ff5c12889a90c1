package ssa

import (
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// The verifier knows the BTF types of two pointers that nearly every firing needs: the current
// task, and a system call's registers. It allows plain loads through them, which cost a tenth of a
// read by a helper.

// A Root is the pointer that an OpField reads through.
type Root int64

// The roots. A Root that is not negative is the offset of a pointer field in the current task, and
// stands for that pointer.
const (
	CurrentTask   Root = -1
	FirstArgument Root = -2 // of a BTF tracepoint
	UserRegisters Root = -3 // those that the current task entered the kernel with
)

// TypedField reads an integer member of a kernel struct. It is 0 behind a NULL pointer.
func (b *Builder) TypedField(root Root, offset int64, size int) *Value {
	return b.add(Value{Op: OpField, Type: Scalar, Args: []*Value{b.Const(int64(root))}, Int: offset, Size: size})
}

// UserRegistersAddress returns where the current task's UserRegisters are.
func (b *Builder) UserRegistersAddress() *Value {
	task := b.add(Value{Op: OpQuery, Type: Typed, Helper: asm.FnGetCurrentTaskBtf})
	return b.Address(b.add(Value{Op: OpQuery, Type: Typed, Helper: asm.FnTaskPtRegs, Args: []*Value{task}}))
}

// PerCPUField reads an integer from this CPU's copy of a variable of the kernel's.
func (b *Builder) PerCPUField(variable btf.TypeID, offset int64, size int) *Value {
	all := b.float(floatingKey{op: OpPerCPU, number: int64(variable)}, Handle)
	own := b.add(Value{Op: OpCall, Type: Typed, Helper: asm.FnThisCpuPtr, Args: []*Value{all}})
	return b.Load(own, int(offset), size)
}

// Kfunc calls one of the kernel's functions with the context.
func (b *Builder) Kfunc(function btf.TypeID, result Type) *Value {
	return b.add(Value{Op: OpKfunc, Type: result, Args: []*Value{b.Context()}, Int: int64(function)})
}

// expandFields turns each OpField into loads.
func expandFields(p *Program) {
	findAllDominators(p)
	var task, registers *Value
	rebuild(p, func(b *Builder, v *Value) *Value {
		if v.Op != OpField {
			return nil
		}
		follow := func(pointer *Value, offset int64) *Value {
			return b.add(Value{Op: OpLoad, Type: Typed, Args: []*Value{pointer}, Int: offset, Size: 8})
		}
		root := Root(v.Args[0].Int)
		if root == FirstArgument {
			return b.Load(follow(b.Context(), 0), int(v.Int), v.Size)
		}
		known := func(pointer *Value) bool {
			return pointer != nil && pointer.Block.Func == v.Block.Func && pointer.Block.dominates(v.Block)
		}
		if !known(task) {
			task = b.add(Value{Op: OpQuery, Type: Typed, Helper: asm.FnGetCurrentTaskBtf})
		}
		switch root {
		case CurrentTask:
			return b.Load(task, int(v.Int), v.Size)
		case UserRegisters:
			if !known(registers) {
				registers = b.add(Value{Op: OpQuery, Type: Typed, Helper: asm.FnTaskPtRegs, Args: []*Value{task}})
			}
			return b.Load(registers, int(v.Int), v.Size)
		}
		return b.Load(follow(task, int64(root)), int(v.Int), v.Size)
	})
}
