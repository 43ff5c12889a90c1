package bpf

import (
	"math"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

// An emitter selects instructions, once all values and slots have their locations.
type emitter struct {
	*unit
	frame
	listing
	options    Options
	scratchMap *object.Map

	current *function
	labels  map[*ssa.Block]*label
	claimed bool
}

func (e *emitter) value(v *ssa.Value) {
	e.at, e.claimed = v.At, e.claimedAt[v.ID]
	switch v.Op {
	case ssa.OpStore:
		base, offset := e.address(v)
		e.store(base, offset, e.operand(v.Args[1]), sizeOf(v.Size))
	case ssa.OpAtomicAdd, ssa.OpAtomicOr, ssa.OpAtomicAnd:
		base, offset := e.address(v)
		op := [...]asm.AtomicOp{asm.AddAtomic, asm.OrAtomic, asm.AndAtomic}[v.Op-ssa.OpAtomicAdd]
		e.add(atomic(op, base, offset, e.held(e.operand(v.Args[1]), asm.R1)))
	case ssa.OpFetchAdd:
		base, offset := e.address(v)
		e.fetch(asm.R1, e.operand(v.Args[1]))
		e.add(atomic(asm.FetchAdd, base, offset, asm.R1))
		e.define(v, asm.R1)
	case ssa.OpCompareExchange:
		e.compareExchange(v)
	case ssa.OpCall, ssa.OpQuery, ssa.OpKfunc:
		e.call(v, v.Args)
	case ssa.OpRetry:
		e.retry(v)
	case ssa.OpLoop:
		e.loop(v)
	case ssa.OpClaim:
		e.claim(v)
	case ssa.OpRelease:
		e.release()
	case ssa.OpFound:
		e.move(move{e.variables[v.ID].place, e.operand(v.Args[0])})
	default:
		dst := asm.R1
		if place := e.variables[v.ID].place; place.kind == register {
			dst = place.base
		}
		e.compute(dst, v)
		e.define(v, dst)
	}
}

// define moves a result from r to its location.
func (e *emitter) define(v *ssa.Value, r asm.Register) {
	e.move(move{e.variables[v.ID].place, operand{from: inRegister(r)}})
}

// compute leaves v in dst, which may hold one of its arguments.
func (e *emitter) compute(dst asm.Register, v *ssa.Value) {
	x := e.operand(v.Args[0])
	switch v.Op {
	case ssa.OpLoad:
		e.load(dst, v)
	case ssa.OpSwap:
		e.fetch(dst, x)
		e.add(asm.HostTo(asm.BE, dst, sizeOf(v.Size)))
	case ssa.OpIndex:
		e.bound(asm.R2, e.operand(v.Args[1]), v.Int)
		e.fetch(dst, x)
		e.add(asm.Add.Reg(dst, asm.R2))
	case ssa.OpBound:
		e.bound(dst, x, v.Int)
	case ssa.OpOffset:
		e.fetch(dst, x)
		e.advance(dst, int(v.Int))
	case ssa.OpAddress:
		e.fetch(dst, x)
		e.forgetPointer(dst)
	default:
		e.arithmetic(dst, v.Op, x, e.operand(v.Args[1]))
	}
}

func (e *emitter) load(dst asm.Register, v *ssa.Value) {
	base, offset := e.address(v)
	e.add(asm.LoadMem(dst, base, offset, sizeOf(v.Size)))
	if pointer := v.Args[0]; pointer.Op == ssa.OpSlot && e.operand(pointer).from.kind != nowhere {
		// Old verifiers do not track the precision of a value back into another frame. They would
		// treat two paths that differ in this value as equal.
		e.makeOpaque(dst, dst)
	}
}

// forgetPointer makes the verifier treat the pointer in r as a scalar. It negates r twice, since
// negation is the only arithmetic that the verifier allows on every kind of pointer.
func (e *emitter) forgetPointer(r asm.Register) { e.add(asm.Neg.Imm(r, 0), asm.Neg.Imm(r, 0)) }

func (e *emitter) bound(dst asm.Register, x operand, mask int64) {
	e.copy(dst, e.heldOpaque(x, dst))
	e.add(asm.And.Imm(dst, int32(mask)))
}

func (e *emitter) arithmetic(dst asm.Register, op ssa.Op, x, y operand) {
	alu := [...]asm.ALUOp{asm.Add, asm.Sub, asm.Mul, asm.Div, asm.Mod, asm.And, asm.Or, asm.Xor, asm.LSh, asm.RSh, asm.ArSh}[op-ssa.OpAdd]
	if op.Commutes() && y.from == inRegister(dst) {
		x, y = y, x
	}
	if n, ok := x.immediate(); ok && n == 0 && op == ssa.OpSub {
		e.fetch(dst, y)
		e.add(asm.Neg.Imm(dst, 0))
		return
	}
	if n, ok := y.immediate(); ok {
		e.fetch(dst, x)
		e.add(alu.Imm(dst, n))
		return
	}
	if op == ssa.OpAnd && y.value != nil && y.value.Int == math.MaxUint32 {
		e.add(asm.Mov.Reg32(dst, e.held(x, dst)))
		return
	}
	src := e.held(y, asm.R2)
	if src == dst && x != y {
		e.copy(asm.R2, src)
		src = asm.R2
	}
	e.fetch(dst, x)
	e.add(alu.Reg(dst, src))
}

func (e *emitter) compareExchange(v *ssa.Value) {
	base, offset := e.address(v)
	if base == asm.R0 {
		e.copy(asm.R2, base)
		base = asm.R2
	}
	e.fetch(asm.R1, e.operand(v.Args[2]))
	e.fetch(asm.R0, e.operand(v.Args[1]))
	e.add(atomic(asm.CmpXchg, base, offset, asm.R1))
	e.define(v, asm.R0)
}

func (e *emitter) call(v *ssa.Value, args []*ssa.Value) {
	moves := make([]move, len(args))
	for i, arg := range args {
		moves[i] = move{inRegister(asm.R1 + asm.Register(i)), e.operand(arg)}
	}
	e.moveAll(moves, asm.R0)
	if v.Op == ssa.OpKfunc {
		e.add(target.CallKfunc(btf.TypeID(v.Int)))
	} else {
		e.add(v.Helper.Call())
	}
	e.define(v, asm.R0)
}

func (e *emitter) retry(v *ssa.Value) {
	status := e.operand(v.Args[0])
	var succeeded, done label
	e.jumpIf(asm.JSGE, e.heldOpaque(status, asm.R1), 0, &succeeded)
	e.call(v, v.Args[1:])
	keep := move{e.variables[v.ID].place, status}
	if !keep.isNoOp() {
		e.jump(&done)
	}
	e.bind(&succeeded)
	e.move(keep)
	e.bind(&done)
}

// atomic returns an atomic instruction. It sets the operation in Constant itself, because the
// library's encoder leaves that out.
func atomic(op asm.AtomicOp, base asm.Register, offset int16, src asm.Register) asm.Instruction {
	ins := op.Mem(base, src, asm.DWord, offset)
	ins.Constant = int64(op >> 8)
	return ins
}

func sizeOf(bytes int) asm.Size {
	return [...]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word, 8: asm.DWord}[bytes]
}
