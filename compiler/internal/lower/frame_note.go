package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// The frames that the host has been told of are cached at the end of the CodeState
// map, in sets of two. Each is one word, so tasks that race can only make one be told twice.
const (
	notedSetBits = 14
	notedWords   = 2 << notedSetBits
)

// noteFrame tells the host of an instruction in a file the first time that it is part
// of a result. If the ring has no room, the next time tries again.
func (p *Program) noteFrame(frame *ssa.Value) {
	const available, noWakeUp = 0, 1 // BPF_RB_AVAIL_DATA and BPF_RB_NO_WAKEUP
	done := p.NewBlock()
	index := p.Immediate(ssa.OpShl, p.Immediate(ssa.OpShr, p.Mix(frame), 64-notedSetBits), 1)
	set := p.IndexWords(p.Global(p.codeState(), ruleCache().end()), index, notedWords-1)
	latest := p.Load(set, 0, types.WordSize)
	p.JumpIf(p.Binary(ssa.OpEq, latest, frame), done)
	p.JumpIf(p.Binary(ssa.OpEq, p.Load(set, types.WordSize, types.WordSize), frame), done)
	p.JumpIf(p.Immediate(ssa.OpAnd, frame, int64(object.CodeAnonymous.Frame(0))), done)

	// Half of the ring is kept for sightings. The host looks every second, so it is
	// woken only as the ring fills.
	ring := p.Map(p.codeSightings())
	used := p.Call(asm.FnRingbufQuery, ring, p.Const(available))
	p.JumpIf(p.Binary(ssa.OpULt, p.Const(sightingsSize/2), used), done)
	flags := p.Select(p.Immediate(ssa.OpULt, used, sightingsSize/16), p.Const(noWakeUp), p.Const(forceWakeUp))
	p.JumpIf(p.Call(asm.FnRingbufOutput, ring, p.Spill(frame, p.PID()), p.Const(object.NoteSize), flags), done)
	p.Store(set, types.WordSize, types.WordSize, latest)
	p.Store(set, 0, types.WordSize, frame)
	p.Start(done)
}
