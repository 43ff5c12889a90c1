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
	case f.Hook.Iterates():
		return f.iteratedStack(t)
	case len(n.Args) > 0:
		return f.stackWithCaller(t, whole, f.word(n, 0))
	case !whole && (n.Ranges != nil || f.Hook.Context() == target.TrampolineContext):
		return f.stackFromSite(t, n.Ranges)
	}
	return f.kernelStack(t, whole)
}

// iteratedStack returns the kernel stack of an iterator's task. A task that has ended has none.
func (p *Program) iteratedStack(t types.Type) value {
	slot, done := p.Zeroed(t.Cap), p.NewScalarBlock(1)
	task := p.FindInContext(target.IterObject, done, p.Const(0))
	p.Start(done, p.Call(asm.FnGetTaskStack, task, slot, p.Const(int64(t.Cap)), p.Const(0)))
	return p.buffer(t, slot, p.notNegative(done.Params[0]), p.Const(0))
}

// stackWithCaller returns a kernel stack with caller inserted as its second frame.
func (p *Program) stackWithCaller(t types.Type, whole bool, caller *ssa.Value) value {
	walked, slot := p.kernelStack(types.Type{Kind: t.Kind, Cap: t.Cap - types.WordSize}, whole), p.NewSlot(t.Cap)
	p.copyBytes(memoryRef{slot, types.WordSize}, walked.room(), walked)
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

// stackFromSite returns a kernel stack without the frames that call the probe. Those are the frames
// up to the last one in callers. If callers is nil, the site is a trampoline, and they are the
// frames before the probed function's own.
func (p *Program) stackFromSite(t types.Type, callers []target.CodeRange) value {
	const maxSkipped, longestPrologue = 8, 32
	all, skipped := p.kernelStack(types.Type{Kind: t.Kind, Cap: t.Cap + maxSkipped*types.WordSize}, false), p.Spill(p.Const(0))
	p.Loop(p.Const(maxSkipped), func(iteration *ssa.Value) {
		offset := p.Immediate(ssa.OpShl, iteration, 3)
		frame := p.cursor(all, offset).word(0)
		if callers != nil {
			p.If(p.within(frame, callers), func() { p.Store(skipped, 0, types.WordSize, p.Immediate(ssa.OpAdd, offset, types.WordSize)) })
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

// within returns 1 if a frame lies in one of the ranges. It has no branch.
func (p *Program) within(frame *ssa.Value, ranges []target.CodeRange) *ssa.Value {
	const maxCompared = 4
	if len(ranges) <= maxCompared {
		found := p.Const(0)
		for _, r := range ranges {
			found = p.Binary(ssa.OpOr, found, p.Immediate(ssa.OpULt, p.Immediate(ssa.OpSub, frame, int64(r.Start)), int64(r.End-r.Start)))
		}
		return found
	}
	// A binary search counts the range boundaries at or below the frame. The frame is inside a
	// range if the count is odd.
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
