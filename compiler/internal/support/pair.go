package support

import (
	"fmt"
	"slices"

	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A call that has entered and not yet returned is kept under its task, its stack
// frame and its site. No count of depth is kept, so a missed return spoils no
// other call. The task's address outlasts an exec, which may change its id.
const (
	callKeySize = 3 * types.WordSize
	mostCalls   = 32768
)

// The words that start a call's value. Its arguments and enter's result follow.
const (
	callThread = iota * types.WordSize
	callSkipped
	callStart
	callArguments
)

// A callLayout says what an entry keeps for its return.
type callLayout struct {
	arguments []*sema.Node
	saved     types.Type
}

func layoutOf(functions sema.Checked, site *target.Site) (l callLayout) {
	l.saved = functions.Saved
	for _, n := range functions.Func.Arguments {
		if losesArguments(site) && l.argumentIndex(n) < 0 {
			l.arguments = append(l.arguments, n)
		}
	}
	return l
}

func (l callLayout) argumentIndex(n *sema.Node) int {
	return slices.IndexFunc(l.arguments, func(other *sema.Node) bool { return other.Loc == n.Loc && other.Size == n.Size })
}

func (l callLayout) savedOffset() int { return callArguments + len(l.arguments)*types.WordSize }

func (b *builder) makeRoomForCall(probe int, l callLayout) {
	size := l.savedOffset() + l.saved.Size()
	m := b.calls[probe]
	if m == nil {
		m = b.AddMap(&object.Map{Name: "calls"})
		b.calls[probe] = m
	}
	if size > m.ValueSize {
		*m = *b.Hash(m.Name, object.Hash, callKeySize, size, mostCalls)
		m.Role, m.Unpaired = object.Calls, b.Counter(probe, b.missedReturn(probe))
	}
}

func (b *builder) missedReturn(probe int) object.Counter {
	return object.Counter{Cause: object.Unpaired, At: b.probes[probe].At, What: "the return was missed, or never came"}
}

// callKey takes the id of the call's entry site.
func (p *program) callKey(entry func() *ssa.Value, atReturn bool) *ssa.Value {
	switch arch := p.Kernel.Arch; p.Hook {
	case target.Syscall: // a thread makes one at a time
		return p.Spill(p.Task(), p.Const(0), p.Const(0))
	case target.Trampoline: // the context is in the trampoline's own frame
		return p.Spill(p.Task(), p.Address(p.Context()), entry())
	default:
		frame := p.ContextWord(arch.StackPointer)
		if atReturn && !p.Code.BeforeReturn {
			frame = p.Immediate(ssa.OpSub, frame, arch.ReturnAddressSize)
		}
		if p.Code.Go {
			// A goroutine changes threads, and its stack moves as it grows. The second
			// word of its g is where that stack starts.
			g := p.ContextWord(arch.Goroutine)
			depth := p.Binary(ssa.OpSub, p.Peek(ssa.UserSpace, g, types.WordSize, types.WordSize), frame)
			return p.Spill(g, depth, p.Binary(ssa.OpOr, entry(), p.Immediate(ssa.OpShl, p.PID(), 32)))
		}
		if p.Code.SharedReturns {
			// After a longjmp, the function that this one jumps to may be called at the
			// same depth. It then returns elsewhere.
			return p.Spill(p.Task(), frame, p.Binary(ssa.OpXor, entry(), p.Immediate(ssa.OpShl, p.returnAddress(frame, atReturn), 16)))
		}
		return p.Spill(p.Task(), frame, entry())
	}
}

func (p *program) returnAddress(frame *ssa.Value, atReturn bool) *ssa.Value {
	switch arch := p.Kernel.Arch; {
	case atReturn && !p.Code.BeforeReturn:
		return p.ContextWord(arch.InstructionPointer)
	case arch.ReturnAddressSize == 0:
		return p.ContextWord(arch.LinkRegister)
	}
	return p.Peek(ssa.UserSpace, frame, 0, types.WordSize)
}

func (p *program) enter(s step, site *target.Site) {
	probe, calls, l := p.batch.probes[s.probe], p.batch.calls[s.probe], layoutOf(s.Checked, site)
	p.At = probe.At
	if site.Call.Kind == target.NoReturn {
		p.Run(s.Enter, lower.Call{Saved: p.NewSlot(l.saved.Size()), SavedType: l.saved, Returned: func(*ssa.Value) {}})
		return
	}
	call := p.Zeroed(calls.ValueSize)
	if p.Code.Go {
		p.Store(call, callThread, 8, p.PID())
	} else {
		p.Store(call, callThread, 8, p.TID())
	}
	// A skipped call is kept too, or its return would look unpaired. A fault skips it.
	p.Store(call, callSkipped, 8, p.Const(1))
	keep := p.NewBlock()
	for i, n := range l.arguments {
		word := p.SiteWord(n)
		if n.Loc.Kind == target.Indirect || n.Loc.Kind == target.InThread {
			p.If(p.Not(p.Peeked(word)), func() {
				p.Count(object.Counter{Cause: object.Faults, At: n.At, What: "the argument could not be read at the call's entry"})
				p.Jump(keep)
			})
		}
		p.Store(call, callArguments+i*types.WordSize, 8, word)
	}
	if s.Enter == nil {
		p.Store(call, callSkipped, 8, p.Const(0))
	} else {
		p.Run(s.Enter, lower.Call{
			Saved: p.Offset(call, l.savedOffset()), SavedType: l.saved,
			Returned: func(isFalse *ssa.Value) { p.Store(call, callSkipped, 8, isFalse) },
		})
	}
	p.Start(keep)
	key, done := p.callKey(p.Site, false), p.NewBlock()
	if probe.Span {
		p.Store(call, callStart, 8, p.Now())
	}
	status := p.Update(p.Map(calls), key, call, lower.UpdateNew)
	p.JumpIf(p.Not(status), done)
	p.If(p.Immediate(ssa.OpEq, status, lower.ErrExists), func() {
		p.Count(p.batch.missedReturn(s.probe))
		p.JumpIf(p.Not(p.Update(p.Map(calls), key, call, lower.UpdateAny)), done)
		p.Delete(p.Map(calls), key)
	})
	p.Count(object.Counter{
		Cause: object.MapUpdates, At: probe.At,
		What:   fmt.Sprintf("a call's entry could not be kept; there is room for %d at once", mostCalls),
		Remedy: "probe fewer functions, or fewer processes",
	})
	p.Start(done)
}

func (p *program) leave(s step, site *target.Site) {
	probe, calls, l := p.batch.probes[s.probe], p.batch.calls[s.probe], layoutOf(s.Checked, site)
	p.At = probe.At
	returnSite := p.Site
	entrySite := func() *ssa.Value { return p.Immediate(ssa.OpSub, returnSite(), 1) }
	run := lower.Call{SavedType: l.saved}
	if probe.Span {
		run.Elapsed, p.Site = p.Now(), entrySite
	}
	key, missing, done := p.callKey(entrySite, true), p.NewBlock(), p.NewBlock()
	call := p.Lookup(p.Map(calls), key, missing)

	// Once it is deleted, another CPU may take the entry's memory.
	skipped := p.Load(call, callSkipped, 8)
	if probe.Span {
		run.Elapsed = p.Binary(ssa.OpSub, run.Elapsed, p.Load(call, callStart, 8))
	}
	arguments := make([]*ssa.Value, len(l.arguments))
	for i := range arguments {
		arguments[i] = p.Load(call, callArguments+i*types.WordSize, 8)
	}
	if losesArguments(site) {
		run.Argument = func(n *sema.Node) *ssa.Value { return arguments[l.argumentIndex(n)] }
	}
	run.Saved = p.Copy(p.Offset(call, l.savedOffset()), l.saved.Size())
	p.Delete(p.Map(calls), key)

	p.JumpIf(skipped, done)
	if probe.Timeline {
		p.EmitSpan(p.batch.spanRecord(s.probe), run.Elapsed)
	}
	p.Run(s.Func, run)
	p.Jump(done)

	p.Start(missing)
	if !site.Code.SharedReturns {
		p.Count(object.Counter{Cause: object.Unpaired, At: probe.At, What: "the entry was missed, or came before tracing began"})
	}
	p.Start(done)
}

func (b *builder) spanRecord(probe int) *object.Record {
	if b.timeline[probe] == nil {
		ns := types.Field{Key: types.Key{Name: "ns"}, Type: types.Integer()}
		b.timeline[probe] = &object.Record{Kind: object.SpanRecord, At: b.probes[probe].At, Type: types.Type{Kind: types.Record, Fields: []types.Field{ns}}}
	}
	return b.timeline[probe]
}
