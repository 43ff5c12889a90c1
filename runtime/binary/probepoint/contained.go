package probepoint

import (
	"slices"
	"strings"

	"gtr/runtime/binary/instruction"
	"gtr/runtime/binary/symbol"
)

// What IsContained looks at before it gives up. The kernel keeps 64 uretprobes a thread.
const (
	deepestCalls     = 16
	mostInstructions = 4000
)

const (
	endsProgram = `exit _exit _Exit abort __assert_fail __stack_chk_fail`
	leavesStack = `*longjmp* *context syscall`
	// upsetsReturns, anywhere in a program, may unwind a stack that has a uretprobe, or
	// run code on another one, where the kernel would take that probe's call for dead.
	upsetsReturns = `sigaltstack pthread_cancel makecontext backtrace`
)

// IsContained reports whether all that runs during a call of a function is known, and
// none of it can notice that a uretprobe has replaced the return address.
func IsContained(b *symbol.Binary, f symbol.Function) bool {
	uses := func(name string) bool { return b.ImportsFromLibc(name) || len(b.Linked(name)) > 0 }
	// Nothing is known of the programs that use a library.
	if b.IsLibrary() || b.HasExceptions() || b.IsGo(f.Address) || slices.ContainsFunc(strings.Fields(upsetsReturns), uses) {
		return false
	}
	c := callTree{b: b, heights: map[uint64]int{}}
	return c.height(f.Address, 0) <= deepestCalls
}

type callTree struct {
	b       *symbol.Binary
	heights map[uint64]int
	seen    int
}

// height returns how many calls deep a function may go, or more than deepestCalls if that is not known.
func (c *callTree) height(address uint64, depth int) int {
	const unknown = deepestCalls + 1
	if height, met := c.heights[address]; met {
		return height
	}
	c.heights[address] = unknown // for a call from inside
	f, found := c.b.Extent(address)
	if !found || f.Address != address || depth == deepestCalls || matchesAny(usesReturnAddress, f.Symbol) {
		return unknown
	}
	callees, known := c.callees(f)
	if !known {
		return unknown
	}
	height := 1
	for _, callee := range callees {
		if height = max(height, 1+c.height(callee, depth+1)); height > deepestCalls {
			return unknown
		}
	}
	c.heights[address] = height
	return height
}

// callees returns the functions of the file that one calls or jumps to.
func (c *callTree) callees(f symbol.Function) (callees []uint64, known bool) {
	w := walk{b: c.b, parts: []symbol.Function{f}}
	for next := 0; next < len(w.parts); next++ {
		part := w.parts[next]
		instructions, whole := c.b.Decode(part)
		if c.seen += len(instructions); !whole || c.seen > mostInstructions || !isAllCode(part, instructions) {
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
			case isJump && i.Target != f.Address && slices.ContainsFunc(w.parts, func(p symbol.Function) bool { return holds(p, i.Target) }):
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

// isPlainImport reports whether a slot leads to a function of the C library that just returns.
func (c *callTree) isPlainImport(slot uint64) bool {
	name := c.b.SlotAt(slot).Symbol
	return c.b.ImportsFromLibc(name) && (matchesAny(endsProgram, name) ||
		!matchesAny(usesReturnAddress, name) && !matchesAny(callsBack, name) && !matchesAny(leavesStack, name))
}
