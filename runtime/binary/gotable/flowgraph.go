package gotable

import (
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
)

// Go's compiler marks each inlined call with a no-op, which runs whenever the call does. If
// the call's source line has any other instruction, though, the compiler drops the no-op and
// uses the first such instruction as the mark. In `if a && f(x)` or `for f(x)`, that
// instruction runs more or less often than the call, so a probe on it would miscount.
//
// This file finds the call's own first instruction in such cases, from the function's control
// flow graph.

// A flowGraph is the control flow graph of one function. Instructions are named by their index
// in code.
type flowGraph struct {
	Func
	code []instruction.Instruction
	// the successors of each instruction
	next [][]int
	// block has, for each instruction, the first instruction of its basic block.
	block []int
	// roots has the function's entry, and the instructions that only a jump table leads to.
	roots []int
	// For each instruction, call has the innermost inlined call that it belongs to, or -1, and
	// line has its source line.
	call, line []int64
	// caller has, for each inlined call, the inlined call that contains it, or -1.
	caller map[int64]int64
}

// newFlowGraph returns nil if the function cannot be decoded.
func newFlowGraph(f Func) *flowGraph {
	code, whole := f.table.file.DecodeRange(f.Start, f.End-f.Start)
	if !whole {
		return nil
	}
	g := &flowGraph{Func: f, code: code, next: make([][]int, len(code)), block: make([]int, len(code)), roots: []int{0}, caller: map[int64]int64{}}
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
		if at+1 < len(code) && f.table.fallsThrough(i) {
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

// fallsThrough reports whether the instruction after i may run next. It never does after a call
// that panics.
func (t *Table) fallsThrough(i instruction.Instruction) bool {
	if i.Flow != instruction.Call {
		return i.Flow == instruction.Next || i.Flow == instruction.Branch || i.Flow == instruction.CallIndirect
	}
	callee, found := t.around(i.Target)
	return !found || !strings.HasPrefix(callee.Name(), "runtime.panic") && callee.Name() != "runtime.gopanic"
}

func (g *flowGraph) indexOf(address uint64) (int, bool) {
	return instruction.IndexOf(g.code, address)
}

// values returns the value that a pc-value table has for each instruction.
func (g *flowGraph) values(table uint64) []int64 {
	values, at := slices.Repeat([]int64{-1}, len(g.code)), 0
	for r := range g.runs(table) {
		for ; at < len(g.code) && g.code[at].Address < r.End; at++ {
			values[at] = r.Value
		}
	}
	return values
}

// reach returns which instructions can be reached from some others. A path includes an
// instruction for which stops is true, but does not continue past it.
func (g *flowGraph) reach(from []int, stops func(at int) bool) []bool {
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

// entry returns an instruction that runs exactly once each time that an inlined call does. If
// it finds none, it returns the mark. The mark is doubtful if its line has several conditional
// branches, since the call may then depend on one of them.
func (g *flowGraph) entry(call int64, markAddress uint64) (address uint64, doubtful bool) {
	mark, found := g.indexOf(markAddress)
	if !found || g.code[mark].IsNop {
		return markAddress, false
	}
	inBody := func(at int) bool { return g.isInCall(at, call) }
	// The register allocator gives its moves and jumps the source position of whatever value
	// is at hand, so only other instructions show that the call's body is running.
	isWork := func(at int) bool {
		return inBody(at) && !g.code[at].Copies && !g.code[at].IsNop && g.code[at].Flow != instruction.Jump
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
		// The compiler moves a computation down to where its value is used, which may be under
		// a condition of a later line. Only the branches on the call's own line decide whether
		// the call is made.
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
	// Go back to the start of the call's code in this block, where the arguments are still in
	// place.
	for g.block[head] < head && inBody(head-1) {
		head--
	}
	turn := g.reach(g.next[head], func(at int) bool { return !inBody(at) && !g.code[at].Copies && !g.code[at].IsNop })
	if !turn[head] {
		return g.code[head].Address, false
	}
	// The inlined function starts with a loop, so the probe goes on the instruction that
	// enters the loop.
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

func (g *flowGraph) branchesOnLine(mark int) (count int) {
	for at, i := range g.code {
		if i.Flow == instruction.Branch && g.call[at] == g.call[mark] && g.line[at] == g.line[mark] {
			count++
		}
	}
	return count
}

// isInCall reports whether an instruction belongs to an inlined call, or to a call inlined
// within that one.
func (g *flowGraph) isInCall(at int, call int64) bool {
	inner := g.call[at]
	for inner > call {
		inner = g.caller[inner]
	}
	return inner == call
}

// isWithinLine reports whether an instruction is on the same line as another, or belongs to a
// call that is inlined on that line.
func (g *flowGraph) isWithinLine(at, other int) bool {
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
