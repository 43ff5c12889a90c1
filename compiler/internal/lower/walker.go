package lower

import (
	"fmt"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// In a process that has a language runtime, each iteration of a walk starts by running that
// runtime's walker. The walker may add frames, replace native ones, and move the registers.

// What a walker asks the walk to do next.
const (
	takeNativeFrame = iota
	runWalkerAgain
	stopWalking
)

// A runtimeWalk is the part of a walk's state that serves the walkers.
type runtimeWalk struct {
	key, bias cell // the process's key in the Runtimes map, or 0, and the load bias of the runtime's file
	lastFile  cell // the latest file that was looked up in that map
	ended     cell // 1 once the native walk has no more frames
	next      cell
	words     *ssa.Value // those of walk.get and walk.set
	copied    *ssa.Value // what walk.copy has read
}

func (u *Unit) runtimes() *object.Map {
	return u.mapFor(mapKey{role: object.Runtimes}, func() *object.Map {
		return &object.Map{
			Name: "runtimes", Type: object.Hash, OnDemand: true,
			KeySize: types.WordSize, ValueSize: object.RuntimeSize, MaxEntries: object.MaxRuntimes,
		}
	})
}

// walkerBodies checks the walkers when they are first needed.
func (u *Unit) walkerBodies() []*sema.Body {
	if u.walkers != nil {
		return u.walkers
	}
	for _, walker := range u.Walkers {
		body, err := sema.CheckWalker(u.Kernel, walker)
		if err != nil {
			body, u.err = &sema.Body{}, &diag.InternalError{Problem: err.Error()}
		}
		u.walkers = append(u.walkers, body)
	}
	return u.walkers
}

// ifRuntimeAt builds code that runs if the Runtimes map has a key. The code gets the value's words.
func (w *walk) ifRuntimeAt(key *ssa.Value, then func(word func(offset int) *ssa.Value)) {
	missing := w.NewBlock()
	entry := w.Lookup(w.Map(w.runtimes()), w.Spill(key), missing)
	then(func(offset int) *ssa.Value { return w.Load(entry, offset, types.WordSize) })
	w.Start(missing)
}

func (w *walk) anyRuntimes() *ssa.Value {
	return w.Load(w.Global(w.codeState(), object.CodeHasRuntimes), 0, types.WordSize)
}

// beginRuntime finds out whether the host knows of a runtime in the process.
func (w *walk) beginRuntime() {
	if len(w.Walkers) == 0 {
		return
	}
	zero := func() cell { return w.newCell(w.Const(0)) }
	r := &runtimeWalk{zero(), zero(), zero(), zero(), zero(), w.Zeroed(sema.WalkerWords * types.WordSize), w.NewSlot(longestCopy + 1 + types.WordSize)}
	w.runtime = r
	w.If(w.anyRuntimes(), func() {
		w.ifRuntimeAt(w.PID(), func(word func(int) *ssa.Value) {
			check := w.Binary(ssa.OpAdd, w.memoryInteger("start_code"), w.memoryInteger("start_stack"))
			r.key.set(w.Keep(w.Binary(ssa.OpEq, check, word(object.RuntimeCheck)), w.PID()))
			r.bias.set(word(object.RuntimeBias))
		})
	})
}

// noticeRuntime starts a walker if the frame of an address is in a runtime's file.
func (w *walk) noticeRuntime(address, frame *ssa.Value) {
	r := w.runtime
	if r == nil {
		return
	}
	offset := w.Extend(frame, object.FrameOffsetBits, false)
	file := w.Binary(ssa.OpSub, frame, offset)
	isNew := w.Binary(ssa.OpAnd, w.Not(r.key.get()), w.Binary(ssa.OpNe, file, r.lastFile.get()))
	w.If(w.Binary(ssa.OpAnd, isNew, w.anyRuntimes()), func() {
		r.lastFile.set(file)
		w.ifRuntimeAt(file, func(word func(int) *ssa.Value) {
			r.key.set(file)
			r.bias.set(w.Binary(ssa.OpAdd, w.Binary(ssa.OpSub, address, offset), word(object.RuntimeBias)))
		})
	})
}

// runWalker runs the process's walker, if it has one. The code after it runs only if the next frame
// is a native one.
func (w *walk) runWalker() {
	r := w.runtime
	if r == nil {
		return
	}
	r.next.set(w.Const(takeNativeFrame))
	w.If(r.key.get(), func() {
		w.ifRuntimeAt(r.key.get(), func(word func(int) *ssa.Value) {
			var cases []func()
			for i, body := range w.walkerBodies() {
				cases = append(cases, func() { w.runBody(i, body, word) })
			}
			w.Switch(word(object.RuntimeWalker), cases)
		})
	})
	w.If(w.Immediate(ssa.OpEq, r.next.get(), runWalkerAgain), func() { w.Return(0) })
	w.leaveLoopIf(w.Binary(ssa.OpOr, r.next.get(), r.ended.get()))
}

// runBody builds a walker's code. Its losses and limits are reported at the script's call of ustack.
func (w *walk) runBody(index int, body *sema.Body, word func(offset int) *ssa.Value) {
	// A pointer into a map cannot be passed to a loop, so the words that loops need are loaded first.
	early := map[int]*ssa.Value{object.RuntimeCode: word(object.RuntimeCode)}
	for _, outer := range body.Nodes {
		sema.Walk(outer.Body, func(n *sema.Node) {
			if n.Op == sema.OpWalk && sema.WalkCall(n.Int) == sema.WalkSetting {
				early[settingOffset(n)] = word(settingOffset(n))
			}
		})
	}
	run := &walkerRun{w, index, func(offset int) *ssa.Value {
		if early[offset] != nil {
			return early[offset]
		}
		return word(offset)
	}}
	f := &function{Program: w.Program, walker: run, values: map[*sema.Node]value{}, labels: map[*sema.Label]*label{}}
	f.region(body.Nodes)
}

// endNativeWalk leaves the loop, but first gives a walker the chance to add its remaining frames.
func (w *walk) endNativeWalk() {
	if r := w.runtime; r != nil {
		r.ended.set(w.Const(1))
		w.If(r.key.get(), func() { w.Return(0) })
	}
	w.Return(1)
}

// mayReplaceFrame returns 1 if a walker is still to see the frame that was pushed last.
func (w *walk) mayReplaceFrame() *ssa.Value {
	if w.runtime == nil {
		return w.Const(0)
	}
	return w.Immediate(ssa.OpNe, w.runtime.key.get(), 0)
}

// countWalkerLosses counts a stack whose first problem was met by a walker.
func (w *walk) countWalkerLosses(outcome *ssa.Value) {
	for i, walker := range w.Walkers {
		what := fmt.Sprintf("a %s frame could not be read", walker.Language)
		w.countBy(w.loss(object.Stacks, what, ""), w.Immediate(ssa.OpEq, outcome, int64(walkerFailed+i)))
	}
}
