package ssatest

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
)

// A pointer is kernelBase, a region's number in the bits from regionShift, and an offset.
const (
	kernelBase  = 0xffff << 48
	regionShift = 32
	badAddress  = -14 // EFAULT
	exists      = -17 // EEXIST
)

type machine struct {
	world   *World
	values  []uint64 // by ID
	read    []bool   // whether each OpPeek could
	regions [][]byte
	slots   map[*ssa.Slot]uint64
	globals map[string]uint64
	entries map[uint64]uint64
	context uint64
}

// Interpret runs a program that uses Maps, before or after any pass. It shares
// no arithmetic with the passes.
func Interpret(p *ssa.Program, w *World) Outcome {
	m := machine{
		world: w, values: make([]uint64, p.NumValues()), read: make([]bool, p.NumValues()),
		slots: map[*ssa.Slot]uint64{}, entries: map[uint64]uint64{},
	}
	outcome, maps := Outcome{Hash: map[uint64][EntrySize]byte{}}, NewMaps()
	var context []byte
	for _, word := range w.Context {
		context = binary.LittleEndian.AppendUint64(context, word)
	}
	m.context = m.region(context)
	m.globals = map[string]uint64{maps.Output.Name: m.region(outcome.Output[:]), maps.Table.Name: m.region(w.Table[:])}
	outcome.Result = uint32(m.run(p.Main))
	for key, entry := range m.entries {
		outcome.Hash[key] = [EntrySize]byte(m.memory(entry, EntrySize))
	}
	return outcome
}

func (m *machine) region(memory []byte) uint64 {
	m.regions = append(m.regions, memory)
	return kernelBase + uint64(len(m.regions)-1)<<regionShift
}

func (m *machine) memory(pointer, size uint64) []byte {
	return m.regions[(pointer-kernelBase)>>regionShift][uint32(pointer):][:size]
}

func (m *machine) run(f *ssa.Func, args ...uint64) uint64 {
	for b := f.Blocks[0]; ; {
		for i, v := range b.Params {
			m.values[v.ID] = args[i]
		}
		for _, v := range b.Values {
			m.values[v.ID] = m.execute(v, m.all(v.Args))
		}
		tested, edge := m.all(b.Exit.Args), 0
		switch kind := b.Exit.Kind; {
		case kind == ssa.Return:
			return tested[0]
		case kind == ssa.Branch && binaryOp(b.Exit.Cond, tested[0], tested[1]) == 0, kind == ssa.NullCheck && tested[0] == 0:
			edge = 1
		}
		b, args = b.Exit.Edges[edge].To, m.all(b.Exit.Edges[edge].Args)
	}
}

func (m *machine) all(values []*ssa.Value) []uint64 {
	words := make([]uint64, len(values))
	for i, v := range values {
		switch words[i] = m.values[v.ID]; v.Op {
		case ssa.OpConst:
			words[i] = uint64(v.Int)
		case ssa.OpContext:
			words[i] = m.context
		case ssa.OpGlobal:
			words[i] = m.globals[v.Map.Name] + uint64(v.Int)
		case ssa.OpSlot:
			if m.slots[v.Slot] == 0 {
				m.slots[v.Slot] = m.region(make([]byte, v.Slot.Size))
			}
			words[i] = m.slots[v.Slot] + uint64(v.Int)
		}
	}
	return words
}

