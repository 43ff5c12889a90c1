package lower

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// maxPreallocated is the size in bytes up to which a hash map is preallocated. Only in such a map
// can an update never fail for lack of memory.
const maxPreallocated = 64 << 20

// Hash describes a hash map.
func (u *Unit) Hash(name string, typ object.MapType, keySize, valueSize, capacity int) *object.Map {
	copies := 1
	if typ == object.PerCPUHash {
		copies = u.Kernel.CPUs
	}
	return &object.Map{
		Name: name, Type: typ, KeySize: keySize, ValueSize: valueSize, MaxEntries: capacity,
		OnDemand: typ != object.LRUHash && capacity > maxPreallocated/(keySize+copies*valueSize),
	}
}

// stateMap adds all of a state's maps to the object, and returns its StateMap and the tiers behind it.
func (u *Unit) stateMap(state *capture.State) tiers {
	shape := u.shapes[state]
	if state.Kind.IsAggregation() {
		if short, worthwhile := object.ShortKey(shape.Key); worthwhile {
			u.generations(object.ShortKeys, state, short)
		}
		return u.generations(object.StateMap, state, shape.Key)
	}
	return u.tiers(object.StateMap, state, func() *object.Map {
		switch {
		case state.Kind == capture.Shared:
			m := oneValue(state.Name, shape.Value.EntrySize())
			m.Mapped = true
			return m
		case state.LRU:
			return u.lruHash(state, shape.Key.EntrySize(), shape.Value.EntrySize())
		}
		return u.Hash(state.Name, object.Hash, shape.Key.EntrySize(), shape.Value.EntrySize(), u.capacity(state))
	})
}

// An entry is a map and one of its keys.
type entry struct {
	handle, key *ssa.Value
}

// A stateKey is a map() and one of its keys.
type stateKey struct {
	tiers
	key *ssa.Value
}

func (f *function) stateOp(n *sema.Node) value {
	shape, t := f.shapes[n.State], f.stateMap(n.State)
	if n.State.Kind == capture.Shared {
		record := memoryRef{f.Global(t.first, 0), 0}
		if n.Op == sema.OpGet {
			return f.load(f.fieldAt(record, shape.Value, n.Path, nil))
		}
		return f.change(n, func(*ssa.Block) memoryRef { return record })
	}
	e := stateKey{t, f.inSlot(shape.Key, f.arg(n, 0), 0)}
	switch {
	case n.Op == sema.OpGet:
		return f.orNil(n.Type, func(missing *ssa.Block) value { return f.view(memoryRef{f.valueOf(e, missing), 0}, shape.Value) })
	case n.Op == sema.OpSet && len(n.Path) == 0:
		f.setEntry(n, e)
	case n.Const != nil:
		f.increaseEntry(n, e)
	default:
		return f.change(n, func(missing *ssa.Block) memoryRef { return memoryRef{f.valueOf(e, missing), 0} })
	}
	return value{}
}

// valueOf returns a pointer to a key's value, or jumps to missing.
func (p *Program) valueOf(e stateKey, missing *ssa.Block) *ssa.Value {
	if e.overflow == nil {
		return p.Lookup(p.Map(e.first), e.key, missing)
	}
	found := p.NewBlock(ssa.MapValue)
	p.jumpIfFound(p.Map(e.first), e.key, found)
	p.ifOverflowed(e.tiers, func() {
		p.jumpIfFound(p.Map(e.overflow), e.key, found)
		p.jumpIfFound(p.Map(e.reserve), e.key, found)
	})
	p.Jump(missing)
	p.Start(found)
	return found.Params[0]
}

func (p *Program) lookUp(e entry, result, stored types.Type) value {
	return p.orNil(result, func(missing *ssa.Block) value {
		return p.view(memoryRef{p.Lookup(e.handle, e.key, missing), 0}, stored)
	})
}

// fieldAt returns the place and the type of the field at path. It jumps to missing if a record on
// the way is nil.
func (p *Program) fieldAt(at memoryRef, t types.Type, path []types.Key, missing *ssa.Block) (memoryRef, types.Type) {
	for _, key := range path {
		i := t.FieldIndex(key)
		if i < 0 {
			p.Jump(missing)
			return at, types.Type{}
		}
		if t.PayloadOffset() != 0 {
			p.JumpIf(p.Immediate(ssa.OpNe, p.Load(at.base, at.offset, 1), int64(types.TagPayload)), missing)
		}
		at, t = at.plus(t.FieldOffset(i)), t.Fields[i].Type
	}
	return at, t
}

