package lower

import (
	"slices"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A label is a block, and the values that its parameters and slots make up.
type label struct {
	block  *ssa.Block
	params []value
	loop   *loop // the innermost that it is in
}

func (p *Program) newLabel(paramTypes ...types.Type) *label {
	l, count := &label{}, 0
	for _, t := range paramTypes {
		l.params = append(l.params, p.blank(t, types.TagPayload))
	}
	l.eachPart(func(**ssa.Value) { count++ }, func(v *value) { v.data = p.NewSlot(v.room()) })
	l.block, count = p.NewScalarBlock(count), 0
	l.eachPart(func(scalar **ssa.Value) { *scalar, count = l.block.Params[count], count+1 }, func(*value) {})
	return l
}

func (l *label) eachPart(scalar func(**ssa.Value), buffer func(*value)) {
	for i := range l.params {
		eachPart(&l.params[i], scalar, buffer)
	}
}

// eachPart visits all in a value that its type does not fix.
func eachPart(v *value, scalar func(**ssa.Value), buffer func(*value)) {
	if _, fixed := v.FixedTag(); !fixed {
		scalar(&v.tag)
	}
	if v.Kind.IsWord() || v.Kind.IsBuffer() {
		scalar(&v.word)
	}
	if v.Kind.IsBuffer() {
		scalar(&v.cut)
		buffer(v)
	}
	for i := range v.fields {
		eachPart(&v.fields[i], scalar, buffer)
	}
}

func (p *Program) jumpTo(l *label, args ...value) {
	var scalars []*ssa.Value
	var slots []*value
	l.eachPart(func(**ssa.Value) {}, func(v *value) { slots = append(slots, v) })
	for i, arg := range args {
		arg = p.as(l.params[i].Type, arg)
		eachPart(&arg, func(scalar **ssa.Value) { scalars = append(scalars, *scalar) }, func(v *value) {
			p.copyBytes(spot{slots[0].data, 0}, slots[0].room(), *v)
			slots = slots[1:]
		})
	}
	p.Jump(l.block, scalars...)
}

// orNil gives the value that find returns, or nil if find leaves for missing.
func (p *Program) orNil(t types.Type, find func(missing *ssa.Block) value) value {
	done, missing := p.newLabel(t), p.NewBlock()
	p.jumpTo(done, find(missing))
	p.Start(missing)
	p.jumpTo(done, p.blank(types.Type{Nil: true}, types.TagNil))
	p.Start(done.block)
	return done.params[0]
}

// A function is one probe function being built.
type function struct {
	*Program
	call   Call
	values map[*sema.Node]value
	labels map[*sema.Label]*label
	loop   *loop
}

// A loop is a subprogram. What lasts from turn to turn is in a slot, and a jump
// out of it is taken after it has returned.
type loop struct {
	node    *sema.Node
	turn    *ssa.Value
	carried []spot
	way     *ssa.Value // a slot with the number of the exit that was taken
	exits   []exit
}

type exit struct {
	to   *sema.Label
	args []value
}

func (f *function) region(nodes []*sema.Node) {
	for _, n := range nodes {
		if n.Op != sema.OpLabel {
			continue
		}
		var paramTypes []types.Type
		for _, param := range n.Label.Params {
			paramTypes = append(paramTypes, param.Type)
		}
		l := f.newLabel(paramTypes...)
		l.loop, f.labels[n.Label] = f.loop, l
		for i, param := range n.Label.Params {
			f.values[param] = l.params[i]
		}
	}
	for _, n := range nodes {
		if n.At.File != nil {
			f.At = n.At
		}
		f.values[n] = f.node(n)
	}
}

func (f *function) control(n *sema.Node) {
	switch n.Op {
	case sema.OpLabel:
		f.Start(f.labels[n.Label].block)
	case sema.OpLoop:
		f.runLoop(n)
	case sema.OpJump:
		f.jump(n)
	case sema.OpJumpIf:
		cond := f.truthy(f.arg(n, 0))
		if n.Int == 0 {
			cond = f.Not(cond)
		}
		f.If(cond, func() { f.jump(n) })
	}
}

func (f *function) jump(n *sema.Node) {
	if n.Fault != "" {
		f.Count(f.loss(object.Faults, n.Fault, "a fault ends that firing; try(expr) gives nil instead"))
	}
	if f.loop != nil && n.Label == f.loop.node.Label {
		f.nextTurn(n)
		return
	}
	f.leave(exit{n.Label, f.all(n.Carried)})
}

func (f *function) leave(e exit) {
	to, l := f.labels[e.to], f.loop
	if to.loop == l {
		f.jumpTo(to, e.args...)
		return
	}
	way := slices.IndexFunc(l.exits, func(other exit) bool { return other.to == e.to && len(e.args) == 0 })
	if way < 0 {
		way, l.exits = len(l.exits), append(l.exits, e)
	}
	f.Store(l.way, 0, types.WordSize, f.Const(int64(way)))
	f.Return(1)
}

func (f *function) runLoop(n *sema.Node) {
	l, outer := &loop{node: n, way: f.Spill(f.Const(0))}, f.loop
	for i, param := range n.Label.Params {
		l.carried = append(l.carried, spot{f.image(param.Type, f.value(n.Carried[i]), 0), 0})
	}
	f.Loop(f.Const(n.Int), func(turn *ssa.Value) {
		l.turn, f.loop = turn, l
		for i, param := range n.Label.Params {
			f.values[param] = f.view(l.carried[i], param.Type)
		}
		f.region(n.Body)
	})
	f.loop = outer
	cases := make([]func(), len(l.exits))
	for i, e := range l.exits {
		cases[i] = func() { f.leave(e) }
	}
	f.Switch(f.Load(l.way, 0, types.WordSize), cases)
}

func (f *function) nextTurn(n *sema.Node) {
	l, next := f.loop, f.all(n.Carried)
	isCarried := func(data *ssa.Value) bool {
		return slices.ContainsFunc(l.carried, func(s spot) bool { return s.base.Slot == data.Slot })
	}
	for i := range next {
		next[i] = f.detach(next[i], isCarried)
	}
	for i, param := range n.Label.Params {
		f.store(l.carried[i], param.Type, next[i])
	}
	f.Return(0)
}
