package lower

import (
	"gtr/compiler/capture"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A key cache saves some tens of nanoseconds, but takes another map and more code. So only small
// batches get them, which those cannot bring near a limit or slow down at the start.
const (
	maxStatesBesideCache = 4
	maxCachedUpdates     = 8
)

// takeCache returns the KeyCache for one more update of an aggregation, or nil if that update
// should go straight to the tiers.
func (p *Program) takeCache(t tiers) *object.Map {
	hash := hashOf(t.first)
	// A state that cannot grow must hold no more keys than its capacity.
	suitsState := t.overflow != nil && t.first.Role == object.StateMap && t.state.Kind != capture.Hist && hash.KeySize <= object.MaxCachedKey
	// Only on x86-64 is the host sure to see a slot's stores in their order.
	suitsSite := p.Kernel.Arch.Name == "amd64" && !p.Hook.TrapsOrInterrupts()
	if !suitsState || !suitsSite || len(p.Object.States) > maxStatesBesideCache || p.cachedUpdates == maxCachedUpdates {
		return nil
	}
	p.cachedUpdates++
	return p.mapFor(mapKey{role: object.KeyCache, state: t.state}, func() *object.Map {
		return generationsOf(&object.Map{
			Name: t.state.Name, Type: object.PerCPUArray, KeySize: 4, MaxEntries: 1 << object.CacheBits,
			ValueSize: types.WordSize + hash.KeySize + hash.ValueSize, CachedKey: hash.KeySize,
		})
	})
}

// findInCache is findCell for a KeyCache. It falls through if another key has the slot.
func (p *Program) findInCache(cache *object.Map, key *ssa.Value, first func() *ssa.Value, done, found *ssa.Block) {
	keySize := cache.Inner.CachedKey
	words, sum := make([]*ssa.Value, keySize/types.WordSize), p.Const(0)
	for i := range words {
		words[i] = p.Load(key, i*types.WordSize, types.WordSize)
		sum = p.Binary(ssa.OpAdd, sum, words[i])
	}
	index := p.Immediate(ssa.OpShr, p.Immediate(ssa.OpMul, sum, object.CacheFactor), 64-object.CacheBits)
	slot := p.Lookup(p.current(cache, done), p.Spill(index), done)
	state := p.Load(slot, 0, types.WordSize)
	difference := p.Immediate(ssa.OpXor, state, object.SlotReady)
	for i, word := range words {
		difference = p.Binary(ssa.OpOr, difference, p.Binary(ssa.OpXor, word, p.Load(slot, (1+i)*types.WordSize, types.WordSize)))
	}
	cellAt, taken := types.WordSize+keySize, p.NewBlock()
	p.If(p.Not(difference), func() { p.Jump(found, p.Offset(slot, cellAt)) })
	p.JumpIf(state, taken)
	// An interrupt's probe, or a task that preempts this one, may want the slot too.
	p.JumpIf(p.CompareExchange(slot, 0, p.Const(object.SlotFree), p.Const(object.SlotFilling)), taken)
	p.CopyTo(p.Offset(slot, types.WordSize), key, keySize)
	p.CopyTo(p.Offset(slot, cellAt), first(), cache.Inner.ValueSize-cellAt)
	p.Store(slot, 0, types.WordSize, p.Const(object.SlotReady))
	p.Jump(done)
	p.Start(taken)
}
