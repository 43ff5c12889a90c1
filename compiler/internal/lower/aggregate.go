package lower

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A keyed histogram has room for this many rows a key, on average, and for at
// least minRows in all.
const (
	rowsPerKey = 4
	minRows    = 1024
)

// A keyed histogram is split into shards, each for cpusPerShard CPUs, as long as that keeps its map
// within maxShardedRows.
const (
	cpusPerShard   = 16
	maxShardedRows = 1 << 20
)

// generation describes the map that holds an aggregation between two drains.
func (u *Unit) generation(state *capture.State, key types.Type) *object.Map {
	size := object.CellOf(state.Kind).Words * types.WordSize
	switch {
	case key.IsEmpty() && state.Kind == capture.Hist:
		return &object.Map{Type: object.PerCPUArray, KeySize: 4, ValueSize: size, MaxEntries: object.Rows(state.Linear)}
	case key.IsEmpty():
		return &object.Map{Type: object.PerCPUArray, KeySize: 4, ValueSize: size, MaxEntries: 1}
	case state.Kind == capture.Hist:
		// Per-CPU rows would take too much memory, and with one shared row all CPUs would contend
		// for it. Shards are the compromise.
		rows := max(u.capacity(state)*rowsPerKey, minRows)
		shards := max(min((u.Kernel.CPUs+cpusPerShard-1)/cpusPerShard, maxShardedRows/rows), 1)
		m := u.Hash("", object.Hash, key.EntrySize()+types.WordSize, size, shards*rows)
		m.Shards = shards
		return m
	}
	return u.Hash("", object.PerCPUHash, key.EntrySize(), size, u.capacity(state))
}

// generations returns an aggregation's StateMap or ShortKeys, and the tiers behind it.
func (u *Unit) generations(role object.Role, state *capture.State, key types.Type) tiers {
	return u.tiers(role, state, func() *object.Map { return u.generation(state, key) })
}

func (f *function) aggregate(n *sema.Node) {
	state, cell, done := n.State, object.CellOf(n.State.Kind), f.NewBlock()
	amount, row, column := f.Const(0), f.Const(0), f.Const(0)
	if state.Kind != capture.Count {
		amount = f.word(n, len(n.Args)-1)
	}
	if state.Kind == capture.Hist {
		row, column = f.bucket(state.Linear, amount)
	}
	defer f.beginUpdate()()
	// Probes interrupt each other even on one CPU, so all additions are atomic.
	add := func(to *ssa.Value, word int, n *ssa.Value) {
		if word >= 0 {
			f.Atomic(ssa.OpAtomicAdd, to, word*types.WordSize, n)
		}
	}
	words := f.cell(n, row, done, func() *ssa.Value { return f.firstCell(cell, amount, column) })
	f.atomicMax(state, words, cell.Min, f.Immediate(ssa.OpXor, amount, object.MinFlip))
	f.atomicMax(state, words, cell.Max, f.Immediate(ssa.OpXor, amount, object.MaxFlip))
	add(words, cell.Sum, amount)
	if cell.Coarse >= 0 {
		coarse := f.coarsePart(amount)
		f.If(coarse, func() { add(words, cell.Coarse, coarse) })
	}
	add(f.IndexWords(words, column, object.RowBuckets-1), cell.Buckets, f.Const(1))
	add(words, cell.Count, f.Const(1))
	f.Start(done)
}

// coarsePart computes object.CoarsePart.
func (p *Program) coarsePart(v *ssa.Value) *ssa.Value {
	return p.Immediate(ssa.OpSar, p.Immediate(ssa.OpAdd, p.Immediate(ssa.OpSar, v, object.CoarseBits-1), 1), 1)
}

// cell returns a pointer to the words that n must update. If the key is new, it stores the words
// that first gives instead, and jumps to done.
func (f *function) cell(n *sema.Node, row *ssa.Value, done *ssa.Block, first func() *ssa.Value) *ssa.Value {
	keyType := f.shapes[n.State].Key
	if keyType.IsEmpty() {
		return f.Lookup(f.current(f.stateMap(n.State).first, done), f.Spill(row), done)
	}
	key, found := f.aggregationKey(n), f.NewBlock(ssa.MapValue)
	find := func(t tiers, keyType types.Type) {
		inSlot := f.inSlot(keyType, key, t.first.Inner.KeySize-keyType.Size())
		keyIn := func(tier *object.Map) *ssa.Value {
			if n.State.Kind == capture.Hist {
				f.Store(inSlot, keyType.EntrySize(), types.WordSize, f.rowInShard(row, tier.Inner.Shards))
			}
			return inSlot
		}
		f.sizeReserve(n, t)
		if cache := f.takeCache(t); cache != nil {
			f.findInCache(cache, inSlot, first, done, found)
		}
		f.findCell(t, keyIn, first, done, found)
	}
	if short, worthwhile := object.ShortKey(keyType); worthwhile {
		f.If(f.fits(short, f.as(short, key)), func() { find(f.generations(object.ShortKeys, n.State, short), short) })
	}
	find(f.stateMap(n.State), keyType)
	f.Start(found)
	return found.Params[0]
}

// current returns the map that is a tier's current generation.
func (p *Program) current(tier *object.Map, missing *ssa.Block) *ssa.Value {
	return p.LookupMap(p.Map(tier), p.Const(0), missing)
}

func (p *Program) rowInShard(row *ssa.Value, shards int) *ssa.Value {
	if shards <= 1 {
		return row
	}
	return p.Binary(ssa.OpOr, row, p.Immediate(ssa.OpShl, p.Immediate(ssa.OpUMod, p.cpu(), int64(shards)), 32))
}