// change applies an OpSet or OpIncrease to an existing value. Its result is true if that value does
// not exist.
func (f *function) change(n *sema.Node, find func(missing *ssa.Block) memoryRef) value {
	missing, done, v := f.NewBlock(), f.NewScalarBlock(1), f.arg(n, len(n.Args)-1)
	at, t := f.fieldAt(find(missing), f.shapes[n.State].Value, n.Path, missing)
	if n.Op == sema.OpSet {
		f.store(at, t, v)
	} else {
		f.increase(at, t, v.word)
	}
	f.Jump(done, f.Const(0))
	f.Start(missing)
	f.Start(done, f.Const(1))
	return f.boolean(done.Params[0])
}

func (p *Program) increase(at memoryRef, t types.Type, amount *ssa.Value) {
	p.Atomic(ssa.OpAtomicAdd, at.base, at.offset+t.PayloadOffset(), amount)
	if t.PayloadOffset() != 0 {
		p.Store(at.base, at.offset, types.WordSize, p.Const(int64(types.TagPayload)))
	}
}

func (f *function) setEntry(n *sema.Node, e stateKey) {
	v, done, deleting := f.arg(n, 1), f.NewBlock(), f.NewBlock()
	if v.Nil {
		f.JumpIf(f.hasTag(v, types.TagNil), deleting)
	}
	if !v.NotNil().IsEmpty() {
		f.sizeReserve(n, e.tiers)
		f.put(e, f.inSlot(f.shapes[e.state].Value, v, 0), done)
	}
	f.Jump(done)
	f.Start(deleting)
	// Delete from the later tiers first, so that no reader sees an older value that one of them
	// still holds.
	f.ifOverflowed(e.tiers, func() {
		f.Delete(f.Map(e.reserve), e.key)
		f.Delete(f.Map(e.overflow), e.key)
	})
	f.Delete(f.Map(e.first), e.key)
	f.Start(done)
}

// put stores a key's value. It either jumps to done or falls through.
func (p *Program) put(e stateKey, inSlot *ssa.Value, done *ssa.Block) {
	store := func(tier *object.Map, flags int64) *ssa.Value { return p.Update(p.Map(tier), e.key, inSlot, flags) }
	if e.overflow == nil {
		status := store(e.first, UpdateAny)
		p.If(status, func() { p.countRefusal(e.tiers, status) })
		return
	}
	// Once the first tier has been full, it takes no new key, because a later tier may have that
	// key already.
	const updateExisting, errMissing = 2, -2
	refused := p.NewScalarBlock(1)
	flags := p.Immediate(ssa.OpMul, p.hasOverflowed(e.tiers), updateExisting)
	status := p.Extend(p.Call(asm.FnMapUpdateElem, p.Map(e.first), e.key, inSlot, flags), 32, true)
	p.JumpIf(p.Not(status), done)
	noRoom := p.Binary(ssa.OpOr, p.Immediate(ssa.OpEq, status, errTooBig), p.Immediate(ssa.OpEq, status, errMissing))
	p.JumpIf(p.Not(noRoom), refused, status)
	p.markOverflowed(e.tiers)
	status = store(e.overflow, UpdateAny)
	p.JumpIf(p.Not(status), done)
	p.JumpIf(store(e.reserve, UpdateAny), refused, status)
	// Replacing a value takes memory too, so the overflow may still have the old one.
	p.Delete(p.Map(e.overflow), e.key)
	p.Jump(done)
	p.Start(refused)
	p.countRefusal(e.tiers, refused.Params[0])
}

