package bpf

import (
	"math"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
)

// An operand is a value, and the location of the variable that it is read from or computed from.
type operand struct {
	value *ssa.Value // nil if the operand is simply the contents of the location
	from  location
}

func (e *emitter) operand(v *ssa.Value) operand {
	x := e.needs(e.current, v)
	switch {
	case x == nil:
		return operand{value: v}
	case x.value == v || e.current.parent == nil:
		return operand{from: x.place}
	}
	return operand{v, x.place}
}

// immediate returns a constant that fits in an instruction.
func (o operand) immediate() (int32, bool) {
	if o.value == nil || o.value.Op != ssa.OpConst {
		return 0, false
	}
	return int32(o.value.Int), int64(int32(o.value.Int)) == o.value.Int
}

// fetch puts an operand in dst, and changes no other register.
func (e *emitter) fetch(dst asm.Register, o operand) {
	switch v := o.value; {
	case v == nil && o.from.kind == memory:
		e.add(asm.LoadMem(dst, o.from.base, int16(o.from.offset), asm.DWord))
	case v == nil:
		e.copy(dst, o.from.base)
	case v.Op == ssa.OpConst:
		e.constant(dst, v.Int)
	case v.Op == ssa.OpMap:
		e.add(loadMap(dst, v.Map))
	case v.Op == ssa.OpDynptr:
		e.copy(dst, asm.RFP)
		e.advance(dst, e.current.dynptr)
	case v.Op == ssa.OpPerCPU:
		e.add(target.LoadVariable(dst, btf.TypeID(v.Int)))
	case v.Op == ssa.OpContext:
		e.add(asm.LoadMem(dst, e.held(operand{from: o.from}, dst), headerContext, asm.DWord))
	default:
		base, offset := e.split(o, dst)
		e.copy(dst, base)
		e.advance(dst, offset)
	}
}

// held returns a register that holds an operand. That is the operand's own register, or else spare,
// into which it is loaded.
func (e *emitter) held(o operand, spare asm.Register) asm.Register {
	if o.value == nil && o.from.kind == register {
		return o.from.base
	}
	e.fetch(spare, o)
	return spare
}

// split returns a pointer as a base register and a constant offset. It may load the base into
// spare.
func (e *emitter) split(o operand, spare asm.Register) (asm.Register, int) {
	switch v := o.value; {
	case v != nil && v.Op == ssa.OpGlobal:
		inside := min(max(int(v.Int), 0), v.Map.ValueSize-1)
		e.add(asm.LoadMapValue(spare, 0, uint32(inside)).WithReference(v.Map.Name))
		return spare, int(v.Int) - inside
	case v != nil && v.Op == ssa.OpSlot:
		place := e.slotOf[v.Slot].place
		if o.from.kind != nowhere {
			return e.held(operand{from: o.from}, spare), place.offset + int(v.Int) + headerSize
		}
		return place.base, place.offset + int(v.Int)
	}
	return e.held(o, spare), 0
}

// address returns the base register and the offset for a memory operation. It may use R2.
func (e *emitter) address(v *ssa.Value) (asm.Register, int16) {
	base, offset := e.split(e.operand(v.Args[0]), asm.R2)
	if offset += int(v.Int); offset == int(int16(offset)) {
		return base, int16(offset)
	}
	e.copy(asm.R2, base)
	e.advance(asm.R2, offset)
	return asm.R2, 0
}

// heldOpaque is like held, for a scalar whose exact value the verifier would otherwise track. In an
// opaque frame it passes the value through scratch memory.
func (e *emitter) heldOpaque(o operand, spare asm.Register) asm.Register {
	r := e.held(o, spare)
	if !e.opaque || !e.claimed || o.from.kind == memory && o.from.base == scratchBase {
		return r
	}
	e.makeOpaque(spare, r)
	return spare
}

// makeOpaque copies src to dst through scratch memory, after which the verifier knows nothing about
// the value.
func (e *emitter) makeOpaque(dst, src asm.Register) {
	e.add(asm.StoreMem(scratchBase, scratchOpaque, src, asm.DWord), asm.LoadMem(dst, scratchBase, scratchOpaque, asm.DWord))
}

func (e *emitter) copy(dst, src asm.Register) {
	if dst != src {
		e.add(asm.Mov.Reg(dst, src))
	}
}

func (e *emitter) advance(r asm.Register, offset int) {
	if offset != 0 {
		e.add(asm.Add.Imm(r, int32(offset)))
	}
}

func (e *emitter) constant(dst asm.Register, n int64) {
	switch {
	case n == int64(int32(n)):
		e.add(asm.Mov.Imm(dst, int32(n)))
	case uint64(n) <= math.MaxUint32:
		e.add(asm.Mov.Imm32(dst, int32(n)))
	default:
		e.add(asm.LoadImm(dst, n, asm.DWord))
	}
}

func loadMap(dst asm.Register, m *object.Map) asm.Instruction {
	return asm.LoadMapPtr(dst, 0).WithReference(m.Name)
}

// store writes an operand to memory. It may use R1.
func (e *emitter) store(base asm.Register, offset int16, o operand, size asm.Size) {
	// Some verifiers lose the sign of a constant that is stored straight to the stack.
	if n, ok := o.immediate(); ok && (n >= 0 || base == scratchBase) {
		e.add(asm.Instruction{OpCode: asm.StoreImmOp(size), Dst: base, Offset: offset, Constant: int64(n)})
		return
	}
	e.add(asm.StoreMem(base, offset, e.held(o, asm.R1), size))
}

// A move brings an operand to a location.
type move struct {
	to location
	operand
}

func (m move) isNoOp() bool { return m.to.kind == nowhere || m.value == nil && m.from == m.to }

// move emits one move. It may use R1 if the destination is in memory.
func (e *emitter) move(m move) {
	switch m.to.kind {
	case register:
		e.fetch(m.to.base, m.operand)
	case memory:
		if !m.isNoOp() {
			e.store(m.to.base, int16(m.to.offset), m.operand, asm.DWord)
		}
	}
}

// moveAll emits moves that behave as if they all happened at once. It breaks cycles with the
// register spare, which must not be the destination of any move.
func (e *emitter) moveAll(moves []move, spare asm.Register) {
	moves = slices.DeleteFunc(moves, move.isNoOp)
	readers := map[location]int{}
	for _, m := range moves {
		readers[m.from]++
	}
	for len(moves) > 0 {
		ready := slices.IndexFunc(moves, func(m move) bool {
			return readers[m.to] == 0 || readers[m.to] == 1 && m.from == m.to
		})
		if ready >= 0 {
			e.move(moves[ready])
			readers[moves[ready].from]--
			moves = slices.Delete(moves, ready, ready+1)
			continue
		}
		// Only cycles are left, so each location has one reader.
		first := &moves[0]
		e.fetch(spare, operand{from: first.from})
		readers[first.from]--
		first.from = inRegister(spare)
	}
}
