package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// A term is an expression whose value, if it is a plain local, is read without calling a closure.
type term struct {
	eval expression // nil for a local
	slot int
}

func (t term) in(f *frame) register {
	if t.eval == nil {
		return f.slots[t.slot]
	}
	return t.eval(f)
}

func (c *compiler) term(e syntax.Expr) term {
	if name, ok := e.(*syntax.Name); ok && !c.forProbes {
		if l, isOwn := c.locals[name.Var]; isOwn && !l.inCell {
			return term{slot: l.slot}
		}
	}
	return term{eval: c.expression(e)}
}

// expression compiles an expression to exactly one value.
func (c *compiler) expression(e syntax.Expr) expression {
	if value, ok := c.constant(e); ok {
		value = unbox(value.box())
		return func(*frame) register { return value }
	}
	defer c.nest()()
	eval := c.evaluate(e)
	if c.forProbes {
		return func(f *frame) register { return eval(f).intIfWhole() }
	}
	return eval
}

// constant returns the value of a literal, or of arithmetic on a few literals.
func (c *compiler) constant(e syntax.Expr) (register, bool) {
	// Without a limit, each link of a long chain would search all those before it.
	const deepest = 6
	return c.fold(e, deepest)
}

func (c *compiler) fold(e syntax.Expr, depth int) (value register, ok bool) {
	var op syntax.Op
	var left, right syntax.Expr
	switch e := e.(type) {
	case *syntax.Nil:
		return nilRegister(), true
	case *syntax.Bool:
		return boolRegister(e.Value), true
	case *syntax.String:
		return register{ref: lua.LString(e.Value)}, true
	case *syntax.Int:
		return intRegister(e.Value), true
	case *syntax.Float:
		value, ok = floatRegister(e.Value), true
	case *syntax.Paren:
		return c.fold(e.Inner, depth)
	case *syntax.Unary:
		op, left, right = e.Op, e.Operand, e.Operand
	case *syntax.Binary:
		op, left, right = e.Op, e.Left, e.Right
	}
	if depth > 0 && (op.IsArithmetic() || op.IsBitwise()) {
		if b, isConstant := c.fold(right, depth-1); isConstant {
			if a, isConstant := c.fold(left, depth-1); isConstant {
				value, ok = onNumbers(op, a, b)
			}
		}
	}
	if c.forProbes {
		value = value.intIfWhole()
	}
	return value, ok
}

func (c *compiler) evaluate(e syntax.Expr) expression {
	switch e := e.(type) {
	case *syntax.Name:
		if variable := c.variableOf(e); variable != nil {
			return c.variable(variable)
		}
		return c.field(e, term{eval: c.variable(c.environmentOf(e))}, e.Name)
	case *syntax.Index:
		return c.index(e)
	case *syntax.Call:
		return c.callForOne(e)
	case *syntax.Binary:
		return c.binary(e)
	case *syntax.Unary:
		return c.unary(e)
	case *syntax.Paren:
		return c.expression(e.Inner)
	case *syntax.Function:
		return c.function(e)
	case *syntax.Table:
		return c.table(e)
	}
	first := len(c.proto.def.Params) + 1
	return func(f *frame) register {
		if f.varargs <= 0 {
			return nilRegister()
		}
		return unbox(f.thread.state.Get(first))
	}
}

// variableOf returns nil for a global.
func (c *compiler) variableOf(name *syntax.Name) *syntax.Variable {
	if name.Var == nil && name.Name == "_ENV" {
		return c.proto.chunk.env
	}
	return name.Var
}

// environmentOf returns the variable whose field a global is.
func (c *compiler) environmentOf(name *syntax.Name) *syntax.Variable {
	if name.Env != nil {
		return name.Env
	}
	return c.proto.chunk.env
}

func (c *compiler) variable(variable *syntax.Variable) expression {
	if l, isOwn := c.locals[variable]; isOwn && !l.inCell {
		return func(f *frame) register { return f.slots[l.slot] }
	}
	ref := c.cellOf(variable)
	return func(f *frame) register { return ref.in(f).value }
}

func (c *compiler) field(node syntax.Node, object term, name string) expression {
	at, member := c.site(node, "__index"), newMemberCache(name)
	return func(f *frame) register {
		holder := object.in(f)
		if table, ok := holder.ref.(*lua.LTable); ok {
			var value lua.LValue
			if shape, ok := table.Metatable.(*Shape); ok {
				value = table.RawGetInt(member.own.positionIn(shape))
			} else {
				value = table.RawGetString(name)
			}
			if !isNil(value) {
				return unbox(value)
			}
		}
		f.at = at
		return unbox(member.absent(f.thread, holder.box()))
	}
}

func (c *compiler) index(e *syntax.Index) expression {
	object := c.term(e.Object)
	if name, ok := e.Key.(*syntax.String); ok {
		return c.field(e, object, name.Value)
	}
	key, at := c.term(e.Key), c.site(e, "__index")
	return func(f *frame) register {
		holder, k := object.in(f), key.in(f)
		if table, ok := holder.ref.(*lua.LTable); ok {
			if k.isInt() && isPlain(table) {
				if value := table.RawGetInt(int(k.bits)); !isNil(value) {
					return unbox(value)
				}
			}
			if value := rawGet(table, k); !isNil(value) || isPlain(table) {
				return unbox(value)
			}
		}
		f.at = at
		return unbox(f.thread.getAbsent(holder.box(), k))
	}
}

// spread returns nil for an expression that always has one value.
func (c *compiler) spread(e syntax.Expr) spread {
	defer c.nest()()
	switch e := e.(type) {
	case *syntax.Call:
		return c.callForAll(e)
	case *syntax.Vararg:
		first := len(c.proto.def.Params) + 1
		return func(f *frame) (register, int) {
			L := f.thread.state
			if f.varargs == 1 {
				return unbox(L.Get(first)), 1
			}
			for i := range f.varargs {
				L.Push(L.Get(first + i))
			}
			return register{}, max(f.varargs, 0)
		}
	}
	return nil
}

// A list is expressions whose last may have any number of values.
type list struct {
	fixed []term
	rest  spread // nil if there is none
}

func (c *compiler) list(expressions []syntax.Expr) (l list) {
	for i, e := range expressions {
		if i == len(expressions)-1 {
			if l.rest = c.spread(e); l.rest != nil {
				break
			}
		}
		l.fixed = append(l.fixed, c.term(e))
	}
	return l
}

// fill evaluates a list, and adjusts it to as many values as into has room for.
func (l *list) fill(f *frame, into []register) {
	for i, t := range l.fixed {
		if value := t.in(f); i < len(into) {
			into[i] = value
		}
	}
	into = into[min(len(l.fixed), len(into)):]
	if l.rest != nil {
		only, count := l.rest(f)
		if count != 1 {
			popInto(f.thread.state, count, into)
			return
		}
		if len(into) > 0 {
			into[0], into = only, into[1:]
		}
	}
	for i := range into {
		into[i] = nilRegister()
	}
}

// popInto removes count values from the stack, and adjusts them to fill into.
func popInto(L *lua.LState, count int, into []register) {
	base := L.GetTop() - count
	for i := range into {
		into[i] = unbox(L.Get(base + i + 1))
	}
	L.SetTop(base)
}