func (m *machine) execute(v *ssa.Value, args []uint64) uint64 {
	n := uint64(v.Int)
	switch v.Op {
	case ssa.OpSwap:
		return bits.ReverseBytes64(args[0] << (64 - 8*v.Size))
	case ssa.OpIndex:
		return args[0] + args[1]&n
	case ssa.OpBound:
		return args[0] & n
	case ssa.OpOffset, ssa.OpAddress, ssa.OpFound:
		return args[0] + n
	case ssa.OpLoad, ssa.OpStore, ssa.OpAtomicAdd, ssa.OpAtomicOr, ssa.OpAtomicAnd, ssa.OpCompareExchange:
		return access(v.Op, m.memory(args[0]+n, uint64(v.Size)), args)
	case ssa.OpPeek:
		bytes := make([]byte, v.Size)
		m.read[v.ID] = m.peek(v.Space, bytes, args[0]+n) == 0
		return word(bytes)
	case ssa.OpPeeked:
		return truth(m.read[v.Args[0].ID])
	case ssa.OpQuery, ssa.OpCall:
		return uint64(m.call(v.Helper, args))
	case ssa.OpRetry:
		if int64(args[0]) >= 0 {
			return args[0]
		}
		return uint64(m.call(v.Helper, args[1:]))
	case ssa.OpLoop:
		for iteration := range args[0] {
			if m.run(v.Body, iteration) != 0 {
				break
			}
		}
		return 0
	case ssa.OpClaim, ssa.OpRelease:
		return 0
	}
	return binaryOp(v.Op, args[0], args[1])
}

// access applies a memory operation, and returns what was there.
func access(op ssa.Op, memory []byte, args []uint64) uint64 {
	old := word(memory)
	next := old
	switch {
	case op == ssa.OpStore:
		next = args[1]
	case op == ssa.OpAtomicAdd:
		next += args[1]
	case op == ssa.OpAtomicOr:
		next |= args[1]
	case op == ssa.OpAtomicAnd:
		next &= args[1]
	case op == ssa.OpCompareExchange && old == args[1]:
		next = args[2]
	}
	copy(memory, binary.LittleEndian.AppendUint64(nil, next))
	return old
}

func (m *machine) call(helper asm.BuiltinFunc, args []uint64) int64 {
	switch helper {
	case asm.FnProbeReadKernel:
		return m.peek(ssa.KernelSpace, m.memory(args[0], args[1]), args[2])
	case asm.FnProbeReadUser:
		return m.peek(ssa.UserSpace, m.memory(args[0], args[1]), args[2])
	case asm.FnMapLookupElem:
		return int64(m.entries[word(m.memory(args[1], 8))])
	case asm.FnMapUpdateElem: // with BPF_NOEXIST
		key := word(m.memory(args[1], 8))
		if m.entries[key] != 0 {
			return exists
		}
		m.entries[key] = m.region(append([]byte(nil), m.memory(args[2], EntrySize)...))
		return 0
	case asm.FnGetCurrentUidGid: // root's
		return 0
	}
	panic(fmt.Sprint("the interpreter does not know ", helper))
}

func (m *machine) peek(space ssa.Space, to []byte, address uint64) int64 {
	offset := address - m.world.Context[ContextWords-1]
	switch {
	case len(to) == 0:
	case space != ssa.UserSpace && address >= kernelBase:
		copy(to, m.memory(address, uint64(len(to))))
	case space != ssa.KernelSpace && offset <= UserSize-uint64(len(to)):
		copy(to, m.world.User[offset:])
	default:
		clear(to)
		return badAddress
	}
	return 0
}

func binaryOp(op ssa.Op, x, y uint64) uint64 {
	quotient := uint64(0)
	if y != 0 {
		quotient = x / y
	}
	return [...]uint64{
		ssa.OpAdd: x + y, ssa.OpSub: x - y, ssa.OpMul: x * y, ssa.OpUDiv: quotient, ssa.OpUMod: x - quotient*y,
		ssa.OpAnd: x & y, ssa.OpOr: x | y, ssa.OpXor: x ^ y,
		ssa.OpShl: x << (y % 64), ssa.OpShr: x >> (y % 64), ssa.OpSar: uint64(int64(x) >> (y % 64)),
		ssa.OpEq: truth(x == y), ssa.OpNe: truth(x != y),
		ssa.OpLt: truth(int64(x) < int64(y)), ssa.OpLe: truth(int64(x) <= int64(y)),
		ssa.OpULt: truth(x < y), ssa.OpULe: truth(x <= y),
	}[op]
}

func word(memory []byte) uint64 {
	var padded [8]byte
	copy(padded[:], memory)
	return binary.LittleEndian.Uint64(padded[:])
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}