func (f *function) increaseEntry(n *sema.Node, e stateKey) {
	t, amount, start := f.shapes[n.State].Value, f.word(n, 1), int64(n.Const.(capture.Int))
	found, done := f.NewBlock(ssa.MapValue), f.NewBlock()
	first := func() *ssa.Value {
		return f.inSlot(t, f.wordValue(types.Integer(), f.Immediate(ssa.OpAdd, amount, start)), 0)
	}
	f.sizeReserve(n, e.tiers)
	f.jumpIfFound(f.Map(e.first), e.key, found)
	if e.overflow == nil {
		f.addOrRefuse(e.tiers, f.Map(e.first), e.key, first(), done, found)
	} else {
		inReserve, added, later, inSlot := f.NewBlock(ssa.MapValue), f.NewBlock(), f.NewBlock(), first()
		f.ifOverflowed(e.tiers, func() {
			f.jumpIfFound(f.Map(e.overflow), e.key, found)
			f.jumpIfFound(f.Map(e.reserve), e.key, inReserve)
			f.Jump(later)
		})
		status := f.tryAdd(f.Map(e.first), e.key, inSlot, added, found)
		// Other CPUs have added the key and deleted it again. That is no reason to move on from the
		// first tier, so try once more.
		f.If(f.Immediate(ssa.OpEq, status, ErrExists), func() { f.tryAdd(f.Map(e.first), e.key, inSlot, added, found) })
		f.markOverflowed(e.tiers)
		f.Start(later)
		status = f.tryAdd(f.Map(e.overflow), e.key, inSlot, added, found)
		f.tryAdd(f.Map(e.reserve), e.key, inSlot, added, inReserve)
		f.countRefusal(e.tiers, status)
		f.Jump(done)
		f.Start(inReserve)
		f.increase(memoryRef{inReserve.Params[0], 0}, t, amount)
		f.Start(added)
		f.ifOverflowed(e.tiers, func() {
			f.mergeTiers(e, e.reserve, e.overflow, t.PayloadOffset(), start)
			f.mergeTiers(e, e.overflow, e.first, t.PayloadOffset(), start)
		})
		f.Jump(done)
	}
	f.Start(found)
	f.increase(memoryRef{found.Params[0], 0}, t, amount)
	f.Start(done)
}

// mergeTiers repairs the case that two CPUs add one key at the same time, each to a different tier.
// Readers see only the value in the earlier tier, so it moves what the hidden value has gained
// since start over to that one. If the hidden value changes meanwhile, the CPU that changed it does
// the move.
func (p *Program) mergeTiers(e stateKey, hidden, seen *object.Map, offset int, start int64) {
	done := p.NewBlock()
	to := p.Lookup(p.Map(seen), e.key, done)
	from := p.Lookup(p.Map(hidden), e.key, done)
	word := p.Load(from, offset, types.WordSize)
	p.JumpIf(p.Binary(ssa.OpNe, p.CompareExchange(from, offset, word, p.Const(start)), word), done)
	p.Atomic(ssa.OpAtomicAdd, to, offset, p.Immediate(ssa.OpSub, word, start))
	p.Start(done)
}

func (f *function) tableGet(n *sema.Node) value {
	table := n.Table
	if f.tables[table] == nil {
		f.tables[table] = f.tableMap(table)
	}
	return f.lookUp(entry{f.Map(f.tables[table]), f.inSlot(table.Key, f.arg(n, 0), 0)}, n.Type, table.Value)
}

// tableMap returns the map for a captured table. Tables with the same entries share one.
func (u *Unit) tableMap(table *sema.Table) *object.Map {
	encode := func(t *types.Type, v capture.Value) []byte {
		memory := make([]byte, t.EntrySize())
		if err := capture.Encode(types.Datum{Type: t, Memory: memory}, v); err != nil {
			panic(err) // the types were made from these values
		}
		return memory
	}
	var contents []object.MapEntry
	var identity []byte
	for _, e := range table.Entries {
		encoded := object.MapEntry{Key: encode(&table.Key, e.Key), Value: encode(&table.Value, e.Value)}
		contents, identity = append(contents, encoded), append(append(identity, encoded.Key...), encoded.Value...)
	}
	identity = fmt.Append(identity, table.Key.EntrySize(), table.Value.EntrySize())
	return u.mapFor(mapKey{role: object.Private, contents: string(identity)}, func() *object.Map {
		m := u.Hash("table", object.Hash, table.Key.EntrySize(), table.Value.EntrySize(), len(contents))
		m.Contents = contents
		return m
	})
}
