package lower

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// This file finds holders and adds records to them. holdcall.go begins and ends their calls, and
// package object describes the method.
//
// Only the holder's own thread writes to its buffer, so that needs no atomic operation. But an
// interrupt can come between any two instructions. If it finds HolderWriting set, it sends its
// record to the host. Other CPUs always do, and only add to the holder's counts.

// maxBuffered is the longest record that goes into a holder's buffer. The verifier wants that much
// room behind the last place at which an entry might start.
const maxBuffered = 1<<12 - 1

func (u *Unit) holders() *object.Map {
	return u.mapFor(mapKey{role: object.Holders}, func() *object.Map {
		return u.Hash("holders", object.Hash, types.WordSize, object.HolderSize, object.MaxHolders)
	})
}

func (u *Unit) holdBuffers() *object.Map {
	const least, most, perCPU = 128, 1024, 4
	return u.mapFor(mapKey{role: object.HoldBuffers}, func() *object.Map {
		return &object.Map{
			Name: "held", Type: object.Array, Mapped: true, KeySize: 4,
			ValueSize:  types.RoundUp(object.HoldBufferEntries + object.HoldBufferSize + object.EntryRecord + maxBuffered),
			MaxEntries: min(max(least, 1<<bits.Len(uint(perCPU*u.Kernel.CPUs-1))), most),
		}
	})
}

// bufferRoom returns how many bytes of a buffer may be used. They must fit a ring as one envelope.
func (u *Unit) bufferRoom() int { return min(object.HoldBufferSize, u.RingSize/4) - 1 }

// A holder is an entry of the Holders map.
type holder struct {
	*Program
	key, state *ssa.Value
}

func (h holder) get(offset int) *ssa.Value { return h.Load(h.state, offset, types.WordSize) }

func (h holder) set(offset int, v *ssa.Value) { h.Store(h.state, offset, types.WordSize, v) }

// threadKey returns the key of a task, or of the current one if task is nil. The kernel reuses a
// task's address, and the entry of a task that ended inside a call stays for a while. So the key
// includes the task's start time.
func (p *Program) threadKey(task *ssa.Value) *ssa.Value {
	if task == nil {
		return p.Mix(p.Task(), p.currentID(sema.OpThreadStart))
	}
	return p.Mix(task, p.taskID(sema.OpThreadStart, task))
}

// goroutineKey is like threadKey for the goroutine that a task is running. If it is not in Go code,
// the register holds something else, and no holder has that key.
func (p *Program) goroutineKey(task *ssa.Value) *ssa.Value {
	register, g := p.Kernel.Arch.Goroutine, p.Const(0)
	switch {
	case task == nil && p.Hook.InUserCode():
		g = p.ContextWord(register)
	case task == nil && p.Hook.IsSyscall():
		g = p.SyscallRegister(register, types.WordSize)
	case task == nil && p.Kernel.KnowsTypes:
		g = p.TypedField(ssa.UserRegisters, register, types.WordSize)
	case p.Kernel.KnowsTypes:
		// The user registers are at the same place in every task's kernel stack.
		distance := p.Binary(ssa.OpSub, p.UserRegistersAddress(), p.Field(p.Query(asm.FnGetCurrentTask), "task_struct", "stack"))
		g = p.Peek(ssa.KernelSpace, p.Binary(ssa.OpAdd, p.Field(task, "task_struct", "stack"), distance), register, types.WordSize)
	}
	if task == nil {
		task = p.Task()
	}
	return p.Mix(g, p.taskID(sema.OpProcessStart, task), p.Field(task, "task_struct", "tgid"))
}

// holderAt returns the holder with a key, or jumps to missing.
func (p *Program) holderAt(key *ssa.Value, missing *ssa.Block) holder {
	h := holder{p, key, p.Lookup(p.Map(p.holders()), p.Spill(key), missing)}
	p.JumpIf(p.Not(h.get(object.HolderDepth)), missing)
	return h
}

// holderOf returns the holder of a task, or of the current one if task is nil. If there is none, it
// jumps to missing.
func (p *Program) holderOf(task *ssa.Value, missing *ssa.Block) holder {
	if task == nil && !p.firesInTask() {
		p.Jump(missing)
	}
	if p.Holding < object.HoldsByGoroutine {
		return p.holderAt(p.threadKey(task), missing)
	}
	byThread, chosen := p.NewBlock(), p.NewScalarBlock(1)
	p.Jump(chosen, p.holderAt(p.goroutineKey(task), byThread).key)
	p.Start(byThread)
	p.Start(chosen, p.threadKey(task))
	return p.holderAt(chosen.Params[0], missing)
}

// firesInTask reports whether a firing is part of what the current task does. An iterator's is not,
// nor that of a timer which is unrelated to the task that it interrupts.
func (p *Program) firesInTask() bool { return p.Hook.IsAboutTask() && !p.Hook.Iterates() }

// holdingDepth implements holding().
func (f *function) holdingDepth(n *sema.Node) value {
	var task *ssa.Value
	if len(n.Args) > 0 {
		task = f.word(n, 0)
	}
	return f.orNil(n.Type, func(missing *ssa.Block) value {
		return f.wordValue(types.Integer(), f.holderOf(task, missing).get(object.HolderDepth))
	})
}

// hold adds a record to what the current task holds, and jumps to done. It falls through if that
// task is no holder. ofSpan says that the record comes from a function of a holding span.
func (p *Program) hold(r *packedRecord, ofSpan bool, done *ssa.Block) {
	notHeld, unbuffered := p.NewBlock(), p.NewBlock()
	h := p.holderOf(nil, notHeld)
	record := p.stage(r, p.Now())
	h.addToBuffer(r, record, unbuffered)
	p.Jump(done)

	p.Start(unbuffered)
	ofOutermost := p.Const(0)
	if ofSpan {
		ofOutermost = p.Immediate(ssa.OpEq, h.get(object.HolderDepth), 1)
	}
	h.sendHeld(r, record, ofOutermost)
	p.Jump(done)
	p.Start(notHeld)
}

