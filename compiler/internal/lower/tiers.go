package lower

// A state that was given no capacity has three hashes, its tiers, since no one hash will do.
// One that is preallocated takes all its memory at the start. One that is not takes its
// entries from short per-CPU lists, which are refilled only while interrupts are on.
//
//   - The first tier is preallocated and small. Most runs use no other, and pay for no other
//     at an update or a drain.
//   - The overflow takes memory as it grows. All CPUs share its values, because the
//     lists of per-CPU values are the shortest.
//   - The reserve is preallocated, and takes the keys for which the overflow had no memory at hand.
//
// Programs and the host look at the last two only once the word of the Overflowed map is set.

import (
	"fmt"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

const (
	// firstKeys is the most that the first tier holds.
	firstKeys = 10240
	// overflowKeys is a power of two, as the kernel's number of buckets is.
	overflowKeys = 1 << 18
	// overflowRows is for a histogram. The kernel sets up every bucket at the start, so more would delay that.
	overflowRows = 2 * overflowKeys
	// lruBatch is how many free entries of an LRU hash each CPU takes at a time. The
	// kernel evicts once the rest run out, however many lie unused with other CPUs.
	lruBatch = 128
)

// Sizes of preallocated hashes, in bytes.
const (
	// smallFirstTier is the size of a first tier whose entries are so large that firstKeys of them
	// cannot be preallocated.
	smallFirstTier = 8 << 20
	defaultLRU     = 32 << 20
	maxLRUSlack    = 256 << 20
	// The reserve has minReserve bytes if keys are added only with interrupts on. It has
	// burstReserve if a site may fire many times with them off, as a wake-up does, and
	// maxPreallocated if a single such firing may add many keys.
	minReserve   = 256 << 10
	burstReserve = 4 << 20
)

// fitting returns how many of m's entries fit in so many bytes.
func (u *Unit) fitting(m *object.Map, bytes int) int { return bytes / m.EntrySize(u.Kernel.CPUs) }

// capacity returns how many keys a state's first tier is meant for.
func (u *Unit) capacity(state *capture.State) int {
	if state.Grows {
		return firstKeys
	}
	return state.Capacity
}

// lruHash describes an LRU map with enough slack that it evicts no key until it holds the state's
// capacity.
func (u *Unit) lruHash(state *capture.State, keySize, valueSize int) *object.Map {
	m := u.Hash(state.Name, object.LRUHash, keySize, valueSize, u.capacity(state))
	if u.shapes[state].Large {
		m.MaxEntries = max(m.MaxEntries, min(u.fitting(m, defaultLRU), state.Capacity))
	}
	m.MaxEntries += min(lruBatch*u.Kernel.CPUs, u.fitting(m, maxLRUSlack))
	return m
}

// tiers are the maps in which a state keeps its keys of one type.
type tiers struct {
	state *capture.State
	// For an aggregation, each tier is an array of maps. All but first may be nil.
	first, overflow, reserve, overflowed *object.Map
}

// hashOf returns the map that has a tier's entries.
func hashOf(tier *object.Map) *object.Map {
	if tier.Inner != nil {
		return tier.Inner
	}
	return tier
}

// generationsOf describes the array of maps that holds the current generation of an aggregation's map.
func generationsOf(m *object.Map) *object.Map {
	return &object.Map{Name: m.Name, Type: object.ArrayOfMaps, KeySize: 4, ValueSize: 4, MaxEntries: 1, Inner: m}
}

// tiers returns the tiers of a state's StateMap or ShortKeys. The function describe gives the first
// of them.
func (u *Unit) tiers(role object.Role, state *capture.State, describe func() *object.Map) tiers {
	tiered := u.shapes[state].Large && !state.LRU
	add := func(role object.Role, describe func() *object.Map) *object.Map {
		return u.mapFor(mapKey{role: role, state: state}, func() *object.Map {
			m := describe()
			if m.Name = state.Name; state.Kind.IsAggregation() {
				return generationsOf(m)
			}
			return m
		})
	}
	t := tiers{state: state, first: add(role, func() *object.Map {
		m := describe()
		if tiered && m.OnDemand {
			m.OnDemand, m.MaxEntries = false, max(u.fitting(m, smallFirstTier), 1)
		}
		return m
	})}
	if !tiered {
		return t
	}
	shared := object.Map{Type: object.Hash, KeySize: hashOf(t.first).KeySize, ValueSize: hashOf(t.first).ValueSize}
	overflow, reserve := role.LaterTiers()
	t.overflow = add(overflow, func() *object.Map {
		m := shared
		if m.OnDemand, m.MaxEntries = true, overflowKeys; state.Kind == capture.Hist {
			m.MaxEntries = overflowRows
		}
		m.MaxEntries = min(m.MaxEntries, u.fitting(&m, object.MaxFullMap))
		return &m
	})
	t.reserve = add(reserve, func() *object.Map { return &shared })
	u.reserve(t, minReserve)
	t.overflowed = u.mapFor(mapKey{role: object.Overflowed, state: state}, func() *object.Map {
		m := oneValue(state.Name, types.WordSize)
		m.Mapped = true
		return m
	})
	return t
}

// reserve grows t's reserve to at least so many bytes. A reserve that an earlier batch created
// keeps its size.
func (u *Unit) reserve(t tiers, bytes int) {
	const minEntries = 32
	m := hashOf(t.reserve)
	m.MaxEntries = max(m.MaxEntries, min(u.fitting(m, bytes), hashOf(t.overflow).MaxEntries), minEntries)
}

// sizeReserve sizes the reserve for one more place that may add a key.
func (p *Program) sizeReserve(n *sema.Node, t tiers) {
	switch inTimer := p.Hook.Context() == target.SampleContext; {
	case t.reserve == nil:
	case n.Repeats && (inTimer || p.Hook.MayBeInInterrupt()):
		p.reserve(t, maxPreallocated)
	case n.Repeats || p.Hook.MayBeInInterrupt():
		p.reserve(t, burstReserve)
	}
}

// hasOverflowed returns 1 or 0.
func (p *Program) hasOverflowed(t tiers) *ssa.Value {
	return p.Load(p.Global(t.overflowed, 0), 0, types.WordSize)
}

// ifOverflowed builds code that runs only once t's later tiers are in use.
func (p *Program) ifOverflowed(t tiers, then func()) {
	if t.overflowed != nil {
		p.If(p.hasOverflowed(t), then)
	}
}

// markOverflowed sets the Overflowed word. It writes only if the word is not yet set, so that CPUs
// can go on sharing its cache line.
func (p *Program) markOverflowed(t tiers) {
	p.If(p.Not(p.hasOverflowed(t)), func() { p.Atomic(ssa.OpAtomicOr, p.Global(t.overflowed, 0), 0, p.Const(1)) })
}

// jumpIfFound jumps to found with a pointer to a key's value, if the hash map has the key.
func (p *Program) jumpIfFound(hash, key *ssa.Value, found *ssa.Block) {
	missing := p.NewBlock()
	p.Jump(found, p.Lookup(hash, key, missing))
	p.Start(missing)
}

// tryAdd jumps to added if it can add a key, and to found if the key exists by now. Otherwise it
// returns the kernel's status.
func (p *Program) tryAdd(hash, key, value *ssa.Value, added, found *ssa.Block) *ssa.Value {
	status := p.Update(hash, key, value, UpdateNew)
	p.JumpIf(p.Not(status), added)
	p.jumpIfFound(hash, key, found)
	return status
}

// addOrRefuse is tryAdd for a state with no later tier. If the kernel refuses the key, it counts a
// loss, and jumps to added all the same.
func (p *Program) addOrRefuse(t tiers, hash, key, value *ssa.Value, added, found *ssa.Block) {
	// Another CPU may add the key first, and then a third may delete it.
	refused, status := p.NewScalarBlock(1), p.Update(hash, key, value, UpdateNew)
	p.JumpIf(p.Not(status), added)
	p.JumpIf(p.Immediate(ssa.OpEq, status, errTooBig), refused, status)
	p.jumpIfFound(hash, key, found)
	status = p.Update(hash, key, value, UpdateNew)
	p.JumpIf(p.Not(status), added)
	p.Start(refused, status)
	p.countRefusal(t, refused.Params[0])
	p.Jump(added)
}

// countRefusal counts an update that the kernel refused with a status.
func (p *Program) countRefusal(t tiers, status *ssa.Value) {
	state, keys := t.state, p.capacity(t.state)
	if t.overflow != nil {
		keys = min(state.Capacity, hashOf(t.overflow).MaxEntries)
	}
	full := p.Immediate(ssa.OpEq, status, errTooBig)
	remedy := fmt.Sprintf("give it more room than %d keys, as in %s{capacity = %d}", keys, state.Kind, 10*keys)
	if state.Kind == capture.Map {
		remedy += ", delete the keys that are done with, or let old ones go: map{lru = true}"
	} else {
		remedy += ", or drain it at intervals"
	}
	remedy = p.remedy(remedy, fmt.Sprintf("give it more room than %d keys, by max_map_keys or in its declaration, or delete the keys that are done with", keys))
	p.countBy(p.loss(object.MapUpdates, fmt.Sprintf("'%s' was full", state.Name), remedy), full)
	p.countBy(p.loss(object.MapUpdates, fmt.Sprintf("the kernel was out of memory for '%s', or busy with the same key", state.Name), ""), p.Not(full))
}
