package bpf

import (
	"encoding/binary"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
)

// maxWaiting is how many tasks can be asleep or preempted while they hold shared scratch memory.
const maxWaiting = 32768

// NewSharedScratch returns a map for Options.Shared. It has one piece of memory for each CPU, keyed
// by the CPU's number. A task that finds its CPU's piece taken adds a piece keyed by the task's own
// address, and deletes it afterwards. All programs can share the map, since a task runs only one of
// them at a time.
func NewSharedScratch(cpus int) *object.Map {
	m := &object.Map{Name: "gtr_scratch", Role: object.Private, Type: object.Hash, OnDemand: true, KeySize: wordSize, MaxEntries: max(maxWaiting, 2*cpus)}
	for cpu := range cpus {
		m.Contents = append(m.Contents, object.MapEntry{Key: binary.LittleEndian.AppendUint64(nil, uint64(cpu))})
	}
	return m
}

// scratchKey is the offset on the stack at which a claim builds its key. The address of the claimed
// piece then replaces the key.
const scratchKey = headerScratch - headerSize

// claim takes a piece of scratch memory, or counts a skip and ends the program.
func (e *emitter) claim(v *ssa.Value) {
	if e.scratchMap == nil {
		return
	}
	var none, taken label
	if e.options.Shared != nil {
		e.claimShared(&none, &taken)
	} else {
		e.claimOnCPU(&none, &taken)
	}

	e.bind(&none)
	base, offset := e.address(v)
	e.add(asm.Mov.Imm(asm.R1, 1), atomic(asm.AddAtomic, base, offset, asm.R1))
	e.constant(asm.R0, e.options.Result)
	e.add(asm.Return())

	e.bind(&taken)
	e.add(asm.Mov.Reg(scratchBase, asm.R0), asm.StoreMem(asm.RFP, scratchKey, scratchBase, asm.DWord))
}

// claimOnCPU tries this CPU's pieces in turn.
func (e *emitter) claimOnCPU(none, taken *label) {
	var again label
	index := scratchBase
	e.add(asm.FnGetSmpProcessorId.Call(), asm.Mov.Reg(index, asm.R0), asm.Mul.Imm(index, scratchPerCPU))
	e.bind(&again)
	e.tryPiece(index, none, taken)
	e.add(asm.Add.Imm(index, 1), asm.Mov.Reg(asm.R1, index), asm.And.Imm(asm.R1, scratchPerCPU-1))
	e.jumpIf(asm.JNE, asm.R1, 0, &again)
}

// claimShared tries this CPU's piece, and if that is taken adds a piece for the task. The lock word
// of an added piece holds its key, for the release. Task storage would work too, but it needs BTF
// and has a lower limit on size.
func (e *emitter) claimShared(none, taken *label) {
	e.add(asm.FnGetSmpProcessorId.Call())
	e.tryPiece(asm.R0, none, taken)

	// A new entry needs an initial value, and any bytes will do, so the CPU's piece is copied.
	e.add(asm.Mov.Reg(scratchBase, asm.R0), asm.FnGetCurrentTask.Call(), asm.StoreMem(asm.RFP, scratchKey, asm.R0, asm.DWord))
	e.passScratchKey()
	e.add(asm.Mov.Reg(asm.R3, scratchBase), asm.Mov.Imm(asm.R4, 0), asm.FnMapUpdateElem.Call())
	e.passScratchKey()
	e.add(asm.FnMapLookupElem.Call())
	e.jumpIf(asm.JEq, asm.R0, 0, none)
	e.add(asm.LoadMem(asm.R1, asm.RFP, scratchKey, asm.DWord), asm.StoreMem(asm.R0, scratchLock, asm.R1, asm.DWord))
	e.jump(taken)
}

// tryPiece looks up the piece with a key, leaves its address in R0, and jumps to taken if it was
// free and is now ours. The exchange is atomic because another firing may interrupt or preempt this
// one.
func (e *emitter) tryPiece(key asm.Register, none, taken *label) {
	e.add(asm.StoreMem(asm.RFP, scratchKey, key, asm.DWord))
	e.passScratchKey()
	e.add(asm.FnMapLookupElem.Call())
	e.jumpIf(asm.JEq, asm.R0, 0, none)
	e.add(asm.Mov.Imm(asm.R1, 1), atomic(asm.Xchg, asm.R0, scratchLock, asm.R1))
	e.jumpIf(asm.JEq, asm.R1, 0, taken)
}

func (e *emitter) passScratchKey() {
	e.add(loadMap(asm.R1, e.scratchMap), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, scratchKey))
}

// release frees the piece of scratch memory. It needs no memory barrier, since whoever claims a
// CPU's piece next runs on this same CPU.
func (e *emitter) release() {
	if e.scratchMap == nil {
		return
	}
	var ofCPU, done label
	if e.options.Shared != nil {
		e.add(asm.LoadMem(asm.R1, scratchBase, scratchLock, asm.DWord))
		e.jumpIf(asm.JEq, asm.R1, 1, &ofCPU)
		e.add(loadMap(asm.R1, e.scratchMap), asm.Mov.Reg(asm.R2, scratchBase), asm.Add.Imm(asm.R2, scratchLock), asm.FnMapDeleteElem.Call())
		e.jump(&done)
	}
	e.bind(&ofCPU)
	e.add(asm.Instruction{OpCode: asm.StoreImmOp(asm.DWord), Dst: scratchBase, Offset: scratchLock})
	e.bind(&done)
}