// emitFor adds a record to what another task holds, if that is a holder.
func (p *Program) emitFor(task *ssa.Value, record *object.Record, fields value) {
	done, r := p.NewBlock(), p.pack(record, fields)
	p.holderOf(task, done).sendHeld(r, p.stage(r, p.Const(0)), p.Const(0))
	p.Start(done)
}

// buffer returns the holder's buffer, or jumps to missing.
func (h holder) buffer(missing *ssa.Block) *ssa.Value {
	return h.Lookup(h.Map(h.holdBuffers()), h.Spill(h.Immediate(ssa.OpSub, h.get(object.HolderBuffer), 1)), missing)
}

// claimBuffer tries to get a buffer for a holder that has none. A holder starts with the same
// buffer each time, which is then likely to be in the CPU's cache. Each record that it has had to
// send makes it try another.
func (h holder) claimBuffer(failed *ssa.Block) {
	buffers := h.holdBuffers()
	index := h.Immediate(ssa.OpShr, h.Mix(h.key, h.get(object.HolderSent)), int64(64-bits.Len(uint(buffers.MaxEntries-1))))
	buffer := h.Lookup(h.Map(buffers), h.Spill(index), failed)
	h.JumpIf(h.CompareExchange(buffer, 0, h.Const(0), h.key), failed)
	h.set(object.HolderBuffer, h.Immediate(ssa.OpAdd, index, 1))
}

// entryAt returns the place of the entry that starts at an offset in a buffer.
func (p *Program) entryAt(buffer, offset *ssa.Value) *ssa.Value {
	return p.IndexWords(p.Offset(buffer, object.HoldBufferEntries), p.Immediate(ssa.OpShr, offset, 3), object.HoldBufferSize/types.WordSize-1)
}

// addToBuffer copies a staged record to the holder's buffer, or jumps to failed.
func (h holder) addToBuffer(r *packedRecord, record *ssa.Value, failed *ssa.Block) {
	h.JumpIf(h.Binary(ssa.OpOr, h.Binary(ssa.OpULt, h.Const(maxBuffered), r.size), h.get(object.HolderWriting)), failed)
	h.set(object.HolderWriting, h.Const(1))
	noRoom, done := h.NewBlock(), h.NewBlock()
	h.JumpIf(h.Not(h.get(object.HolderDepth)), noRoom) // An interrupt has just ended the call.
	h.addEntry(r, record, noRoom)
	h.set(object.HolderWriting, h.Const(0))
	h.Jump(done)

	h.Start(noRoom)
	h.set(object.HolderWriting, h.Const(0))
	h.Jump(failed)
	h.Start(done)
}

func (h holder) addEntry(r *packedRecord, record *ssa.Value, failed *ssa.Block) {
	h.If(h.Not(h.get(object.HolderBuffer)), func() { h.claimBuffer(failed) })
	buffer, before := h.buffer(failed), h.get(object.HolderBuffered)
	size := h.Immediate(ssa.OpAnd, h.Immediate(ssa.OpAdd, r.size, object.EntryRecord+types.WordSize-1), -types.WordSize)
	after := h.Immediate(ssa.OpAdd, h.Binary(ssa.OpAdd, before, size), 1<<32)
	h.JumpIf(h.Binary(ssa.OpULt, h.Const(int64(h.bufferRoom())), h.Extend(after, 32, false)), failed)

	entry := h.entryAt(buffer, h.Extend(before, 32, false))
	h.Store(entry, object.EntryLength, types.WordSize, r.size) // This clears EntryDropUntil too.
	if to := h.Offset(entry, object.EntryRecord); r.buffers == nil && r.maxSize <= maxBuffered {
		h.CopyTo(to, record, r.maxSize)
	} else {
		h.Read(ssa.KernelSpace, to, h.Bound(r.size, min(r.maxSize, maxBuffered)), record)
	}
	h.set(object.HolderBuffered, after)
}

// sendHeld sends a staged record to the host, which holds it.
func (h holder) sendHeld(r *packedRecord, record, ofOutermost *ssa.Value) {
	h.Atomic(ssa.OpAtomicAdd, h.state, object.HolderSent, h.Const(1))
	h.send(envelope{object.HoldEnvelope, ofOutermost, record, r.size, r.maxSize}, func() {
		h.Atomic(ssa.OpAtomicAdd, h.state, object.HolderLost, h.Const(1))
	})
}

// An envelope is about to be sent. It has size bytes of contents, which are at most maxSize.
type envelope struct {
	kind                  object.EnvelopeKind
	value, contents, size *ssa.Value
	maxSize               int
}

// send sends an envelope about the holder. ifFull builds the code that runs if it cannot.
func (h holder) send(e envelope, ifFull func()) {
	size := h.Const(object.EnvelopeSize)
	if e.contents != nil {
		size = h.Binary(ssa.OpAdd, size, e.size)
	}
	h.toRing(ifFull, func(ring *ssa.Value, full *ssa.Block) {
		h.sendVariable(ring, size, object.EnvelopeSize, full, func(to, dynptr *ssa.Value) {
			h.writeEnvelope(to, e.kind, h.key, e.value)
			if e.contents != nil {
				h.writeVariable(dynptr, h.Const(object.EnvelopeSize), e.contents, h.Bound(e.size, e.maxSize))
			}
		})
	})
}
