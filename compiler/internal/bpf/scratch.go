package bpf

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

// claim tries this CPU's pieces of scratch memory in turn. The exchange is
// atomic because a firing may be interrupted or preempted by another.
func (e *emitter) claim(v *ssa.Value) {
	if e.scratchMap == nil {
		return
	}
	const home = headerScratch - headerSize
	var again, none, taken label
	index := scratchBase
	e.add(asm.FnGetSmpProcessorId.Call(), asm.Mov.Reg(index, asm.R0), asm.Mul.Imm(index, scratchPerCPU))
	e.bind(&again)
	e.add(
		asm.StoreMem(asm.RFP, home, index, asm.DWord),
		loadMap(asm.R1, e.scratchMap), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, home),
		asm.FnMapLookupElem.Call(),
	)
	e.jumpIf(asm.JEq, asm.R0, 0, &none)
	e.add(asm.Mov.Imm(asm.R1, 1), atomic(asm.Xchg, asm.R0, scratchLock, asm.R1))
	e.jumpIf(asm.JEq, asm.R1, 0, &taken)
	e.add(asm.Add.Imm(index, 1), asm.Mov.Reg(asm.R1, index), asm.And.Imm(asm.R1, scratchPerCPU-1))
	e.jumpIf(asm.JNE, asm.R1, 0, &again)

	e.bind(&none)
	base, offset := e.address(v)
	e.add(asm.Mov.Imm(asm.R1, 1), atomic(asm.AddAtomic, base, offset, asm.R1))
	e.constant(asm.R0, e.options.Result)
	e.add(asm.Return())

	e.bind(&taken)
	e.add(asm.Mov.Reg(scratchBase, asm.R0), asm.StoreMem(asm.RFP, home, scratchBase, asm.DWord))
}

// release needs no barrier: whoever claims the memory next runs on this CPU.
func (e *emitter) release() {
	if e.scratchMap != nil {
		e.add(asm.Instruction{OpCode: asm.StoreImmOp(asm.DWord), Dst: scratchBase, Offset: scratchLock})
	}
}