// findCell jumps to found with a pointer to a key's words. If the key is new, it stores the words
// that first gives, or counts that it could not, and jumps to done. A key may end up in several
// tiers, which is harmless since the host adds the tiers up.
func (p *Program) findCell(t tiers, keyIn func(tier *object.Map) *ssa.Value, first func() *ssa.Value, done, found *ssa.Block) {
	hash, key := p.current(t.first, done), keyIn(t.first)
	p.jumpIfFound(hash, key, found)
	if t.overflow == nil {
		p.addOrRefuse(t, hash, key, first(), done, found)
		return
	}
	p.ifOverflowed(t, func() { p.jumpIfFound(p.current(t.overflow, done), keyIn(t.overflow), found) })
	words := first()
	p.tryAdd(hash, keyIn(t.first), words, done, found)
	p.markOverflowed(t)
	key = keyIn(t.overflow)
	status := p.tryAdd(p.current(t.overflow, done), key, words, done, found)
	p.tryAdd(p.current(t.reserve, done), key, words, done, found)
	p.countRefusal(t, status)
	p.Jump(done)
}

// fits returns 1 if each stack in v fits the capacity that it has in t.
func (p *Program) fits(t types.Type, v value) *ssa.Value {
	all := p.Const(1)
	if t.Kind == types.Stack {
		all = p.Immediate(ssa.OpULe, v.word, int64(t.Cap))
	}
	for i, field := range t.Fields {
		all = p.Binary(ssa.OpAnd, all, p.fits(field.Type, v.fields[i]))
	}
	return all
}

// firstCell returns the words of an aggregation to which one value has been added.
func (p *Program) firstCell(cell object.Cell, amount, column *ssa.Value) *ssa.Value {
	words := make([]*ssa.Value, cell.Words)
	set := func(word int, v *ssa.Value) {
		if word >= 0 {
			words[word] = v
		}
	}
	set(cell.Count, p.Const(1))
	set(cell.Sum, amount)
	set(cell.Coarse, p.coarsePart(amount))
	set(cell.Min, p.Immediate(ssa.OpXor, amount, object.MinFlip))
	set(cell.Max, p.Immediate(ssa.OpXor, amount, object.MaxFlip))
	if cell.Buckets >= 0 {
		// Each bucket is computed, since a run-time index into a slot would need scratch memory.
		bit := p.Binary(ssa.OpShl, p.Const(1), column)
		for i := range object.RowBuckets {
			words[cell.Buckets+i] = p.Immediate(ssa.OpAnd, p.Immediate(ssa.OpShr, bit, int64(i)), 1)
		}
	}
	return p.Spill(words...)
}

// atomicMax raises a word to candidate, by compare-and-exchange. In the first tier only a probe that
// interrupts this one can interfere, and in the later tiers other CPUs can too. Each that does has
// raised the word itself, so a few tries are nearly always enough.
func (p *Program) atomicMax(state *capture.State, words *ssa.Value, word int, candidate *ssa.Value) {
	if word < 0 {
		return
	}
	tries := 3
	if p.shapes[state].Large {
		tries = 8
	}
	done, best := p.NewBlock(), p.Load(words, word*types.WordSize, types.WordSize)
	for range tries {
		p.JumpIf(p.Binary(ssa.OpULe, candidate, best), done)
		found := p.CompareExchange(words, word*types.WordSize, best, candidate)
		p.JumpIf(p.Binary(ssa.OpEq, found, best), done)
		best = found
	}
	p.Count(p.loss(object.MapUpdates, fmt.Sprintf("other probes kept interrupting an update of '%s'", state.Name), ""))
	p.Start(done)
}

// bucket computes the row and the column of a value in a histogram, without a branch.
func (p *Program) bucket(linear *capture.Range, v *ssa.Value) (row, column *ssa.Value) {
	if linear != nil {
		inside := p.Immediate(ssa.OpAdd, p.Immediate(ssa.OpUDiv, p.Immediate(ssa.OpSub, v, linear.Min), linear.Step), 1)
		bucket := p.Select(p.Immediate(ssa.OpLt, v, linear.Max), inside, p.Const(int64(object.LinearBuckets(linear)+1)))
		bucket = p.Keep(p.Binary(ssa.OpLe, p.Const(linear.Min), v), bucket)
		return p.Immediate(ssa.OpShr, bucket, object.RowBits), p.Immediate(ssa.OpAnd, bucket, object.RowBuckets-1)
	}
	// Halve the magnitude until it is less than 2*RowBuckets. The row is then the number of
	// halvings plus the top bit of what is left, and the column is the other bits.
	rest, halvings := p.magnitude(v), p.Const(0)
	for step := int64(32); step >= 1; step /= 2 {
		shift := p.Immediate(ssa.OpAnd, p.sign(p.Negate(p.Immediate(ssa.OpShr, rest, object.RowBits+step))), step)
		rest, halvings = p.Binary(ssa.OpShr, rest, shift), p.Binary(ssa.OpAdd, halvings, shift)
	}
	row = p.Binary(ssa.OpAdd, halvings, p.Immediate(ssa.OpShr, rest, object.RowBits))
	return p.Binary(ssa.OpAdd, row, p.Immediate(ssa.OpAnd, p.sign(v), object.NegativeRow)), p.Immediate(ssa.OpAnd, rest, object.RowBuckets-1)
}
