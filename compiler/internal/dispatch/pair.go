package dispatch

import (
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/internal/lower"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// The offsets of the words at the start of a saved call. Its arguments, the mark of its hold and the
// result of enter follow.
const (
	callThread = iota * types.WordSize
	callSkipped
	callStart
	callArguments
)

// A callLayout says what an entry saves for its return.
type callLayout struct {
	arguments []*sema.Node
	holds     bool
	saved     types.Type
}

func layoutOf(probe *capture.Probe, functions sema.Checked, site *target.Site) (l callLayout) {
	l.holds, l.saved = probe.Hold, functions.Saved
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

func (l callLayout) markOffset() int { return callArguments + len(l.arguments)*types.WordSize }

func (l callLayout) savedOffset() int {
	if l.holds {
		return l.markOffset() + sema.HoldMarkWords*types.WordSize
	}
	return l.markOffset()
}

// callKey returns the key of the current call. entry gives the id of the call's entry site. The key
// has the stack frame and not a count of depth, so a missed return does not affect other calls. It
// has the task's address and not its id, because an exec may change the id.
func (p *program) callKey(entry func() *ssa.Value, atReturn bool) callKey {
	switch arch := p.Kernel.Arch; {
	case p.Hook.IsSyscall(): // a thread makes one system call at a time
		return callKey{p.Task(), p.Const(0), entry()}
	case p.frame != nil:
		return callKey{p.Task(), p.frame, entry()}
	case p.Hook.Context() == target.TrampolineContext: // the context is in the trampoline's own frame
		return callKey{p.Task(), p.Address(p.Context()), entry()}
	default:
		frame := p.ContextWord(arch.StackPointer)
		if atReturn && !p.Code.BeforeReturn {
			frame = p.Immediate(ssa.OpSub, frame, arch.ReturnAddressSize)
		}
		if p.Code.Go {
			// A goroutine moves between threads, and its stack moves as it grows. So the key has
			// its g, and the frame's distance from the top of the stack, which is the second word
			// of g.
			g := p.ContextWord(arch.Goroutine)
			depth := p.Binary(ssa.OpSub, p.Peek(ssa.UserSpace, g, types.WordSize, types.WordSize), frame)
			return callKey{g, depth, p.Binary(ssa.OpOr, entry(), p.Immediate(ssa.OpShl, p.PID(), 32))}
		}
		if p.Code.SharedReturns {
			// After a longjmp, the function that this one jumps to may be called directly at the
			// same depth. That call has another return address, so the key includes it.
			return callKey{p.Task(), frame, p.Binary(ssa.OpXor, entry(), p.Immediate(ssa.OpShl, p.returnAddress(frame, atReturn), 16))}
		}
		return callKey{p.Task(), frame, entry()}
	}
}

func (p *program) returnAddress(frame *ssa.Value, atReturn bool) *ssa.Value {
	switch arch := p.Kernel.Arch; {
	case atReturn && !p.Code.BeforeReturn:
		return p.ContextWord(arch.InstructionPointer)
	case arch.ReturnAddressSize == 0:
		return p.TrueReturnAddress(p.ContextWord(arch.LinkRegister))
	}
	return p.TrueReturnAddress(p.Peek(ssa.UserSpace, frame, 0, types.WordSize))
}

func (p *program) enter(s step, site *target.Site) {
	probe := p.batch.probes[s.probe]
	l := layoutOf(probe, s.Checked, site)
	p.At = probe.At
	if site.Call.Kind == target.NoReturn {
		p.runEnter(s, l, p.Zeroed(l.savedOffset()+l.saved.Size()), false)
		return
	}
	call := p.Zeroed(p.batch.calls[s.probe].overflow.ValueSize)
	if p.Code.Go {
		p.Store(call, callThread, 8, p.PID())
	} else {
		p.Store(call, callThread, 8, p.TID())
	}
	// A skipped call is saved too, or its return would look unpaired. The call starts as skipped,
	// so that a fault in enter leaves it so.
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
	p.runEnter(s, l, call, true)
	p.Start(keep)
	key := p.callKey(p.Site, false)
	if probe.Span {
		p.Store(call, callStart, 8, p.spanClock(s.probe))
	}
	p.saveCall(s.probe, key, call)
}

// runEnter begins a call's hold and runs its enter function, if it has those. The hold ends at
// once if the call is skipped, or will not return.
func (p *program) runEnter(s step, l callLayout, call *ssa.Value, returns bool) {
	if l.holds {
		p.beginHold(call, l.markOffset())
	}
	if s.Enter == nil {
		p.Store(call, callSkipped, 8, p.Const(0))
		return
	}
	verdict := p.newVerdict()
	p.Run(s.Enter, lower.Call{
		Saved: p.Offset(call, l.savedOffset()), SavedType: l.saved, Verdict: verdict,
		Returned: func(isFalse *ssa.Value) { p.Store(call, callSkipped, 8, isFalse) },
	})
	if end := func() { p.endHold(call, l.markOffset(), verdict) }; l.holds && returns {
		p.If(p.Load(call, callSkipped, 8), end)
	} else if l.holds {
		end()
	}
}

// spanClock reads the clock for a span. That is a good part of a span's cost, so it gives 0 if
// nothing uses the duration.
func (p *program) spanClock(probe int) *ssa.Value {
	if p.batch.usesDuration[probe] || p.batch.probes[probe].Timeline {
		return p.Now()
	}
	return p.Const(0)
}

func (p *program) leave(s step, site *target.Site) {
	probe := p.batch.probes[s.probe]
	l := layoutOf(probe, s.Checked, site)
	p.At = probe.At
	returnSite := p.Site
	entrySite := func() *ssa.Value { return p.Immediate(ssa.OpSub, returnSite(), 1) }
	run := lower.Call{SavedType: l.saved, Verdict: p.newVerdict()}
	var end *ssa.Value
	if probe.Span {
		end, p.Site = p.spanClock(s.probe), entrySite
	}
	missing, done := p.NewBlock(), p.NewBlock()
	call := p.takeCall(s.probe, p.callKey(entrySite, true), l.savedOffset()+l.saved.Size(), missing)
	if probe.Unpaired {
		run.Unpaired = p.makeUpEntry(call, l, missing)
	}
	p.JumpIf(p.Load(call, callSkipped, 8), done)
	if probe.Span {
		run.Elapsed = p.Binary(ssa.OpSub, end, p.Load(call, callStart, 8))
	}
	if probe.Unpaired {
		run.Elapsed = p.Keep(p.Not(run.Unpaired), run.Elapsed)
	}
	arguments := make([]*ssa.Value, len(l.arguments))
	for i := range arguments {
		arguments[i] = p.Load(call, callArguments+i*types.WordSize, 8)
	}
	if losesArguments(site) {
		run.Argument = func(n *sema.Node) *ssa.Value { return arguments[l.argumentIndex(n)] }
	}
	run.Saved = p.Offset(call, l.savedOffset())
	if probe.Timeline {
		p.EmitSpan(p.batch.spanRecord(s.probe), run.Elapsed, end)
	}
	if p.Run(s.Func, run); probe.Hold {
		p.endHold(call, l.markOffset(), run.Verdict)
	}
	p.Jump(done)

	if !probe.Unpaired {
		p.Start(missing)
		if !site.Code.SharedReturns {
			p.Count(object.Counter{Cause: object.Unpaired, At: probe.At, What: "the entry was missed, or came before tracing began"})
		}
	}
	p.Start(done)
}

// makeUpEntry builds the block missing for a span that also takes unpaired returns. That block
// fills call with zeros and the arguments as they are now, and then joins the path on which the
// entry was found. The result is 1 on the first path, and 0 on the second.
func (p *program) makeUpEntry(call *ssa.Value, l callLayout, missing *ssa.Block) *ssa.Value {
	joined := p.NewScalarBlock(1)
	p.Jump(joined, p.Const(0))
	p.Start(missing)
	p.CopyTo(call, p.Zeroed(call.Slot.Size), call.Slot.Size)
	for i, n := range l.arguments {
		p.Store(call, callArguments+i*types.WordSize, 8, p.SiteWord(n))
	}
	p.Start(joined, p.Const(1))
	return joined.Params[0]
}

func (b *builder) spanRecord(probe int) *object.Record {
	if b.timeline[probe] == nil {
		b.timeline[probe] = object.NewSpanRecord(b.probes[probe].At)
	}
	return b.timeline[probe]
}
