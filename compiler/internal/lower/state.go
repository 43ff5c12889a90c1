package lower

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// mostPreallocated is the size up to which a hash gets all its memory at once.
// Only then can no update fail for want of it.
const mostPreallocated = 64 << 20

// Hash describes a hash map.
func (u *Unit) Hash(name string, typ object.MapType, keySize, valueSize, capacity int) *object.Map {
	copies := 1
	if typ == object.PerCPUHash {
		copies = u.Kernel.CPUs
	}
	return &object.Map{
		Name: name, Type: typ, KeySize: keySize, ValueSize: valueSize, MaxEntries: capacity,
		OnDemand: typ != object.LRUHash && capacity > mostPreallocated/(keySize+copies*valueSize),
	}
}

func (u *Unit) stateMap(state *capture.State) *object.Map {
	shape := u.shapes[state]
	if state.Kind.IsAggregation() {
		if short, worthwhile := object.ShortKey(shape.Key); worthwhile {
			u.generations(object.ShortKeys, state, short)
		}
		return u.generations(object.StateMap, state, shape.Key)
	}
	return u.mapFor(mapKey{role: object.StateMap, state: state}, func() *object.Map {
		switch {
		case state.Kind == capture.Shared:
			m := oneValue(state.Name, shape.Value.EntrySize())
			m.Mapped = true
			return m
		case state.LRU:
			return u.Hash(state.Name, object.LRUHash, shape.Key.EntrySize(), shape.Value.EntrySize(), state.Capacity)
		}
		return u.Hash(state.Name, object.Hash, shape.Key.EntrySize(), shape.Value.EntrySize(), state.Capacity)
	})
}

// countRefusal counts an update that the kernel refused with a status.
func (p *Program) countRefusal(state *capture.State, status *ssa.Value) {
	full := p.Immediate(ssa.OpEq, status, errTooBig)
	remedy := fmt.Sprintf("give it more room than %d keys, as in %s{capacity = %d}", state.Capacity, state.Kind, 10*state.Capacity)
	if state.Kind == capture.Map {
		remedy += ", delete the keys that are done with, or let old ones go: map{lru = true}"
	} else {
		remedy += ", or drain it at intervals"
	}
	p.countBy(p.loss(object.MapUpdates, fmt.Sprintf("'%s' was full", state.Name), remedy), full)
	p.countBy(p.loss(object.MapUpdates, fmt.Sprintf("the kernel was out of memory for '%s', or busy with the same key", state.Name), ""), p.Not(full))
}

// An entry is a map and one of its keys.
type entry struct {
	handle, key *ssa.Value
}

func (f *function) stateOp(n *sema.Node) value {
	shape, m := f.shapes[n.State], f.stateMap(n.State)
	if n.State.Kind == capture.Shared {
		record := spot{f.Global(m, 0), 0}
		if n.Op == sema.OpGet {
			return f.load(f.fieldAt(record, shape.Value, n.Path, nil))
		}
		return f.change(n, func(*ssa.Block) spot { return record })
	}
	e := entry{f.Map(m), f.image(shape.Key, f.arg(n, 0), 0)}
	switch {
	case n.Op == sema.OpGet:
		return f.lookUp(e, n.Type, shape.Value)
	case n.Op == sema.OpSet && len(n.Path) == 0:
		f.setEntry(n.State, e, f.arg(n, 1))
	case n.Const != nil:
		f.increaseEntry(n, e)
	default:
		return f.change(n, func(missing *ssa.Block) spot { return spot{f.Lookup(e.handle, e.key, missing), 0} })
	}
	return value{}
}

func (p *Program) lookUp(e entry, result, stored types.Type) value {
	return p.orNil(result, func(missing *ssa.Block) value {
		return p.view(spot{p.Lookup(e.handle, e.key, missing), 0}, stored)
	})
}

// fieldAt follows a path, and leaves for missing where it finds no record.
func (p *Program) fieldAt(at spot, t types.Type, path []types.Key, missing *ssa.Block) (spot, types.Type) {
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

// change is OpSet or OpIncrease in place. It gives whether there was no such place.
func (f *function) change(n *sema.Node, find func(missing *ssa.Block) spot) value {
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

func (p *Program) increase(at spot, t types.Type, amount *ssa.Value) {
	p.Atomic(ssa.OpAtomicAdd, at.base, at.offset+t.PayloadOffset(), amount)
	if t.PayloadOffset() != 0 {
		p.Store(at.base, at.offset, types.WordSize, p.Const(int64(types.TagPayload)))
	}
}

func (p *Program) setEntry(state *capture.State, e entry, v value) {
	done, deleting := p.NewBlock(), p.NewBlock()
	if v.Nil {
		p.JumpIf(p.hasTag(v, types.TagNil), deleting)
	}
	if !v.NotNil().IsEmpty() {
		status := p.Update(e.handle, e.key, p.image(p.shapes[state].Value, v, 0), UpdateAny)
		p.If(status, func() { p.countRefusal(state, status) })
	}
	p.Jump(done)
	p.Start(deleting)
	p.Delete(e.handle, e.key)
	p.Start(done)
}

func (f *function) increaseEntry(n *sema.Node, e entry) {
	t, amount, done := f.shapes[n.State].Value, f.word(n, 1), f.NewBlock()
	found := f.lookUpOrAdd(n.State, e, done, func() *ssa.Value {
		first := f.Immediate(ssa.OpAdd, amount, int64(n.Const.(capture.Int)))
		return f.image(t, f.wordValue(types.Integer(), first), 0)
	})
	f.increase(spot{found, 0}, t, amount)
	f.Start(done)
}

// lookUpOrAdd returns a key's value. If it has none, it stores what first
// returns, or counts that it could not, and leaves for added.
func (p *Program) lookUpOrAdd(state *capture.State, e entry, added *ssa.Block, first func() *ssa.Value) *ssa.Value {
	// Another CPU may add the key first, and then a third may delete it.
	const tries = 2
	found, refused := p.NewBlock(ssa.MapValue), p.NewScalarBlock(1)
	for try := range tries {
		missing := p.NewBlock()
		p.Jump(found, p.Lookup(e.handle, e.key, missing))
		p.Start(missing)
		status := p.Update(e.handle, e.key, first(), UpdateNew)
		p.JumpIf(p.Not(status), added)
		if try == tries-1 {
			p.Jump(refused, status)
		} else {
			p.JumpIf(p.Immediate(ssa.OpEq, status, errTooBig), refused, status)
		}
	}
	p.Start(refused)
	p.countRefusal(state, refused.Params[0])
	p.Jump(added)
	p.Start(found)
	return found.Params[0]
}

func (f *function) tableGet(n *sema.Node) value {
	table := n.Table
	if f.tables[table] == nil {
		f.tables[table] = f.tableMap(table)
	}
	return f.lookUp(entry{f.Map(f.tables[table]), f.image(table.Key, f.arg(n, 0), 0)}, n.Type, table.Value)
}

// tableMap returns one map for all tables with the same entries.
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
