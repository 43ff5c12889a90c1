package lower

import (
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// eachEntry builds a loop over the entries of a map(), in all its tiers.
func (f *function) eachEntry(l *loop, body func()) {
	state := l.node.State
	shape, t := f.shapes[state], f.stateMap(state)
	var later []*object.Map
	overflowed := f.Const(0)
	if t.overflow != nil {
		// An update moves a key from the reserve to the overflow, so this order meets it only once.
		later, overflowed = []*object.Map{t.overflow, t.reserve}, f.hasOverflowed(t)
	}
	isChanged := sema.Contains(l.node.Body, func(n *sema.Node) bool { return n.State == state && n.Op == sema.OpSet })
	// The kernel holds an RCU lock during the walk.
	defer func(maySleep bool) { f.MaySleep = maySleep }(f.MaySleep)
	f.MaySleep = false

	f.EachEntry(later, overflowed, t.first, func(keyAddress, valueAddress *ssa.Value) {
		if later != nil { // the loop may have been left in another tier
			f.If(f.Load(l.exitIndex, 0, types.WordSize), func() { f.Return(1) })
		}
		valueAddress = f.currentEntry(t, keyAddress, valueAddress, isChanged)
		l.key = func() value { return f.view(memoryRef{f.copyOf(keyAddress, shape.Key), 0}, shape.Key) }
		l.value = func() value { return f.view(memoryRef{f.copyOf(valueAddress, shape.Value), 0}, shape.Value) }
		body()
	})
}

func (p *Program) copyOf(address *ssa.Value, t types.Type) *ssa.Value {
	slot := p.NewSlot(t.EntrySize())
	p.Read(ssa.KernelSpace, slot, p.Const(int64(t.EntrySize())), address)
	return slot
}

// currentEntry returns the address of the value that a walk's key has now. It ends the iteration if
// an earlier tier hides the entry, or if it is gone. The kernel finds the next entry before it runs
// the body, so a body that changes the map may be given one that it has deleted or replaced.
func (p *Program) currentEntry(t tiers, keyAddress, valueAddress *ssa.Value, isChanged bool) *ssa.Value {
	if t.overflow == nil && !isChanged {
		return valueAddress
	}
	done, skip, overflowed := p.NewScalarBlock(1), p.NewBlock(), p.Const(0)
	if t.overflow != nil {
		overflowed = p.hasOverflowed(t)
	}
	if !isChanged {
		p.JumpIf(p.Not(overflowed), done, valueAddress)
	}
	found := p.Address(p.valueOf(stateKey{t, p.copyOf(keyAddress, p.shapes[t.state].Key)}, skip))
	p.JumpIf(p.Binary(ssa.OpOr, p.Not(overflowed), p.Binary(ssa.OpEq, found, valueAddress)), done, found)
	p.Start(skip)
	p.Return(0)
	p.Start(done)
	return done.Params[0]
}
