package lower

import (
	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A walkerRun builds the calls that one walker makes to the functions in its table walk.
type walkerRun struct {
	*walk
	index int // in Setting.Walkers
	// entry loads a word of the process's value in the Runtimes map.
	entry func(offset int) *ssa.Value
}

// longestCopy is the most bytes that walk.copy takes. As a mask, it also bounds the offset of walk.copied.
const longestCopy = 255

func settingOffset(n *sema.Node) int { return object.RuntimeSettings + n.Size*types.WordSize }

// call builds an OpWalk, and returns its result.
func (w *walkerRun) call(n *sema.Node, args []*ssa.Value) *ssa.Value {
	switch sema.WalkCall(n.Int) { //nolint:exhaustive // the others have effects
	case sema.WalkBias:
		return w.runtime.bias.get()
	case sema.WalkProcess:
		identity := w.identity()
		return w.Mix(identity[0], identity[1:]...)
	case sema.WalkIP:
		return w.ip.get()
	case sema.WalkSP:
		return w.sp.get()
	case sema.WalkFP:
		return w.fp.get()
	case sema.WalkReturns:
		return w.returns.get()
	case sema.WalkThread:
		return w.threadPointer()
	case sema.WalkEnded:
		return w.runtime.ended.get()
	case sema.WalkRegister:
		return w.register(string(n.Const.(capture.String)))
	case sema.WalkSetting:
		return w.entry(settingOffset(n))
	case sema.WalkGet:
		return w.Load(w.runtime.words, n.Size*types.WordSize, types.WordSize)
	case sema.WalkRead:
		slot := w.NewSlot(types.WordSize)
		w.readOrZero(slot, n.Size, args[0])
		return w.Load(slot, 0, n.Size)
	case sema.WalkCopy:
		return w.Not(w.readStack(w.runtime.copied, w.Bound(w.clamp(args[1], longestCopy), longestCopy), args[0]))
	case sema.WalkCopied:
		return w.Load(w.Index(w.runtime.copied, args[0], longestCopy), 0, n.Size)
	case sema.WalkMix:
		return w.Mix(args[0], args[1:]...)
	case sema.WalkHash:
		return w.hash(args[0], args[1], args[2])
	case sema.WalkRecall:
		return w.recall(args[0])
	case sema.WalkFind:
		return w.find(args[0])
	case sema.WalkDefine:
		return w.define(args[0], args[1:][:object.MaxDefinitionWords], args[1+object.MaxDefinitionWords:])
	}
	w.effect(n, args)
	return w.Const(0)
}

func (w *walkerRun) effect(n *sema.Node, args []*ssa.Value) {
	r := w.runtime
	switch sema.WalkCall(n.Int) { //nolint:exhaustive // the others have results
	case sema.WalkSet:
		w.Store(r.words, n.Size*types.WordSize, types.WordSize, args[0])
	case sema.WalkRemember:
		w.remember(args[0], args[1])
	case sema.WalkPush:
		w.pushFunction(args[0], args[1])
	case sema.WalkDrop:
		w.count.set(w.Max(w.Immediate(ssa.OpSub, w.count.get(), 1), w.Const(0)))
	case sema.WalkResume:
		w.ip.set(args[0])
		w.sp.set(args[1])
		w.fp.set(args[2])
		w.returns.set(w.Const(1))
		w.known.set(w.Const(0))
		r.ended.set(w.Const(0))
		fallthrough
	case sema.WalkAgain:
		// A push that found no room has already ended the walk.
		r.next.set(w.Max(r.next.get(), w.Const(runWalkerAgain)))
	case sema.WalkStop:
		r.next.set(w.Const(stopWalking))
	case sema.WalkIncomplete:
		w.note(int64(walkerFailed + w.index))
	}
}

func (w *walkerRun) pushFunction(number, position *ssa.Value) {
	done := w.NewBlock()
	w.If(w.isFull(), func() {
		w.note(walkTooDeep)
		w.runtime.next.set(w.Const(stopWalking))
		w.Jump(done)
	})
	w.If(w.Not(number), func() {
		w.note(int64(walkerFailed + w.index))
		w.Jump(done)
	})
	w.push(w.Binary(ssa.OpOr, w.Immediate(ssa.OpShl, number, object.FrameOffsetBits), w.Extend(position, object.FrameOffsetBits, false)))
	w.Start(done)
}

// threadPointer reads the kernel's copy of the register. On arm64 that is from the thread's creation
// or its last context switch, so a program's first thread lacks it for a moment after the exec.
func (w *walkerRun) threadPointer() *ssa.Value {
	if w.onAMD64() {
		return w.OwnInteger(w.Kernel.Arch.ThreadPointer...)
	}
	return w.OwnInteger("thread", "uw", "tp_value")
}

func (w *walkerRun) readOrZero(to *ssa.Value, size int, from *ssa.Value) {
	if w.Hook.Iterates() { // There a read may fail before it has reached the helper, which clears its target.
		w.zero(memoryRef{to, 0}, types.RoundUp(size))
	}
	w.readStack(to, w.Const(int64(size)), from)
}

// hash returns a hash of the process's memory that is not 0, or 0 if the memory cannot be read.
func (w *walkerRun) hash(seed, address, length *ssa.Value) *ssa.Value {
	const chunkSize, longest = 128, 64 << 10
	sum, length := w.newCell(w.Mix(seed, length)), w.clamp(length, longest)
	w.Loop(w.Const(longest/chunkSize), func(iteration *ssa.Value) {
		offset := w.Immediate(ssa.OpMul, iteration, chunkSize)
		left, chunk := w.Binary(ssa.OpSub, length, offset), w.Zeroed(chunkSize)
		w.If(w.readStack(chunk, w.Bound(w.Min(left, w.Const(chunkSize)), chunkSize), w.Binary(ssa.OpAdd, address, offset)), func() {
			sum.set(w.Const(0))
			w.Return(1)
		})
		var words []*ssa.Value
		for i := 0; i < chunkSize; i += types.WordSize {
			words = append(words, w.Load(chunk, i, types.WordSize))
		}
		hash := w.Mix(sum.get(), words...)
		sum.set(w.Binary(ssa.OpOr, hash, w.Not(hash)))
		w.leaveLoopIf(w.Immediate(ssa.OpLe, left, chunkSize))
	})
	return sum.get()
}

func (u *Unit) functionNumbers() *object.Map {
	return u.mapFor(mapKey{role: object.FunctionNumbers}, func() *object.Map {
		return &object.Map{
			Name: "functions", Type: object.Hash, OnDemand: true,
			KeySize: 2 * types.WordSize, ValueSize: types.WordSize, MaxEntries: object.MaxFunctions,
		}
	})
}

func (w *walkerRun) functionKey(key *ssa.Value) *ssa.Value {
	return w.Spill(w.Const(int64(w.index)), key)
}

// stored returns the number that the map has for a key, or else what otherwise returns.
func (w *walkerRun) stored(key *ssa.Value, otherwise func() *ssa.Value) *ssa.Value {
	done, missing := w.NewScalarBlock(1), w.NewBlock()
	w.Jump(done, w.Load(w.Lookup(w.Map(w.functionNumbers()), w.functionKey(key), missing), 0, types.WordSize))
	w.Start(missing)
	w.Start(done, otherwise())
	return done.Params[0]
}

// store tries to give a key a number, and returns the number to use. That is another CPU's if that
// was first. In an interrupt the kernel has memory for only a few new entries, and the first stack
// of a profile needs many. So the number also goes in the cache, from where find stores it later.
func (w *walkerRun) store(key, number *ssa.Value) *ssa.Value {
	w.Update(w.Map(w.functionNumbers()), w.functionKey(key), w.Spill(number), UpdateNew)
	return w.stored(key, func() *ssa.Value {
		w.remember(w.unstoredKey(key), number)
		return number
	})
}

func (w *walkerRun) unstoredKey(key *ssa.Value) *ssa.Value {
	return w.Mix(key, w.Const(int64(w.index)))
}

func (w *walkerRun) find(key *ssa.Value) *ssa.Value {
	return w.stored(key, func() *ssa.Value {
		done, number := w.NewScalarBlock(1), w.recall(w.unstoredKey(key))
		w.JumpIf(w.Not(number), done, number)
		w.Start(done, w.store(key, number))
		return done.Params[0]
	})
}

func (w *walkerRun) remember(key, word *ssa.Value) { w.cachePut(walkerCache(), w.Mix(key), key, word) }

func (w *walkerRun) recall(key *ssa.Value) *ssa.Value {
	words, hit := w.cacheGet(walkerCache(), w.Mix(key), key)
	return w.Keep(hit, words[0])
}

// define reports a function to the host, and only then stores its number. So the host has the
// definition of each number that is on a stack. Parts has an address and a length for each part.
func (w *walkerRun) define(key *ssa.Value, words, parts []*ssa.Value) *ssa.Value {
	done, none, ring := w.NewScalarBlock(1), w.Const(0), w.Map(w.codeReports())
	// The check for room comes first, so that a full ring does not use up numbers. It leaves the last
	// part of the ring to reports of new code.
	w.JumpIf(w.Binary(ssa.OpULt, w.Const(codeReportsSize*7/8), w.Call(asm.FnRingbufQuery, ring, w.Const(availableData))), done, none)
	given := w.FetchAdd(w.Global(w.codeState(), object.FunctionsGiven), w.Const(1))
	w.JumpIf(w.Binary(ssa.OpULe, w.Const(object.MaxFunctions), given), done, none)
	number := w.Immediate(ssa.OpAdd, given, int64(object.CodeAnonymous+1))

	room := len(parts) / 2 * object.MaxPartSize
	record, used := w.NewSlot(object.DefinitionParts+room), w.Const(0)
	w.zero(memoryRef{record, 0}, object.DefinitionParts)
	store := func(offset int, word *ssa.Value) { w.Store(record, offset, types.WordSize, word) }
	store(object.DefinitionCode, number)
	store(object.DefinitionPID, w.PID())
	store(object.DefinitionRuntime, w.entry(object.RuntimeCode))
	store(object.DefinitionBias, w.runtime.bias.get())
	for i, word := range words {
		store(object.DefinitionWords+i*types.WordSize, word)
	}
	for i := range len(parts) / 2 {
		to, length := w.Index(w.Offset(record, object.DefinitionParts), used, i*object.MaxPartSize), w.clamp(parts[2*i+1], object.MaxPartSize)
		length = w.Keep(w.Not(w.readStack(to, w.Bound(length, object.MaxPartSize), parts[2*i])), length)
		store(object.DefinitionLengths+i*types.WordSize, length)
		used = w.Binary(ssa.OpAdd, used, length)
	}
	size := w.Bound(w.Immediate(ssa.OpAdd, used, object.DefinitionParts), object.DefinitionParts+room)
	w.JumpIf(w.Call(asm.FnRingbufOutput, ring, record, size, w.Const(forceWakeUp)), done, none)
	w.Start(done, w.store(key, number))
	return done.Params[0]
}
