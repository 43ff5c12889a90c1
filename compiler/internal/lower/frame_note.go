package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// The frames that the host has been told about are cached at the end of the CodeState map, in a
// two-way set-associative cache. Each entry is one word, so a race between tasks can only make a
// frame be reported twice.
const (
	notedSetBits = 14
	notedWords   = 2 << notedSetBits
)

// noteFrame tells the host about an instruction in a file the first time that it appears in a
// result. If the ring has no room, it tries again the next time.
func (p *Program) noteFrame(frame *ssa.Value) {
	const noWakeUp = 1 // BPF_RB_NO_WAKEUP
	done := p.NewBlock()
	index := p.Immediate(ssa.OpShl, p.Immediate(ssa.OpShr, p.Mix(frame), 64-notedSetBits), 1)
	set := p.IndexWords(p.Global(p.codeState(), walkerCache().end()), index, notedWords-1)
	latest := p.Load(set, 0, types.WordSize)
	p.JumpIf(p.Binary(ssa.OpEq, latest, frame), done)
	p.JumpIf(p.Binary(ssa.OpEq, p.Load(set, types.WordSize, types.WordSize), frame), done)
	p.JumpIf(p.Immediate(ssa.OpAnd, frame, int64(object.CodeAnonymous.Frame(0))), done)

	// Half of the ring is reserved for reports of new code. The host reads the ring every second,
	// so it is woken only when the ring starts to fill.
	ring := p.Map(p.codeReports())
	used := p.Call(asm.FnRingbufQuery, ring, p.Const(availableData))
	p.JumpIf(p.Binary(ssa.OpULt, p.Const(codeReportsSize/2), used), done)
	flags := p.Select(p.Immediate(ssa.OpULt, used, codeReportsSize/16), p.Const(noWakeUp), p.Const(forceWakeUp))
	p.JumpIf(p.Call(asm.FnRingbufOutput, ring, p.Spill(frame, p.PID()), p.Const(object.NoteSize), flags), done)
	p.Store(set, types.WordSize, types.WordSize, latest)
	p.Store(set, 0, types.WordSize, frame)
	p.Start(done)
}
