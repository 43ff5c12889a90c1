package bpftrace

import (
	"gtr/dsl/bpftrace/ast"
	"gtr/dsl/diag"
)

func (t *translator) assign(n *ast.Assign) {
	switch target := n.Target.(type) {
	case nil:
		t.statement(n.Value)
	case *ast.Variable:
		if n.Op == "" && t.scope.find(target.Name) == nil {
			t.let(&ast.Let{Name: target.Name, Value: n.Value}, n)
			return
		}
	case *ast.Map:
		if n.Op == "" && t.endsInAggregation(n.Value) {
			t.aggregateLast(target, t.scope, n.Value)
			return
		}
	}
	if n.Target != nil {
		t.update(n.Target, n.Op != "", func(old func() value) value {
			if n.Op == "" {
				return t.expression(n.Value)
			}
			return t.operate(n.At, old(), n.Op, t.expression(n.Value))
		})
	}
}

// let declares a variable. site is the node that does that in the script.
func (t *translator) let(n *ast.Let, site ast.Node) {
	if t.scope.find(n.Name) != nil {
		fail(site.Span(), "%s is in use already", n.Name)
	}
	v := t.newVariable(site, n.Name)
	t.guard(func() {
		if t.assigning = v.slot; n.Type != nil {
			declared := t.typeOf(n.Type)
			if v.isDeclared = declared.size > 0; v.isDeclared && (v.next == nil || declared.kind == integer) {
				v.next = declared
			}
		}
		var initial value
		if n.Value != nil {
			initial = t.expression(n.Value)
		} else if initial = unset(v.get()); t.keepsTyped(initial.valueType) {
			initial.code, initial.isTyped = "nil", true
		}
		t.line("local %s = %s", v.lua, t.stored(v.slot, n.Name, initial, true).code)
		t.assigning = nil
	})
	t.scope.add(n.Name, v)
}

// unset is zero for a value that will be used.
func unset(typ *valueType) value {
	if typ.kind == inet {
		typ = &valueType{kind: inet, size: typ.size, mayBeUnset: true}
	}
	return zero(typ)
}

// stored widens a slot for a value, and returns the value in the form that the slot holds.
func (t *translator) stored(s *slot, what string, v value, isVariable bool) value {
	if v.kind != pointer {
		v = t.plain(v)
	}
	if v.isLiteral && s.isDeclared && v.kind == integer && s.next.kind == integer && convertInteger(v, s.next).code != v.code {
		fail(v.at, "%s does not fit %s, which is %s", v.number, what, s.next)
	}
	held := s.widen(v.valueType, what, t.statementAt)
	if isVariable && t.keepsTyped(held) {
		return t.guarded(t.typed(v, held))
	}
	return t.convert(t.plain(v), held)
}

// convert returns a plain value as one of a type that its own has been promoted to.
func (t *translator) convert(v value, to *valueType) value {
	switch {
	case to.kind == integer:
		return convertInteger(v, to)
	case to.isName && !v.isName:
		if v.code != "ksym(0)" && v.code != "usym(0)" {
			refuse(v.at, "func and a symbol of an address as values of one variable or map")
		}
		return zero(to)
	}
	return v.as(to)
}

// update assigns what compute returns to a variable or a map. If compute readsOld, it gets the old value from
// its argument. It returns a function that reads the target.
func (t *translator) update(target ast.Node, readsOld bool, compute func(old func() value) value) (read func() value) {
	target, in := t.unalias(target)
	switch n := target.(type) {
	case *ast.Variable:
		var v *variable
		t.within(in, func() { v = t.variableNamed(n) })
		read, t.assigning = func() value { return t.read(v) }, v.slot
		t.line("%s = %s", v.lua, t.stored(v.slot, n.Name, compute(read), true).code)
	case *ast.Map:
		var m *mapInfo
		t.within(in, func() { m = t.mapOf(n) })
		m.isAssigned, t.assigning = true, &m.value
		var key value
		findKey := func() { t.within(in, func() { key = t.key(m, n, readsOld) }) }
		if read = func() value { return t.entry(m, key, n.At) }; readsOld {
			findKey()
		}
		// The value's type is noted first, since the key may depend on it.
		v := t.stored(&m.value, m.name, compute(read), false)
		if !readsOld {
			findKey()
		}
		t.line("%s[%s] = %s", m.lua, key.code, v.code)
	default:
		fail(target.Span(), "only a $variable or a @map can be changed")
	}
	t.assigning = nil
	return read
}

// increment writes ++ or --, and returns a function that gives the value of the expression.
func (t *translator) increment(n *ast.Step) (result func() value) {
	return t.update(n.X, true, func(old func() value) value { return t.operate(n.At, old(), n.Op, number(1).as(stepType(old()))) })
}

// stepType returns the type of the 1 that ++ adds, which must not change the sign of the sum.
func stepType(old value) *valueType { return intType(1, old.signed) }

func (t *translator) stepValue(n *ast.Step) value {
	return t.inline(n.At, func() value {
		var before value
		after := t.update(n.X, true, func(old func() value) value {
			if before = old(); n.IsPost {
				before = t.bind("before", before)
			}
			return t.operate(n.At, old(), n.Op, number(1).as(stepType(before)))
		})
		if n.IsPost {
			return before.as(after().valueType)
		}
		return after()
	})
}

// bind evaluates a value into a local, and returns that.
func (t *translator) bind(wanted string, v value) value {
	v = t.plain(v)
	name := t.local(wanted)
	t.line("local %s = %s", name, v.code)
	return value{valueType: v.valueType, code: name, level: prefixLevel, at: v.at, isNatural: v.isNatural}
}

// inline returns an expression that runs statements first. write adds those, and returns the value. In
// Lua that takes a function, which is called at once.
func (t *translator) inline(at diag.Span, write func() value) (v value) {
	outer := t.context
	t.inExpression, t.loop = true, nil
	statements := t.capture(func() {
		t.inBlock(func() {
			if v = write(); v.kind != void && len(t.out.all) > 0 {
				v = t.plain(v)
				t.line("return %s", v.code)
			}
		})
	})
	t.context = outer
	switch {
	case statements == "":
		return v
	case v.kind == void:
		t.line("do%send", indented(statements))
		return v
	}
	t.effects++
	whole := prefix(v.valueType, "(function()%send)()", indented(statements))
	whole.at, whole.isNatural = at, v.isNatural
	return whole
}
