package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// block compiles statements that have a scope of their own.
func (c *compiler) block(body []syntax.Stmt) statement { return c.blockThen(body, nil) }

// blockThen is block with a last statement that last compiles, inside the same scope.
func (c *compiler) blockThen(body []syntax.Stmt, last func() statement) statement {
	defer c.nest()()
	var steps []statement
	targets := map[flow]int{}
	for i := 0; i < len(body); i++ {
		if label, ok := body[i].(*syntax.Label); ok {
			targets[c.flowTo(label)] = len(steps)
			continue
		}
		steps = append(steps, c.statement(body[i]))
		if variable := closingVariable(body[i]); variable != nil {
			// At the labels that end a block, its locals are out of scope already.
			end := len(body)
			for last == nil && isLabel(body[end-1]) {
				end--
			}
			rest, then := body[i+1:end], last
			steps = append(steps, c.closingAfter(body[i], c.variable(variable), variable.Name, func() statement { return c.blockThen(rest, then) }))
			i, last = end-1, nil
		}
	}
	if last != nil {
		steps = append(steps, last())
	}
	if len(targets) > 0 {
		return withLabels(steps, targets)
	}
	if len(steps) == 1 {
		return steps[0]
	}
	if len(steps) == 2 {
		first, second := steps[0], steps[1]
		return func(f *frame) flow {
			if next := first(f); next != proceed {
				return next
			}
			return second(f)
		}
	}
	return func(f *frame) flow {
		for _, step := range steps {
			if next := step(f); next != proceed {
				return next
			}
		}
		return proceed
	}
}

func isLabel(s syntax.Stmt) bool {
	_, is := s.(*syntax.Label)
	return is
}

func (c *compiler) flowTo(label *syntax.Label) flow {
	if c.labels[label] == 0 {
		c.labels[label] = firstLabel + flow(len(c.labels))
	}
	return c.labels[label]
}

// withLabels runs the steps of a block that has labels. targets gives the step after each.
func withLabels(steps []statement, targets map[flow]int) statement {
	return func(f *frame) flow {
		for i := 0; i < len(steps); i++ {
			if next := steps[i](f); next != proceed {
				target, isHere := targets[next]
				if !isHere {
					return next
				}
				i = target - 1
			}
		}
		return proceed
	}
}

func closingVariable(s syntax.Stmt) *syntax.Variable {
	if s, ok := s.(*syntax.Local); ok {
		if i := slices.IndexFunc(s.Vars, func(v *syntax.Variable) bool { return v.Attrib == syntax.Close }); i >= 0 {
			return s.Vars[i]
		}
	}
	return nil
}

// closingAfter runs the statement that scope compiles, and then closes a value. After an error it is
// protect that does so.
func (c *compiler) closingAfter(node syntax.Node, closed expression, name string, scope func() statement) statement {
	at := c.site(node, "__close")
	c.closing++
	body := scope()
	c.closing--
	return func(f *frame) flow {
		t, value := f.thread, closed(f)
		if !value.isTrue() {
			return body(f)
		}
		if f.at = at; isNil(fieldOf(t.vm.metatableOf(value.ref), "__close")) {
			raiseAtOperator("variable '" + name + "' got a non-closable value")
		}
		t.deferred = append(t.deferred, value.box())
		next := body(f)
		f.at = at
		t.apply(fieldOf(t.vm.metatableOf(value.ref), "__close"), t.popDeferred(), lua.LNil)
		return next
	}
}

func (c *compiler) statement(s syntax.Stmt) statement {
	switch s := s.(type) {
	case *syntax.Local:
		return c.local(s)
	case *syntax.LocalFunction:
		variable := c.declare(s.Var)[0]
		store, function := c.variableStore(s, s.Var), c.function(s.Func)
		return func(f *frame) flow {
			variable.bind(f, nilRegister())
			store(f, function(f))
			return proceed
		}
	case *syntax.Assign:
		return c.assignment(s)
	case *syntax.CallStmt:
		call := c.expression(s.Call)
		return func(f *frame) flow {
			call(f)
			return proceed
		}
	case *syntax.Do:
		return c.block(s.Body)
	case *syntax.If:
		return c.ifStatement(s)
	case *syntax.Return:
		return c.returnStatement(s)
	case *syntax.Break:
		return func(*frame) flow { return leaveLoop }
	case *syntax.Goto:
		target, at := c.flowTo(s.Target), c.site(s, "")
		return func(f *frame) flow {
			f.poll(at)
			return target
		}
	}
	return c.loop(s)
}

func (c *compiler) ifStatement(s *syntax.If) statement {
	holds, then := c.condition(s.Cond), c.block(s.Then)
	if len(s.Else) == 0 {
		return func(f *frame) flow {
			if holds(f) {
				return then(f)
			}
			return proceed
		}
	}
	otherwise := c.block(s.Else)
	return func(f *frame) flow {
		if holds(f) {
			return then(f)
		}
		return otherwise(f)
	}
}

func (c *compiler) returnStatement(s *syntax.Return) statement {
	if len(s.Values) == 1 && c.closing == 0 {
		if call, ok := s.Values[0].(*syntax.Call); ok && !isTry(call) {
			return c.tailCall(call)
		}
	}
	values := c.list(s.Values)
	if len(values.fixed) == 1 && values.rest == nil {
		only := values.fixed[0]
		return func(f *frame) flow { return f.leaveWith(only.in(f), 1) }
	}
	return func(f *frame) flow {
		t, count := f.thread, len(values.fixed)
		for _, value := range values.fixed {
			t.state.Push(value.in(f).box())
		}
		if values.rest != nil {
			only, more := values.rest(f)
			if count += more; more == 1 {
				t.state.Push(only.box())
			}
		}
		return f.leaveWith(t.asSpread(count))
	}
}

func (c *compiler) local(s *syntax.Local) statement {
	for i, value := range s.Values[:min(len(s.Values), len(s.Vars))] {
		c.nameResult(s.Vars[i].Name, value)
	}
	if len(s.Vars) == 1 && len(s.Values) == 1 {
		value := c.expression(s.Values[0])
		variable := c.declare(s.Vars...)[0]
		return func(f *frame) flow {
			variable.bind(f, value(f))
			return proceed
		}
	}
	// The values go straight to the new variables' slots, so their temporaries must lie above those.
	first := c.reserve(len(s.Vars))
	values := c.list(s.Values)
	c.top = first
	variables := c.declare(s.Vars...)
	return func(f *frame) flow {
		values.fill(f, f.slots[first:first+len(variables)])
		bindInPlace(f, variables)
		return proceed
	}
}

// bindInPlace binds variables to the values that are in their slots already.
func bindInPlace(f *frame, variables []local) {
	for _, variable := range variables {
		if variable.inCell {
			variable.bind(f, f.slots[variable.slot])
		}
	}
}
