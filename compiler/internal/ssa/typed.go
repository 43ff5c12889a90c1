package ssa

import (
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// The verifier knows the types of two pointers that every firing needs, and lets a
// plain load go through them. That costs a tenth of what a helper's read does.

// A Root is where an OpField starts.
type Root int64

// The roots. One that is not negative is the offset of a pointer in the current task.
const (
	CurrentTask   Root = -1
	FirstArgument Root = -2 // of a BTF tracepoint
)

// TypedField reads an integer member of a kernel struct. It is 0 behind a NULL pointer.
func (b *Builder) TypedField(root Root, offset int64, size int) *Value {
	return b.add(Value{Op: OpField, Type: Scalar, Args: []*Value{b.Const(int64(root))}, Int: offset, Size: size})
}

// PerCPUField reads an integer from this CPU's copy of a variable of the kernel's.
func (b *Builder) PerCPUField(variable btf.TypeID, offset int64, size int) *Value {
	all := b.float(floatingKey{op: OpPerCPU, number: int64(variable)}, Handle)
	own := b.add(Value{Op: OpCall, Type: Typed, Helper: asm.FnThisCpuPtr, Args: []*Value{all}})
	return b.Load(own, int(offset), size)
}

// expandFields turns each OpField into loads.
func expandFields(p *Program) {
	findAllDominators(p)
	var task *Value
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
		if task == nil || task.Block.Func != v.Block.Func || !task.Block.dominates(v.Block) {
			task = b.add(Value{Op: OpQuery, Type: Typed, Helper: asm.FnGetCurrentTaskBtf})
		}
		if root == CurrentTask {
			return b.Load(task, int(v.Int), v.Size)
		}
		return b.Load(follow(task, int64(root)), int(v.Int), v.Size)
	})
}
