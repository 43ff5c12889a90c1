package probepoint

import (
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
	"gtr/runtime/internal/wildcard"
)

// The limits beyond which IsContained gives up. The depth stays well below the 64 uretprobes
// that the kernel keeps pending for one thread.
const (
	maxCallDepth    = 16
	maxInstructions = 4000
)

// Patterns for functions of the C library.
const (
	endsProgram = `exit _exit _Exit abort __assert_fail __stack_chk_fail`
	leavesStack = `*longjmp* *context syscall`
	// breaksUretprobes makes uretprobes unsafe if a program uses it anywhere. These functions may
	// unwind a stack that has a replaced return address. Or they run code on another stack,
	// and the kernel then discards the pending uretprobe as belonging to a call that has
	// ended.
	breaksUretprobes = `sigaltstack pthread_cancel makecontext backtrace`
)

// IsContained reports whether a uretprobe on a function is provably harmless: gtr can see all
// the code that runs during a call, and none of it can notice that the return address was
// replaced.
func IsContained(b *symbol.Binary, f symbol.Function) bool {
	uses := func(name string) bool { return b.ImportsFromLibc(name) || len(b.Linked(name)) > 0 }
	// A library may be used by any program, about which nothing is known.
	if b.IsLibrary() || b.HasExceptions() || b.IsGo(f.Address) || slices.ContainsFunc(strings.Fields(breaksUretprobes), uses) {
		return false
	}
	c := callTree{b: b, heights: map[uint64]int{}}
	return c.height(f.Address, 0) <= maxCallDepth
}

// A callTree searches the functions that one may call.
type callTree struct {
	b       *symbol.Binary
	heights map[uint64]int
	// instructions, so far
	seen int
}

// height returns how many calls deep a function may go, or more than maxCallDepth if that is
// not known.
func (c *callTree) height(address uint64, depth int) int {
	const unknown = maxCallDepth + 1
	if height, met := c.heights[address]; met {
		return height
	}
	c.heights[address] = unknown // so that recursion counts as unknown
	f, found := c.b.Extent(address)
	if !found || f.Address != address || depth == maxCallDepth || wildcard.MatchesAny(usesReturnAddress, f.Symbol) {
		return unknown
	}
	callees, known := c.callees(f)
	if !known {
		return unknown
	}
	height := 1
	for _, callee := range callees {
		if height = max(height, 1+c.height(callee, depth+1)); height > maxCallDepth {
			return unknown
		}
	}
	c.heights[address] = height
	return height
}

// callees returns the functions in the same file that f calls or jumps to. known is false if f
// does anything whose effect on a uretprobe cannot be judged.
func (c *callTree) callees(f symbol.Function) (callees []uint64, known bool) {
	w := exitSearch{b: c.b, parts: []symbol.Function{f}}
	for next := 0; next < len(w.parts); next++ {
		part := w.parts[next]
		instructions, whole := c.b.Decode(part)
		if c.seen += len(instructions); !whole || c.seen > maxInstructions || !isAllCode(part, instructions) {
			return nil, false
		}
		for _, i := range instructions {
			isJump := i.Flow == instruction.Jump || i.Flow == instruction.Branch
			switch {
			case i.Uncontained || i.Stack.Used && c.b.MayBeReturnAddress(i.Address, i.Stack.Register, i.Stack.Offset):
				return nil, false
			case i.Flow == instruction.CallIndirect, i.Flow == instruction.JumpIndirect && !w.staysInside(part, i):
				if !c.isPlainImport(i.Slot) {
					return nil, false
				}
			case isJump && i.Target != f.Address && slices.ContainsFunc(w.parts, func(p symbol.Function) bool { return contains(p, i.Target) }):
			case isJump || i.Flow == instruction.Call:
				slot, isStub := w.stubAt(i.Target)
				switch other, _ := c.b.Extent(i.Target); {
				case isStub && !c.isPlainImport(slot):
					return nil, false
				case isStub:
				case isJump && isCold(w.b, other):
					w.parts = append(w.parts, other)
				default:
					callees = append(callees, i.Target)
				}
			}
		}
		if fallsOff(c.b, instructions) {
			return nil, false
		}
	}
	return callees, true
}

// isPlainImport reports whether a GOT slot leads to a function of the C library that simply
// returns, or that ends the program.
func (c *callTree) isPlainImport(slot uint64) bool {
	name := c.b.SlotAt(slot).Symbol
	return c.b.ImportsFromLibc(name) && (wildcard.MatchesAny(endsProgram, name) ||
		!wildcard.MatchesAny(usesReturnAddress, name) && !wildcard.MatchesAny(callsBack, name) && !wildcard.MatchesAny(leavesStack, name))
}
