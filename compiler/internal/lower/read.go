package lower

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

func (p *Program) spaceOf(n *sema.Node) ssa.Space {
	if p.Hook.Iterates() { // the only user memory here is gtr's own
		return ssa.KernelSpace
	}
	return [...]ssa.Space{sema.KernelSpace: ssa.KernelSpace, sema.UserSpace: ssa.UserSpace, sema.EitherSpace: ssa.EitherSpace}[n.Space]
}

func (f *function) read(n *sema.Node) value {
	address, space, t := f.word(n, 0), f.spaceOf(n), n.Type
	switch n.Op {
	case sema.OpPeek:
		return f.wordValue(t, f.Peek(space, address, n.Int, n.Size))
	case sema.OpFailed:
		if n.Args[0].Op == sema.OpPeek {
			return f.boolean(f.Not(f.Peeked(address)))
		}
		return f.arg(n, 0)
	case sema.OpReadString:
		size := f.Const(int64(t.Cap + overread))
		if len(n.Args) > 1 {
			size = f.Bound(f.Immediate(ssa.OpAdd, f.clamp(f.word(n, 1), t.Cap+1), 1), t.Cap+overread)
		}
		return f.readString(t, space, address, size)
	case sema.OpReadChars:
		return f.readChars(t, space, address)
	case sema.OpReadArray:
		return f.readBytes(t, space, address, f.Const(int64(t.Cap)))
	case sema.OpReadBuffer:
		return f.readBuffer(t, space, address, f.word(n, 1))
	case sema.OpCopy:
		return f.copyData(t, space, address, f.word(n, 1))
	case sema.OpPageIn:
		f.pageIn(address, n.Int)
		return f.arg(n, 0)
	case sema.OpRawRecord:
		return f.rawRecord(t, n.Int, f.word(n, 0))
	case sema.OpArgv:
		return f.argv(t, space, address)
	}
	return f.path(t, address, f.word(n, 1))
}

// countLost counts a loss if a string could not be read or was truncated. Reading NULL is not a
// loss.
func (p *Program) countLost(v value, address *ssa.Value) {
	unread := p.Not(p.truthy(v))
	p.If(p.Binary(ssa.OpOr, unread, v.cut), func() {
		p.countBy(p.loss(object.Strings, "could not be read",
			"a page that the process has not touched cannot be read at a call's entry; read it at the return"),
			p.Binary(ssa.OpAnd, unread, p.Immediate(ssa.OpNe, address, 0)))
		p.countBy(p.loss(object.Strings, fmt.Sprintf("cut at %d bytes", v.Cap),
			fmt.Sprintf(p.remedy("give a greater max, up to %d, as in str(p, %[1]d)", "set a greater max_strlen, up to %d"), types.MaxString)), v.cut)
	})
}

// readWithPageFaults runs read and returns its status. If the read fails in a program that may sleep, it
// faults in the page of the first byte and tries again, and then does the same for the last byte.
func (p *Program) readWithPageFaults(space ssa.Space, address, size *ssa.Value, read func() *ssa.Value) *ssa.Value {
	status := read()
	if !p.MaySleep || space == ssa.KernelSpace {
		return status
	}
	done := p.NewScalarBlock(1)
	for _, touched := range []*ssa.Value{address, p.Immediate(ssa.OpSub, p.Binary(ssa.OpAdd, address, size), 1)} {
		p.JumpIf(p.Binary(ssa.OpLe, p.Const(0), status), done, status)
		p.Call(asm.FnCopyFromUser, p.Spill(p.Const(0)), p.Const(1), touched)
		status = read()
	}
	p.Start(done, status)
	return done.Params[0]
}

// overread is how many bytes beyond its Cap are read of a string: one to tell whether it is
// truncated, and one for the NUL that the helper always writes.
const overread = 2

// stringFromSlot makes a string from a slot that has length bytes. If length is one more than t.Cap, the
// string is truncated.
func (p *Program) stringFromSlot(t types.Type, slot, length, ok *ssa.Value) value {
	p.Store(slot, t.Cap, 1, p.Const(0))
	cut := p.Immediate(ssa.OpShr, p.Binary(ssa.OpSub, p.Const(int64(t.Cap)), length), 63)
	return p.presentIf(ok, p.buffer(t, slot, p.Binary(ssa.OpSub, length, cut), cut))
}

// lengthRead converts the status of a helper that reads a string to the string's length, and to 1
// if the read succeeded.
func (p *Program) lengthRead(status *ssa.Value) (length, ok *ssa.Value) {
	length = p.Immediate(ssa.OpSub, status, 1)
	return p.notNegative(length), p.Immediate(ssa.OpXor, p.Immediate(ssa.OpShr, length, 63), 1)
}

// readString reads at most size bytes, which include the NUL.
func (p *Program) readString(t types.Type, space ssa.Space, address, size *ssa.Value) value {
	slot := p.Zeroed(t.Cap + overread)
	length, ok := p.lengthRead(p.readWithPageFaults(space, address, size, func() *ssa.Value { return p.ReadString(space, slot, size, address) }))
	v := p.stringFromSlot(t, slot, length, ok)
	p.countLost(v, address)
	return v
}

func (p *Program) readChars(t types.Type, space ssa.Space, address *ssa.Value) value {
	slot := p.Zeroed(t.Cap + 1)
	length, ok := p.lengthRead(p.ReadString(space, slot, p.Const(int64(t.Cap+1)), address))
	return p.presentIf(ok, p.buffer(t, slot, length, p.Const(0)))
}

