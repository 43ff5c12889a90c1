package sema

import (
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// The builtins in this file read a call without regard to its types. A probe that uses them comes
// out the same at thousands of functions, which then share one program.

// syscallDepth lies above the depths in user code, which are negative or less than a Go stack's
// size, and below those in the kernel, whose stacks are at least 2^40 bytes below the top of memory.
const syscallDepth = 1 << 36

// requireCall fails unless the site is the entry of a call, or its return if atReturn is set.
func (call *builtinCall) requireCall(atReturn bool) {
	site := call.site
	// The context of a trampoline depends on the function's parameters.
	site.consultedHook, site.consulted = true, site.consulted || site.Hook.Context() == target.TrampolineContext
	isCall := site.Return != nil || site.Entry != nil || site.Code.AtEntry
	if !isCall || site.atReturn != atReturn {
		where := map[bool]string{false: "the entry", true: "the return"}[atReturn]
		site.failAtSite(call.at, "in a span, enter runs at the entry and fn at the return", "cannot use %s here: that works only at %s of a call", call.name, where)
	}
}

func (call *builtinCall) frameDepth() value {
	call.requireCall(false)
	arch, at := call.kernel.Arch, call.at
	top := intNode(0)
	switch site := call.site; {
	case site.Hook.IsSyscall():
		return knownInt(syscallDepth)
	case site.Hook.Context() == target.TrampolineContext:
		// The context is in the trampoline's frame, between those of the caller and the callees.
		return call.word(OpSub, at, top, call.word(OpContext, at))
	case site.Code.Go:
		// A goroutine's stack moves as it grows. Its top is the second word of its g.
		g := cPlace{address: call.memory.contextWord(arch.Goroutine, at), space: UserSpace}
		top = call.memory.readAligned(g, types.WordSize, types.WordSize, at)
	}
	return call.word(OpSub, at, top, call.memory.contextWord(arch.StackPointer, at))
}

func (call *builtinCall) goroutine() value {
	if call.site.consultedHook = true; !call.site.Code.Go {
		return known{}
	}
	g := call.memory.contextWord(call.kernel.Arch.Goroutine, call.at)
	g.testable = true
	return g
}

func (call *builtinCall) frameArg() value {
	call.requireCall(false)
	arch, site, i := call.kernel.Arch, call.site, call.size(0)-1
	registers, _ := arch.ValueRegisters(site.Code.Go)
	switch {
	case site.Hook.IsSyscall() && i < len(arch.SyscallArgs):
		return call.rawWord(OpArgument, arch.SyscallArgument(i, i, target.ZeroExtended))
	case site.Hook.IsSyscall() || i >= len(registers):
	case site.Hook.Context() != target.TrampolineContext:
		return call.rawWord(OpArgument, target.Context(registers[i]))
	// A trampoline saves only the words that the function takes, and has the result after them.
	case int64(i*types.WordSize) < site.Return.Result().Loc.Offset:
		return call.rawWord(OpArgument, target.Context(int64(i*types.WordSize)))
	}
	return knownInt(0)
}

func (call *builtinCall) frameResult() value {
	call.requireCall(true)
	site, i := call.site.Site, call.size(0)-1
	if call.probe.Span {
		site = site.Return
	}
	_, registers := call.kernel.Arch.ValueRegisters(site.Code.Go)
	switch {
	case site.Hook.IsBreakpoint() && i < len(registers):
		return call.rawWord(OpSiteWord, target.Context(registers[i]))
	case !site.Hook.IsBreakpoint() && i == 0:
		return call.rawWord(OpSiteWord, site.Result().Loc)
	}
	return knownInt(0)
}

func (call *builtinCall) rawWord(op Op, loc target.Location) *Node {
	return call.memory.readAligned(cPlace{op: op, loc: loc}, 0, types.WordSize, call.at)
}
