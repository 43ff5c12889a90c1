package lower

import (
	"slices"

	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A label is a block, and the Lua values that it takes. Their scalars are the block's parameters,
// and their bytes are in slots.
type label struct {
	block  *ssa.Block
	params []value
	loop   *loop // the innermost loop that the label is in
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

// eachPart visits each scalar and each buffer of a value that is not determined by the value's
// type.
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
			p.copyBytes(memoryRef{slots[0].data, 0}, slots[0].room(), *v)
			slots = slots[1:]
		})
	}
	p.Jump(l.block, scalars...)
}

// orNil returns the value that find returns, or nil if find jumps to missing.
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
	walker *walkerRun // is set if the function is a walker
	// charge is nil unless the function calls charge_to.
	charge *cell
}

// A loop is being built as a subprogram for bpf_loop. The values that it carries from one iteration
// to the next are in slots. A jump out of it records its target and returns, and the caller then
// makes the jump.
type loop struct {
	node      *sema.Node
	iteration *ssa.Value
	// key and value are those of the current entry, in a loop over a map.
	key, value func() value
	carried    []memoryRef
	exitIndex  *ssa.Value // a slot with the number of the exit that was taken
	exits      []exit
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
		if n.At.File != nil && f.walker == nil {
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
		remedy := "a fault ends that firing; try(expr) gives nil instead"
		if n.GoesOn {
			remedy = ""
		}
		f.Count(f.loss(object.Faults, n.Fault, remedy))
	}
	if f.loop != nil && n.Label == f.loop.node.Label {
		f.nextIteration(n)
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
	exitIndex := slices.IndexFunc(l.exits, func(other exit) bool { return other.to == e.to && len(e.args) == 0 })
	if exitIndex < 0 {
		exitIndex, l.exits = len(l.exits), append(l.exits, e)
	}
	f.Store(l.exitIndex, 0, types.WordSize, f.Const(int64(exitIndex)))
	f.Return(1)
}

func (f *function) runLoop(n *sema.Node) {
	l, outer := &loop{node: n, exitIndex: f.Spill(f.Const(0))}, f.loop
	for i, param := range n.Label.Params {
		l.carried = append(l.carried, memoryRef{f.inSlot(param.Type, f.value(n.Carried[i]), 0), 0})
	}
	loadCarried := func() {
		for i, param := range n.Label.Params {
			f.values[param] = f.view(l.carried[i], param.Type)
		}
	}
	body := func() {
		f.loop = l
		loadCarried()
		f.region(n.Body)
	}
	if n.State != nil {
		l.exits = []exit{{}} // the first stands for the end of the map
		f.eachEntry(l, body)
	} else {
		f.Loop(f.Const(n.Int), func(iteration *ssa.Value) {
			l.iteration = iteration
			body()
		})
	}
	f.loop = outer
	cases := make([]func(), len(l.exits))
	for i, e := range l.exits {
		cases[i] = func() {
			if e.to != nil {
				f.leave(e)
			}
		}
	}
	if f.Switch(f.Load(l.exitIndex, 0, types.WordSize), cases); n.State != nil {
		loadCarried()
	}
}

func (f *function) nextIteration(n *sema.Node) {
	l, next := f.loop, f.all(n.Carried)
	isCarried := func(data *ssa.Value) bool {
		return slices.ContainsFunc(l.carried, func(s memoryRef) bool { return s.base.Slot == data.Slot })
	}
	for i := range next {
		next[i] = f.copyBuffers(next[i], isCarried)
	}
	for i, param := range n.Label.Params {
		f.store(l.carried[i], param.Type, next[i])
	}
	f.Return(0)
}