func (p *Program) readBytes(t types.Type, space ssa.Space, address, length *ssa.Value) value {
	slot := p.Zeroed(t.Cap)
	status := p.readWithPageFaults(space, address, length, func() *ssa.Value { return p.Read(space, slot, p.Bound(length, t.Cap), address) })
	ok := p.Binary(ssa.OpLe, p.Const(0), status)
	return p.presentIf(ok, p.buffer(t, slot, p.Keep(ok, length), p.Const(0)))
}

func (p *Program) readBuffer(t types.Type, space ssa.Space, address, wanted *ssa.Value) value {
	v := p.readBytes(t, space, address, p.clamp(wanted, t.Cap))
	ok := p.truthy(v)
	v.cut = p.Binary(ssa.OpAnd, ok, p.Binary(ssa.OpLt, p.Const(int64(t.Cap)), wanted))
	p.countLost(v, address)
	// A negative length is usually the error result of a call. It gives nil, and is not a loss.
	return p.presentIf(p.Binary(ssa.OpAnd, ok, p.Binary(ssa.OpLe, p.Const(0), wanted)), v)
}

// rawRecord copies a tracepoint's record. While programs run, the record's first word does not yet
// hold what perf will see there, so it is filled in here: the event's id, and the thread's id in
// the initial namespace.
func (p *Program) rawRecord(t types.Type, id int64, length *ssa.Value) value {
	v := p.as(t, p.readBuffer(t.OrNil(), ssa.KernelSpace, p.Address(p.Context()), length))
	p.Store(v.data, 0, types.WordSize, p.Immediate(ssa.OpOr, p.Immediate(ssa.OpShl, p.Query(asm.FnGetCurrentPidTgid), 32), id))
	return v
}

// A stringBuilder tracks the length of a string that a loop builds. The length is -1 once a read has
// failed.
type stringBuilder struct {
	*Program
	state *ssa.Value
}

func (g stringBuilder) length() *ssa.Value { return g.Load(g.state, 0, types.WordSize) }

func (g stringBuilder) setLength(length *ssa.Value) { g.Store(g.state, 0, types.WordSize, length) }

func (g stringBuilder) stopIf(cond *ssa.Value) { g.If(cond, func() { g.Return(1) }) }

func (g stringBuilder) failIf(cond *ssa.Value) {
	g.If(cond, func() {
		g.setLength(g.Const(-1))
		g.Return(1)
	})
}

func (g stringBuilder) peek(space ssa.Space, address *ssa.Value, offset int64, size int) *ssa.Value {
	word := g.Peek(space, address, offset, size)
	g.failIf(g.Not(g.Peeked(word)))
	return word
}

func (p *Program) argv(t types.Type, space ssa.Space, array *ssa.Value) value {
	return p.joinStrings(t, space, array, func(g stringBuilder, iteration, _ *ssa.Value) *ssa.Value {
		return p.userPointer(array, iteration, func(address *ssa.Value, size int) *ssa.Value { return g.peek(space, address, 0, size) })
	})
}

// commandLine reads the current process's arguments. They follow each other in its memory, so each starts as far from
// the first as it does in the result.
func (p *Program) commandLine(t types.Type) value {
	mm := p.Field(p.Task(), "task_struct", "mm")
	first, end := p.Field(mm, "mm_struct", "arg_start"), p.Field(mm, "mm_struct", "arg_end")
	return p.joinStrings(t, ssa.UserSpace, first, func(_ stringBuilder, _, start *ssa.Value) *ssa.Value {
		address := p.Binary(ssa.OpAdd, first, start)
		return p.Keep(p.Binary(ssa.OpULt, address, end), address)
	})
}

// joinStrings joins strings with spaces. addressOf returns the address of the one that will be at start in the result,
// or 0 after the last. If origin is 0, a failure is no loss.
func (p *Program) joinStrings(t types.Type, space ssa.Space, origin *ssa.Value, addressOf func(g stringBuilder, iteration, start *ssa.Value) *ssa.Value) value {
	room := t.Cap + overread
	slot, g := p.Zeroed(room), stringBuilder{p, p.Spill(p.Const(0))}
	p.Loop(p.Const(int64(room)), func(iteration *ssa.Value) {
		start := p.Binary(ssa.OpAdd, g.length(), p.Immediate(ssa.OpNe, iteration, 0))
		next := addressOf(g, iteration, start)
		g.stopIf(p.Not(next))
		// In the first iteration, the string overwrites this space.
		p.Store(p.Index(slot, g.length(), room), 0, 1, p.Const(' '))
		left := p.Bound(p.Binary(ssa.OpSub, p.Const(int64(room)), start), room)
		length, ok := p.lengthRead(p.ReadString(space, p.Index(slot, start, room), left, next))
		g.failIf(p.Not(ok))
		end := p.Binary(ssa.OpAdd, start, length)
		g.setLength(end)
		g.stopIf(p.Binary(ssa.OpLt, p.Const(int64(t.Cap)), end))
	})
	length := g.length()
	ok := p.Binary(ssa.OpLe, p.Const(0), length)
	p.If(p.Not(ok), func() { p.zero(memoryRef{slot, 0}, slot.Slot.Size) })
	v := p.stringFromSlot(t, slot, p.notNegative(length), ok)
	p.countLost(v, origin)
	return v
}
