package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A Program builds one BPF program.
type Program struct {
	*ssa.Builder
	*Unit
	Hook target.Hook
	// Code describes the sites, if they are in user code.
	Code target.CodeInfo
	// Syscall describes one of the sites, if they are system calls.
	Syscall target.SyscallInfo
	// MaySleep says that the program may wait for a page to be brought in.
	MaySleep bool
	// Override points to the word in which override() leaves the call's result.
	Override *ssa.Value
	// Probe is the index of the probe for which code is being built.
	Probe int
	// Site gives the id of the site for which code is being built.
	Site func() *ssa.Value

	// subject, if it is set, is the task that takes the place of the current one.
	subject  *ssa.Value
	pid, tid *ssa.Value // found by Identify in a nested pid namespace, or by IdentifyAs
}

// NewProgram starts a program for a hook.
func (u *Unit) NewProgram(hook target.Hook) *Program {
	return &Program{Builder: u.budget.NewBuilder(), Unit: u, Hook: hook, Probe: NoProbe}
}

// NewInternalProgram starts one of gtr's own programs. They are all raw tracepoint programs.
func (u *Unit) NewInternalProgram() *Program { return u.NewProgram(target.RawTracepoint) }

// CounterAddress returns a pointer to a counter.
func (p *Program) CounterAddress(counter object.Counter) *ssa.Value {
	return p.Global(p.Status(), p.Object.CounterOffset(p.Counter(p.Probe, counter)))
}

// Count adds 1 to a counter.
func (p *Program) Count(counter object.Counter) { p.countBy(counter, p.Const(1)) }

func (p *Program) countBy(counter object.Counter, n *ssa.Value) {
	p.Atomic(ssa.OpAtomicAdd, p.CounterAddress(counter), 0, n)
}

func (p *Program) loss(cause object.Cause, what, remedy string) object.Counter {
	return object.Counter{Cause: cause, At: p.At, What: what, Remedy: remedy}
}

// remedy chooses the advice for a script in Lua, or that for one which was translated from bpftrace's language.
func (p *Program) remedy(lua, bpftrace string) string {
	if p.At.IsTranslated() {
		return bpftrace
	}
	return lua
}

// The flags of bpf_map_update_elem.
const (
	UpdateAny = 0
	UpdateNew = 1
)

// Linux's error numbers, which are the same on both architectures.
const (
	errTooBig = -7
	// ErrExists is the status of Update with UpdateNew if the key already exists.
	ErrExists = -17
)

// Update stores a value in a map, and returns 0 or a negative status.
func (p *Program) Update(handle, key, value *ssa.Value, flags int64) *ssa.Value {
	// On 6.1 only the low half of the result is defined.
	return p.Extend(p.Call(asm.FnMapUpdateElem, handle, key, value, p.Const(flags)), 32, true)
}

// Delete removes a key from a map.
func (p *Program) Delete(handle, key *ssa.Value) { p.Call(asm.FnMapDeleteElem, handle, key) }

// A Call is what a probe at a return knows about the call's entry. The zero Call is for a function
// that reads its arguments at its own site.
type Call struct {
	// Argument, if set, gives the value of an OpArgument.
	Argument func(*sema.Node) *ssa.Value
	Elapsed  *ssa.Value
	// Unpaired, if set, is 1 at a return whose entry was not seen. Elapsed and the memory at Saved are then zero.
	Unpaired *ssa.Value
	// Saved points to enter's result: it is written by an enter function, and
	// read by the function at the return.
	Saved *ssa.Value
	// SavedType is the layout at Saved.
	SavedType types.Type
	// Returned is called with a value that is 1 if an enter function's result is false.
	Returned func(isFalse *ssa.Value)
	// Verdict is set for the functions of a span that holds. It points to a word that is set to 1
	// if the call's records are to be kept.
	Verdict *ssa.Value
}

// Run builds a probe function. The code after it runs however the function ends.
func (p *Program) Run(body *sema.Body, call Call) {
	f := &function{Program: p, call: call, values: map[*sema.Node]value{}, labels: map[*sema.Label]*label{}}
	if sema.Contains(body.Nodes, func(n *sema.Node) bool { return n.Op == sema.OpCharge }) {
		f.charge = new(p.newCell(p.Const(notCharged)))
	}
	outer := p.At
	f.region(body.Nodes)
	p.At = outer
}

// SiteWord reads the integer that an OpArgument, OpSiteWord or OpSiteAddress names, as it is now.
func (p *Program) SiteWord(n *sema.Node) *ssa.Value {
	if n.Op == sema.OpSiteAddress {
		return p.sum(n.Loc)
	}
	switch loc := n.Loc; loc.Kind {
	case target.InSyscallRegs:
		return p.syscallArgument(loc, n.Size)
	case target.Indirect, target.InThread:
		if p.Hook.InUserCode() {
			return p.Peek(ssa.UserSpace, p.sum(loc), 0, n.Size)
		}
		return p.Peek(ssa.KernelSpace, p.sum(loc), 0, n.Size)
	case target.Sum:
		return p.sum(loc)
	case target.Constant:
		return p.Const(loc.Offset)
	}
	if p.Hook.Context() == target.RecordContext {
		return p.Load(p.Context(), int(n.Loc.Offset), n.Size)
	}
	aligned := n.Loc.Offset &^ 7
	var word *ssa.Value
	switch {
	case p.Hook.Context() != target.TrampolineContext:
		word = p.ContextWord(aligned)
	case n.Op == sema.OpSiteWord:
		word = p.fromTrampoline(asm.FnGetFuncRet)
	default:
		word = p.fromTrampoline(asm.FnGetFuncArg, p.Const(aligned/8))
	}
	return p.Extend(p.Immediate(ssa.OpShr, word, 8*(n.Loc.Offset-aligned)), 8*n.Size, false)
}

// sum computes a Sum, or the address of what is in memory.
func (p *Program) sum(loc target.Location) *ssa.Value {
	if loc.Kind == target.InThread {
		return p.Immediate(ssa.OpAdd, p.OwnInteger(p.Kernel.Arch.ThreadPointer...), loc.Offset)
	}
	index := p.ContextWord(loc.Index)
	if narrow, ok := types.ScalarOf(loc.IndexType); ok {
		index = p.Extend(index, 8*narrow.Size, narrow.Signed)
	}
	return p.Immediate(ssa.OpAdd, p.Binary(ssa.OpAdd, p.ContextWord(loc.Register), p.Immediate(ssa.OpMul, index, loc.Scale)), loc.Offset)
}

// fromTrampoline reads an argument or the result with a helper, since the verifier lets only some
// types be loaded from a trampoline's context. The verifier inlines the call.
func (p *Program) fromTrampoline(helper asm.BuiltinFunc, index ...*ssa.Value) *ssa.Value {
	slot := p.Spill(p.Const(0))
	p.Call(helper, append(append([]*ssa.Value{p.Context()}, index...), slot)...)
	return p.Load(slot, 0, 8)
}

// ContextWord reads 64 bits of the context.
func (p *Program) ContextWord(offset int64) *ssa.Value {
	if p.Hook.Iterates() {
		return p.Peek(ssa.KernelSpace, p.Address(p.Context()), offset, 8)
	}
	return p.Load(p.Context(), int(offset), 8)
}
