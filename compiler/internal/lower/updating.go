package lower

import (
	"math/bits"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// beginUpdate marks the start of an update that the host must wait for before it reads a generation
// or a ring for the last time. The returned function marks its end. The kernel does this waiting
// itself, except for programs that may sleep.
func (p *Program) beginUpdate() (end func()) {
	if !p.MaySleep {
		return func() {}
	}
	const stride = object.UpdatingStride / types.WordSize
	words := 1 << bits.Len(uint(p.Kernel.CPUs*stride-1))
	word := func(index *ssa.Value) *ssa.Value {
		return p.IndexWords(p.Global(p.mapped(object.Updating, "updating", words*types.WordSize), 0), index, words-1)
	}
	first := p.Immediate(ssa.OpMul, p.cpu(), stride)
	phase := p.Load(word(p.Immediate(ssa.OpAdd, first, object.UpdatingPhase/types.WordSize)), 0, types.WordSize)
	count := p.Binary(ssa.OpAdd, first, phase)
	p.Atomic(ssa.OpAtomicAdd, word(count), 0, p.Const(1))
	return func() { p.Atomic(ssa.OpAtomicAdd, word(count), 0, p.Const(-1)) }
}
