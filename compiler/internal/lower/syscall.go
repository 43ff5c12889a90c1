package lower

import (
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// SyscallRegister reads a register of the thread that makes a system call. The raw sys_enter and
// sys_exit tracepoints pass the registers as their first argument. On the other hooks they are
// found through the task.
func (p *Program) SyscallRegister(offset int64, size int) *ssa.Value {
	switch {
	case p.Syscall.Via.Hook.Context() != target.ArgumentsContext:
		return p.TypedField(ssa.UserRegisters, offset, size)
	case p.Kernel.KnowsTypes:
		return p.TypedField(ssa.FirstArgument, offset, size)
	}
	return p.Peek(ssa.KernelSpace, p.ContextWord(0), offset, size)
}

// InCompatCall is 1 in a system call of a 32-bit program, and else 0.
func (p *Program) InCompatCall() *ssa.Value {
	arch := p.Kernel.Arch
	return p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, p.OwnInteger("thread_info", arch.CompatField), arch.CompatBit), 1)
}

// syscallArgument reads the low size bytes of an argument. It handles both 64-bit and 32-bit
// callers, so that one body serves both.
func (p *Program) syscallArgument(loc target.Location, size int) *ssa.Value {
	const half = types.WordSize / 2
	native := p.SyscallRegister(loc.Offset, size)
	if loc.Widening == 0 {
		return native
	}
	compat := p.SyscallRegister(loc.Register, min(size, half))
	switch {
	case size <= half:
	case loc.Widening == target.SignExtended:
		compat = p.Extend(compat, 8*half, true)
	case loc.Widening == target.Joined:
		compat = p.Binary(ssa.OpOr, compat, p.Immediate(ssa.OpShl, p.SyscallRegister(loc.Index, half), 8*half))
	}
	return p.Select(p.InCompatCall(), compat, native)
}

// userPointer reads an element of an array of pointers. In a 32-bit program's system call the
// pointers have 4 bytes.
func (p *Program) userPointer(array, index *ssa.Value, peek func(address *ssa.Value, size int) *ssa.Value) *ssa.Value {
	wide := func() *ssa.Value {
		return peek(p.Binary(ssa.OpAdd, array, p.Immediate(ssa.OpShl, index, 3)), types.WordSize)
	}
	if !p.Hook.IsSyscall() {
		return wide()
	}
	read := p.NewScalarBlock(1)
	p.If(p.InCompatCall(), func() {
		p.Jump(read, peek(p.Binary(ssa.OpAdd, array, p.Immediate(ssa.OpShl, index, 2)), types.WordSize/2))
	})
	p.Start(read, wide())
	return read.Params[0]
}

// unknownSyscallName returns the name "syscall_N" for a call that gtr's tables lack.
func (p *Program) unknownSyscallName(t types.Type) value {
	prefix := p.wordValue(types.Text(len(target.UnknownPrefix)), p.Const(int64(len(target.UnknownPrefix))))
	prefix.text = target.UnknownPrefix
	number := p.Extend(p.SyscallRegister(p.Kernel.Arch.SyscallNumber, 4), 32, true)
	return p.concat(t, prefix, p.decimal(types.Text(t.Cap-prefix.Cap), number))
}

// Verdicts returns the Verdicts map.
func (u *Unit) Verdicts() *object.Map {
	const maxPending = 16384
	return u.mapFor(mapKey{role: object.Verdicts}, func() *object.Map {
		return u.Hash("verdicts", object.Hash, types.WordSize, 2*types.WordSize, maxPending)
	})
}

// UniqueID turns a site's id into a number that no site of another batch has.
func (p *Program) UniqueID(site *ssa.Value) *ssa.Value {
	return p.Immediate(ssa.OpOr, site, int64(p.batch)<<32)
}
