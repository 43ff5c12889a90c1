package dispatch

import (
	"fmt"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// If a function's first instruction is also the head of a loop, nothing in the registers or on the
// stack tells a call from an iteration. So a probe on each jump that may lead back there leaves a
// mark for the task and the frame. An entry that finds the mark removes it and does not fire. If
// the jump is not taken, a probe on the next instruction removes the mark.

// maxMarks is the most tasks that can be between such a jump and the next instruction at once.
const maxMarks = 8192

func (b *builder) marks() *object.Map {
	if b.loopMarks == nil {
		b.loopMarks = b.Hash("turns", object.Hash, object.CallKeySize, types.WordSize, maxMarks)
		b.loopMarks.Role = object.Private
		b.loopMarks = b.AddMap(b.loopMarks)
	}
	return b.loopMarks
}

// markKey returns the key of a mark. It is the same at an entry and at the jumps and exits of its
// loop.
func (p *program) markKey(entry *target.Site, site func() *ssa.Value) *ssa.Value {
	p.Code = target.CodeInfo{Go: entry.Code.Go}
	key := p.callKey(site, false)
	return p.Spill(key[:]...)
}

// markValue returns a hash of registers that a jump does not change. A task that is killed, or that
// leaves a signal handler by longjmp, may leave a mark behind. The hash keeps that mark from hiding
// a later call.
func (p *program) markValue() *ssa.Value {
	arch := p.Kernel.Arch
	return p.Mix(p.ContextWord(arch.CallResult), p.ContextWord(arch.CallArgs[0]), p.ContextWord(arch.CallArgs[1]), p.ContextWord(arch.CallArgs[2]))
}

// leaveIfIteration ends a firing at an entry that was reached by a jump inside the function, and not by
// a call.
func (p *program) leaveIfIteration(entry *target.Site, site func() *ssa.Value) {
	if entry.LoopJumps == nil {
		return
	}
	marks, key, isCall := p.Map(p.batch.marks()), p.markKey(entry, site), p.NewBlock()
	isIteration := p.Binary(ssa.OpEq, p.Load(p.Lookup(marks, key, isCall), 0, types.WordSize), p.markValue())
	p.Delete(marks, key)
	p.JumpIf(isIteration, p.end)
	p.Start(isCall)
}

// followLoops returns the programs for the jumps and exits of the loops that start at an entry.
// They must be attached first, so that they run last where one is on the entry's own instruction.
func (b *builder) followLoops(chains []*chain) (programs []Program) {
	for _, c := range chains {
		if c.sites[0].LoopJumps == nil {
			continue
		}
		var jumps, exits []object.Point
		for _, point := range b.points(c) {
			jumps = append(jumps, object.Point{Site: point.Site.LoopJumps, Cookie: point.Cookie})
			if point.Site.LoopExits != nil {
				exits = append(exits, object.Point{Site: point.Site.LoopExits, Cookie: point.Cookie})
			}
		}
		programs = append(programs, b.inLoop(c, jumps, (*program).leaveMark))
		if len(exits) > 0 {
			programs = append(programs, b.inLoop(c, exits, func(p *program, marks, key *ssa.Value) { p.Delete(marks, key) }))
		}
	}
	return programs
}

func (b *builder) inLoop(c *chain, points []object.Point, body func(p *program, marks, key *ssa.Value)) Program {
	p := b.newProgram(c.sites[0].Hook)
	p.Identify()
	p.leaveOutsideScope(c)
	body(p, p.Map(b.marks()), p.markKey(c.sites[0], p.siteOfCookie))
	return p.finish(points)
}

func (p *program) leaveMark(marks, key *ssa.Value) {
	p.If(p.Update(marks, key, p.Spill(p.markValue()), lower.UpdateAny), func() {
		p.Count(object.Counter{
			Cause: object.MapUpdates,
			What:  fmt.Sprintf("a turn of a loop was taken for a call; there is room for %d threads to turn at once", maxMarks),
		})
	})
}
