package sema

import (
	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A scope is a linked list of the visible variables, newest first.
type scope struct {
	cell   *cell
	parent *scope
}

func (s *scope) find(v *syntax.Variable) *cell {
	for ; s != nil; s = s.parent {
		if s.cell.variable == v {
			return s.cell
		}
	}
	return nil
}

func (c *checker) declare(v *syntax.Variable, initial value) *cell {
	made := c.newCell("'" + v.Name + "'")
	made.variable = v
	c.frame.scope = &scope{made, c.frame.scope}
	c.setVariable(made, initial)
	return made
}

func (c *checker) setVariable(of *cell, v value) {
	c.env.set(of, v)
	if n, isNode := v.(*Node); isNode && n.Type.CanBeFalsy() || v == (known{}) || v == knownBool(false) {
		c.tests.mayBeFalsy[of.variable] = true
	}
}

// scoped runs check, and then ends the scope of the variables that it declared.
func (c *checker) scoped(check func()) {
	f := c.frame
	outer := f.scope
	c.path(check)
	for ; f.scope != outer; f.scope = f.scope.parent {
		if ended := f.scope.cell; c.env != nil && !ended.variable.Captured {
			c.env.set(ended, nil)
		}
	}
}

func (c *checker) block(body []syntax.Stmt) { c.scoped(func() { c.statements(body) }) }

func (c *checker) statements(body []syntax.Stmt) {
	for _, s := range body {
		if l, ok := s.(*syntax.Label); ok {
			c.frame.labels[l] = newGotoLabel()
		}
	}
	for _, s := range body {
		if l, ok := s.(*syntax.Label); ok {
			c.place(c.frame.labels[l], l.At)
			delete(c.frame.labels, l)
		} else {
			c.path(func() { c.statement(s) })
		}
	}
}

func (c *checker) statement(s syntax.Stmt) {
	c.steps.step(s.Span())
	switch s := s.(type) {
	case *syntax.Local:
		c.local(s)
	case *syntax.LocalFunction:
		self := c.declare(s.Var, knownBool(true))
		c.setVariable(self, c.closure(s.Func))
	case *syntax.Assign:
		c.assign(s)
	case *syntax.CallStmt:
		c.call(s.Call)
	case *syntax.Do:
		c.block(s.Body)
	case *syntax.If:
		otherwise, done := c.newLabel(), c.newLabel()
		c.branch(s.Cond, false, otherwise)
		c.block(s.Then)
		c.jump(done, list{})
		c.place(otherwise, s.At)
		c.block(s.Else)
		c.place(done, s.At)
	case *syntax.While:
		c.whileLoop(s)
	case *syntax.Repeat:
		c.repeatLoop(s)
	case *syntax.NumericFor:
		c.numericFor(s)
	case *syntax.GenericFor:
		c.genericFor(s)
	case *syntax.Return:
		c.jump(c.frame.returns, c.exprs(s.Values))
	case *syntax.Break:
		c.jump(c.frame.breaks, list{})
	case *syntax.Goto:
		to := c.frame.labels[s.Target]
		if to == nil {
			fail(s.At, "write the loop with while or repeat", "in a probe, goto can only jump forward")
		}
		c.jump(to, list{})
	}
}

func (c *checker) local(s *syntax.Local) {
	values := c.exprs(s.Values)
	for i, v := range s.Vars {
		if v.Attrib == syntax.Close {
			fail(v.At, "nothing in a probe needs closing", "a probe cannot have a <close> variable")
		}
		c.declare(v, values.get(i, v.At).value)
	}
}

func (c *checker) assign(s *syntax.Assign) {
	if !c.atomicUpdate(s) {
		stores := make([]func(term), len(s.Targets))
		for i, target := range s.Targets {
			stores[i] = c.target(target)
		}
		values := c.exprs(s.Values)
		// Lua assigns from right to left.
		for i := len(stores) - 1; i >= 0; i-- {
			stores[i](values.get(i, s.At))
		}
	}
	for _, target := range s.Targets {
		c.tests.noteNilCheck(target)
	}
}

// target evaluates the left side of an assignment, and returns a function that assigns to it.
func (c *checker) target(e syntax.Expr) func(term) {
	if name, ok := e.(*syntax.Name); ok {
		of := c.frame.scope.find(name.Var)
		if of == nil {
			c.failOutside(name.At, "'"+name.Name+"', which is outside the probe")
		}
		return func(t term) { c.setVariable(of, t.value) }
	}
	object, key, inState := c.locate(e.(*syntax.Index))
	if inState != nil {
		return func(t term) { c.state.store(*inState, t) }
	}
	c.requireUsable(object)
	switch v := object.value.(type) {
	case *record:
		return func(t term) { c.setField(v, key, t.value) }
	case known:
		if _, isTable := v.Value.(*capture.Table); isTable {
			c.failOutside(e.Span(), "a table from outside the probe")
		}
	}
	c.failToAssign(object, e.Span())
	return nil
}

func (c *checker) failOutside(at diag.Span, what string) {
	fail(at, "a probe sees outside variables as constants; keep what changes in shared{} or map()",
		"cannot assign to %s", what)
}
