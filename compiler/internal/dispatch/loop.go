package dispatch

import (
	"fmt"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// Where a function's entry is also the head of a loop, nothing in the registers or on the
// stack tells a call from a turn. So each jump that may go back there leaves a mark for its
// task and frame. An entry that finds the mark takes it away and does not fire. If the jump
// is not taken, a probe on the next instruction takes the mark away.

// mostMarks bounds the tasks that are between such a jump and the next instruction.
const mostMarks = 8192

func (b *builder) marks() *object.Map {
	if b.turns == nil {
		b.turns = b.Hash("turns", object.Hash, object.CallKeySize, types.WordSize, mostMarks)
		b.turns.Role = object.Private
		b.turns = b.AddMap(b.turns)
	}
	return b.turns
}

// markKey is the same at an entry and at the jumps and exits of its loop.
func (p *program) markKey(entry *target.Site, site func() *ssa.Value) *ssa.Value {
	p.Code = target.CodeInfo{Go: entry.Code.Go}
	key := p.callKey(site, false)
	return p.Spill(key[:]...)
}

// markValue is a hash of registers that no jump changes. A task that is killed, or leaves
// a signal handler by longjmp, may leave a mark behind, which must not hide a later call.
func (p *program) markValue() *ssa.Value {
	arch := p.Kernel.Arch
	return p.Mix(p.ContextWord(arch.CallResult), p.ContextWord(arch.CallArgs[0]), p.ContextWord(arch.CallArgs[1]), p.ContextWord(arch.CallArgs[2]))
}

// leaveIfTurn ends a firing at an entry that a jump in the function has led to.
func (p *program) leaveIfTurn(entry *target.Site, site func() *ssa.Value) {
	if entry.LoopJumps == nil {
		return
	}
	marks, key, isCall := p.Map(p.batch.marks()), p.markKey(entry, site), p.NewBlock()
	isTurn := p.Binary(ssa.OpEq, p.Load(p.Lookup(marks, key, isCall), 0, types.WordSize), p.markValue())
	p.Delete(marks, key)
	p.JumpIf(isTurn, p.end)
	p.Start(isCall)
}

// followLoops returns the programs for the jumps and exits of loops that start at an entry.
// They are to be attached first, and so to run last where one shares the entry's instruction.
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
			What:  fmt.Sprintf("a turn of a loop was taken for a call; there is room for %d threads to turn at once", mostMarks),
		})
	})
}
