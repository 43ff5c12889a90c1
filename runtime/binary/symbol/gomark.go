package symbol

import (
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
)

// Go's compiler marks each inlined call with a no-op, which runs whenever the call does. But if
// the call's line has any other instruction, it drops the no-op and takes the first of those for
// the mark. In `if a && f(x)` or `for f(x)` that one runs more or less often than the call.
// This file finds the call's own first instruction for such cases.

// A goGraph is a function's instructions, and the ways between them. It names each by its index.
type goGraph struct {
	goFunc
	code []instruction.Instruction
	next [][]int
	// block is the first instruction of each one's basic block.
	block []int
	// roots are the entry, and what only a table of jumps leads to.
	roots []int
	// call has the innermost inlined call of each instruction, or -1, and line its line.
	call, line []int64
	// caller has the call that each inlined call is in, or -1.
	caller map[int64]int64
}

// newGoGraph returns nil if the function cannot be decoded.
func (b *Binary) newGoGraph(f goFunc) *goGraph {
	code, whole := b.Decode(Function{Address: f.start, Size: f.end - f.start})
	if !whole {
		return nil
	}
	g := &goGraph{goFunc: f, code: code, next: make([][]int, len(code)), block: make([]int, len(code)), roots: []int{0}, caller: map[int64]int64{}}
	table, calls := f.inlining()
	g.call, g.line = g.values(table), g.values(f.field(funcLine))
	for call := range min(slices.Max(g.call)+1, int64(len(calls))) {
		g.caller[call] = -1
		_, mark, _ := f.inlinedCall(calls, uint64(call))
		if at, found := g.indexOf(mark); found && g.call[at] < call {
			g.caller[call] = g.call[at]
		}
	}
	isTarget, hasTable := make([]bool, len(code)), false
	for at, i := range code {
		if to, inside := g.indexOf(i.Target); inside && (i.Flow == instruction.Jump || i.Flow == instruction.Branch) {
			g.next[at], isTarget[to] = append(g.next[at], to), true
		}
		if at+1 < len(code) && b.goesOn(i) {
			g.next[at] = append(g.next[at], at+1)
		}
		hasTable = hasTable || i.Flow == instruction.JumpIndirect
	}
	for at := 1; at < len(code); at++ {
		before := code[at-1].Flow
		if g.block[at] = at; !isTarget[at] && slices.Equal(g.next[at-1], []int{at}) {
			g.block[at] = g.block[at-1]
		} else if hasTable && !isTarget[at] && (before == instruction.Jump || before == instruction.JumpIndirect || before == instruction.Return) {
			g.roots = append(g.roots, at)
		}
	}
	return g
}

// goesOn reports whether the instruction that follows one may run next.
func (b *Binary) goesOn(i instruction.Instruction) bool {
	if i.Flow != instruction.Call {
		return i.Flow == instruction.Next || i.Flow == instruction.Branch || i.Flow == instruction.CallIndirect
	}
	callee, found := b.goTable().around(i.Target)
	return !found || !strings.HasPrefix(callee.name(), "runtime.panic") && callee.name() != "runtime.gopanic"
}

func (g *goGraph) indexOf(address uint64) (int, bool) {
	return slices.BinarySearchFunc(g.code, address, func(i instruction.Instruction, address uint64) int { return int(int64(i.Address - address)) })
}

// values returns what a table has for each instruction.
func (g *goGraph) values(table uint64) []int64 {
	values, at := slices.Repeat([]int64{-1}, len(g.code)), 0
	for r := range g.runs(table) {
		for ; at < len(g.code) && g.code[at].Address < r.End; at++ {
			values[at] = r.Value
		}
	}
	return values
}

// reach returns which instructions a path from some others comes to. It does not go on from one that stops it.
func (g *goGraph) reach(from []int, stops func(at int) bool) []bool {
	reached := make([]bool, len(g.code))
	for waiting := slices.Clone(from); len(waiting) > 0; {
		at := waiting[len(waiting)-1]
		if waiting = waiting[:len(waiting)-1]; !reached[at] {
			if reached[at] = true; !stops(at) {
				waiting = append(waiting, g.next[at]...)
			}
		}
	}
	return reached
}

// entry returns an instruction that runs once for each time that an inlined call does. If the
// call has none of its own, that is the mark, which is in doubt on a line with several conditions.
func (g *goGraph) entry(call int64, markAddress uint64) (address uint64, doubtful bool) {
	mark, found := g.indexOf(markAddress)
	if !found || g.code[mark].Idle {
		return markAddress, false
	}
	inBody := func(at int) bool { return g.isInCall(at, call) }
	// The register allocator gives its moves and jumps the position of any value at hand.
	isWork := func(at int) bool {
		return inBody(at) && !g.code[at].Copies && !g.code[at].Idle && g.code[at].Flow != instruction.Jump
	}
	workIn := func(reached []bool) (work []int) {
		for at := range reached {
			if reached[at] && isWork(at) {
				work = append(work, at)
			}
		}
		return work
	}
	beforeBody := g.reach(g.roots, isWork)
	heads := workIn(beforeBody)
	if slices.ContainsFunc(heads, func(at int) bool { return g.block[at] == g.block[mark] }) {
		return markAddress, false
	}
	if beforeBody[mark] {
		// The compiler moves a value down to its use, perhaps under the condition of a later
		// line. Only the jumps of the call's own line decide whether the call is made.
		near := workIn(g.reach([]int{mark}, func(at int) bool {
			return isWork(at) || g.code[at].Flow == instruction.Branch && !g.isWithinLine(at, mark)
		}))
		if len(near) > 0 || !g.code[mark].Copies {
			heads = near
		}
	}
	if len(heads) != 1 {
		return markAddress, g.branchesOnLine(mark) > 1
	}
	head := heads[0]
	for g.block[head] < head && inBody(head-1) { // the arguments are still in place there
		head--
	}
	turn := g.reach(g.next[head], func(at int) bool { return !inBody(at) && !g.code[at].Copies && !g.code[at].Idle })
	if !turn[head] {
		return g.code[head].Address, false
	}
	// The callee starts with a loop, so the probe goes on the way into that.
	var ways []int
	for at, next := range g.next {
		if beforeBody[at] && !turn[at] && slices.Contains(next, g.block[head]) {
			ways = append(ways, at)
		}
	}
	if len(ways) == 1 && len(g.next[ways[0]]) == 1 {
		return g.code[ways[0]].Address, false
	}
	return markAddress, g.branchesOnLine(mark) > 1
}

func (g *goGraph) branchesOnLine(mark int) (count int) {
	for at, i := range g.code {
		if i.Flow == instruction.Branch && g.call[at] == g.call[mark] && g.line[at] == g.line[mark] {
			count++
		}
	}
	return count
}

// isInCall reports whether an instruction belongs to an inlined call, or to one inside that.
func (g *goGraph) isInCall(at int, call int64) bool {
	inner := g.call[at]
	for inner > call {
		inner = g.caller[inner]
	}
	return inner == call
}

// isWithinLine reports whether an instruction is on the line of another, or in a call that is inlined there.
func (g *goGraph) isWithinLine(at, other int) bool {
	_, calls := g.inlining()
	for g.call[at] > g.call[other] {
		_, mark, _ := g.inlinedCall(calls, uint64(g.call[at]))
		outer, found := g.indexOf(mark)
		if !found || g.call[outer] >= g.call[at] {
			return false
		}
		at = outer
	}
	return g.call[at] == g.call[other] && g.line[at] == g.line[other]
}
