package lower

import (
	"encoding/binary"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

func (f *function) kernelStackOp(n *sema.Node) value {
	t, whole := n.Type, n.Int == 1
	switch {
	case len(n.Args) > 0:
		return f.stackWithCaller(t, whole, f.word(n, 0))
	case !whole && (n.Ranges != nil || f.Hook.Context() == target.TrampolineContext):
		return f.stackFromSite(t, n.Ranges)
	}
	return f.kernelStack(t, whole)
}

// stackWithCaller is a kernel stack with one more frame after the first.
func (p *Program) stackWithCaller(t types.Type, whole bool, caller *ssa.Value) value {
	walked, slot := p.kernelStack(types.Type{Kind: t.Kind, Cap: t.Cap - types.WordSize}, whole), p.NewSlot(t.Cap)
	p.copyBytes(spot{slot, types.WordSize}, walked.room(), walked)
	p.Store(slot, 0, types.WordSize, p.alignedWord(walked, 0))
	p.Store(slot, types.WordSize, types.WordSize, caller)
	return p.buffer(t, slot, p.Immediate(ssa.OpAdd, p.Max(walked.word, p.Const(types.WordSize)), types.WordSize), walked.cut)
}

func (p *Program) kernelStack(t types.Type, whole bool) value {
	slot, size, cut := p.NewSlot(t.Cap), p.Const(int64(t.Cap)), p.Const(0)
	// The helper zeroes what it does not fill.
	status := p.Call(asm.FnGetStack, p.Context(), slot, size, p.Const(0))
	if whole {
		cut = p.Binary(ssa.OpEq, status, size)
	}
	p.If(p.Binary(ssa.OpOr, p.sign(status), cut), func() {
		p.Count(p.loss(object.Stacks, "the kernel could not walk the stack to its end", ""))
	})
	return p.buffer(t, slot, p.notNegative(status), cut)
}

// stackFromSite is a kernel stack without the frames that run the probe: those up
// to the last in machinery, or under a trampoline those before the function's own.
func (p *Program) stackFromSite(t types.Type, machinery []target.CodeRange) value {
	const mostSkipped, longestPrologue = 8, 32
	all, skipped := p.kernelStack(types.Type{Kind: t.Kind, Cap: t.Cap + mostSkipped*types.WordSize}, false), p.Spill(p.Const(0))
	p.Loop(p.Const(mostSkipped), func(turn *ssa.Value) {
		offset := p.Immediate(ssa.OpShl, turn, 3)
		frame := p.cursor(all, offset).word(0)
		if machinery != nil {
			p.If(p.within(frame, machinery), func() { p.Store(skipped, 0, types.WordSize, p.Immediate(ssa.OpAdd, offset, types.WordSize)) })
			return
		}
		p.If(p.Immediate(ssa.OpULt, p.Binary(ssa.OpSub, frame, p.Call(asm.FnGetFuncIp, p.Context())), longestPrologue), func() {
			p.Store(skipped, 0, types.WordSize, offset)
			p.Return(1)
		})
	})
	offset := p.Load(skipped, 0, types.WordSize)
	return p.slice(t, all, offset, p.clamp(p.Binary(ssa.OpSub, all.word, offset), t.Cap), p.Const(0))
}

// within tells whether a frame lies in one of some ranges, with no branch.
func (p *Program) within(frame *ssa.Value, ranges []target.CodeRange) *ssa.Value {
	const mostCompared = 4
	if len(ranges) <= mostCompared {
		found := p.Const(0)
		for _, r := range ranges {
			found = p.Binary(ssa.OpOr, found, p.Immediate(ssa.OpULt, p.Immediate(ssa.OpSub, frame, int64(r.Start)), int64(r.End-r.Start)))
		}
		return found
	}
	// Count by halves the edges at or below the frame: an odd count is inside.
	size := 1 << bits.Len(uint(2*len(ranges)))
	var edges []byte
	for _, r := range ranges {
		edges = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(edges, r.Start), r.End)
	}
	for len(edges) < size*types.WordSize {
		edges = append(edges, 0xff)
	}
	table, count := p.Global(p.Constants("ranges", edges, 0), 0), p.Const(0)
	for step := int64(size / 2); step > 0; step /= 2 {
		edge := p.Load(p.IndexWords(table, p.Immediate(ssa.OpAdd, count, step-1), size-1), 0, types.WordSize)
		count = p.Binary(ssa.OpAdd, count, p.Keep(p.Binary(ssa.OpULe, edge, frame), p.Const(step)))
	}
	return p.Binary(ssa.OpAnd, count, p.Immediate(ssa.OpULt, count, int64(2*len(ranges))))
}
