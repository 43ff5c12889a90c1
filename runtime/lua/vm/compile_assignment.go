package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// A target is the left side of an assignment: a variable, or else a field of an object.
type target struct {
	variable    func(*frame, register)
	object, key term
	at          *site
	global      *watch      // nil unless the field is a global
	field       *fieldCache // nil unless the key is a constant string
}

func (c *compiler) target(e syntax.Expr) *target {
	name, isName := e.(*syntax.Name)
	if !isName {
		index := e.(*syntax.Index)
		t := &target{object: c.term(index.Object), key: c.term(index.Key), at: c.site(e, "__newindex")}
		if name, ok := index.Key.(*syntax.String); ok {
			t.field = &fieldCache{key: lua.LString(name.Value)}
		}
		return t
	}
	if variable := c.variableOf(name); variable != nil {
		return &target{variable: c.variableStore(e, variable)}
	}
	return &target{
		object: term{eval: c.variable(c.environmentOf(name))}, key: c.term(&syntax.String{Value: name.Name}),
		at: c.site(e, "__newindex"), global: c.proto.vm.globalWatch(name.Name),
	}
}

func (c *compiler) variableStore(node syntax.Node, variable *syntax.Variable) func(*frame, register) {
	if l, isOwn := c.locals[variable]; isOwn && !l.inCell {
		return func(f *frame, value register) { f.slots[l.slot] = value }
	}
	ref, at := c.cellOf(variable), c.site(node, "")
	return func(f *frame, value register) {
		cell := ref.in(f)
		if cell.value = value; cell.watch != nil {
			cell.watch.notice(at)
		}
	}
}

func (t *target) storeField(f *frame, object, key, value register) {
	table, isTable := object.ref.(*lua.LTable)
	if isTable && t.storeInPlace(f, table, key, value) {
		return
	}
	if t.global != nil && table == f.thread.state.G.Global {
		t.global.notice(t.at)
	}
	if f.at = t.at; isTable && isPlain(table) {
		rawSet(table, key, value.box())
	} else {
		f.thread.set(object.box(), key, value.box())
	}
}

// storeInPlace handles the commonest stores: to an item that a list has, and to a field of a table
// that has a shape.
func (t *target) storeInPlace(f *frame, table *lua.LTable, key, value register) bool {
	position := 0
	if shape, ok := table.Metatable.(*Shape); ok && t.field != nil {
		if position = t.field.positionIn(shape); position == 0 {
			return !isNil(value.ref) && isNil(fieldOf(shape.meta, "__newindex")) && f.thread.vm.addField(table, shape, key.ref, value.box())
		}
	} else if key.isInt() && !isNil(value.ref) && isPlain(table) {
		position = int(key.bits)
	}
	if isNil(table.RawGetInt(position)) {
		return false
	}
	table.RawSetInt(position, value.box())
	return true
}

func (c *compiler) assignment(s *syntax.Assign) statement {
	defer c.nest()()
	for i, value := range s.Values[:min(len(s.Values), len(s.Targets))] {
		c.nameResult(lastName(s.Targets[i]), value)
	}
	if len(s.Targets) > 1 || len(s.Values) > 1 {
		return c.multipleAssignment(s)
	}
	if name, ok := s.Targets[0].(*syntax.Name); ok {
		if l, isOwn := c.locals[name.Var]; isOwn && !l.inCell {
			value := c.expression(s.Values[0])
			return func(f *frame) flow {
				result := value(f)
				f.slots[l.slot] = result
				return proceed
			}
		}
	}
	target, value := c.target(s.Targets[0]), c.term(s.Values[0])
	if target.variable != nil {
		return func(f *frame) flow {
			target.variable(f, value.in(f))
			return proceed
		}
	}
	return func(f *frame) flow {
		target.storeField(f, target.object.in(f), target.key.in(f), value.in(f))
		return proceed
	}
}

// multipleAssignment evaluates all expressions first, and then stores from right to left.
func (c *compiler) multipleAssignment(s *syntax.Assign) statement {
	count := len(s.Targets)
	first, targets := c.reserve(3*count), make([]*target, count)
	for i, e := range s.Targets {
		targets[i] = c.target(e)
	}
	sources := c.list(s.Values)
	return func(f *frame) flow {
		values, places := f.slots[first:first+count], f.slots[first+count:first+3*count]
		for i, target := range targets {
			if target.variable == nil {
				places[2*i] = target.object.in(f)
				places[2*i+1] = target.key.in(f)
			}
		}
		sources.fill(f, values)
		for i, target := range slices.Backward(targets) {
			if target.variable != nil {
				target.variable(f, values[i])
			} else {
				target.storeField(f, places[2*i], places[2*i+1], values[i])
			}
		}
		return proceed
	}
}
