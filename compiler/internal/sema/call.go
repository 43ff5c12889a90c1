package sema

import (
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A frame is one call of a Lua function, which is inlined.
type frame struct {
	callee  value
	at      diag.Span // the call
	caller  *frame
	outer   *capture.Function // holds the captured variables and globals that the function sees
	scope   *scope
	varargs list
	chain   int // how many __index metamethods are being followed

	returns, breaks *label
	labels          map[*syntax.Label]*label // the goto labels that have not been passed yet
}

func (c *checker) closure(def *syntax.Function) *closure {
	return &closure{def, c.frame.scope, c.frame.outer}
}

func (c *checker) call(e *syntax.Call) list {
	if e.Method == nil {
		callee := c.callee(e.Func)
		if callee.value == (known{Value: capture.Builtin("try")}) {
			return c.try(e)
		}
		return c.invoke(callee, c.exprs(e.Args), e.At, e)
	}
	object, name := c.indexed(e.Func), term{knownString(e.Method.Value), e.Method.At}
	if method := c.ownMethod(object, e.Method); method != nil {
		method(c.exprs(e.Args), e.At)
		return list{}
	}
	if counter, isCounter := constantOf[*capture.Counter](object.value); isCounter {
		return single(c.readCounter(counter, e), e.At)
	}
	callee := term{c.index(object, name, e.At), name.at}
	return c.invoke(callee, c.prepend(c.exprs(e.Args), object), e.At, e)
}

// callee evaluates the expression that is about to be called. If that is a missing field of a
// module, it suggests similar names.
func (c *checker) callee(e syntax.Expr) term {
	index, isIndex := e.(*syntax.Index)
	if !isIndex {
		return c.expr(e)
	}
	object := c.indexed(index.Object)
	key := c.expr(index.Key)
	name, isName := constantOf[capture.String](key.value)
	_, isEvent := constantOf[*capture.Event](object.value)
	_, isCounter := constantOf[*capture.Counter](object.value)
	if isEvent && (name == "emit" || name == "emit_for" || name == "flush") || isCounter && name == "read" || name == "add" && isAggregation(object.value) {
		fail(key.at, fmt.Sprintf("write %s:%s", shortText(object.at), name), "'%s' is a method, and is called with a colon", name)
	}
	callee := term{c.index(object, key, index.At), index.At}
	if table, isTable := constantOf[*capture.Table](object.value); isTable && isName && callee.value == (known{}) {
		fail(key.at, diag.DidYouMean(string(name), namesIn(table)), "%s has no function '%s'", quote(object.at), name)
	}
	return callee
}

// ownMethod returns a method of an event or an aggregation. It returns nil for values that are not
// gtr's own objects.
func (c *checker) ownMethod(object term, name *syntax.String) func(args list, at diag.Span) {
	event, isEvent := constantOf[*capture.Event](object.value)
	state, isState := constantOf[*capture.State](object.value)
	switch {
	case isEvent && name.Value == "emit":
		return func(args list, at diag.Span) { c.output.emit(event, args, at) }
	case isEvent && name.Value == "emit_for":
		return func(args list, at diag.Span) { c.output.emitFor(event, args, at) }
	case isEvent && name.Value == "flush":
		return func(args list, at diag.Span) { c.output.flush(event, args, at) }
	case isEvent:
		fail(name.At, "a probe can only call :emit, :emit_for and :flush", "an event has no method '%s' in a probe", name.Value)
	case isAggregation(object.value) && name.Value == "add":
		to, keyed := object.value.(keyedAggregation)
		if !keyed {
			to.state = state
		}
		return func(args list, at diag.Span) { c.state.aggregate(to, args, at) }
	case isAggregation(object.value):
		fail(name.At, aggregationHint, "an aggregation has no method '%s' in a probe", name.Value)
	case isState:
		fail(name.At, "assign to it; :add is for count(), sum() and the like", "%s has no methods", c.describe(object))
	}
	return nil
}

func isAggregation(v value) bool {
	_, isKeyed := v.(keyedAggregation)
	state, isState := constantOf[*capture.State](v)
	return isKeyed || isState && state.Kind.IsAggregation()
}

// invoke calls a function. Written is the call in the script, if there is one.
func (c *checker) invoke(callee term, args list, at diag.Span, written *syntax.Call) list {
	c.requireUsable(callee)
	switch v := callee.value.(type) {
	case *closure:
		return c.inline(&frame{callee: v, at: at, outer: v.outer, scope: v.scope}, v.def, args)
	case known:
		switch k := v.Value.(type) {
		case *capture.Function:
			return c.inline(&frame{callee: v, at: at, outer: k}, k.Def, args)
		case capture.Builtin:
			return c.callBuiltin(string(k), args, at, written)
		case *capture.Table:
			if method := (known{Value: metamethod(k, "__call")}); isFunction(method) {
				return c.invoke(term{method, callee.at}, c.prepend(args, callee), at, written)
			}
		}
	}
	hint := ""
	if isAggregation(callee.value) {
		hint = fmt.Sprintf("write %s:add(...)", shortText(callee.at))
	} else if callee.value == (known{}) {
		hint = "a probe sees only what was defined before probe() was called"
	}
	fail(callee.at, hint, "cannot call %s, which is %s", quote(callee.at), c.describe(callee))
	return list{}
}

func (c *checker) inline(f *frame, def *syntax.Function, args list) list {
	depth := 0
	for outer := c.frame; outer != nil; outer = outer.caller {
		if outer.callee == f.callee {
			fail(f.at, "write it as a loop", "a probe cannot use recursion")
		}
		if depth++; depth > maxCallDepth {
			fail(f.at, "a probe cannot use recursion; write it as a loop", "calls in a probe can be nested at most %d deep", maxCallDepth)
		}
	}
	f.caller, f.returns, f.labels = c.frame, c.newLabel(), map[*syntax.Label]*label{}
	f.varargs = c.skip(args, len(def.Params))
	c.frame = f
	for i, param := range def.Params {
		c.declare(param, args.get(i, param.At).value)
		// A test of a helper function's parameter is no mistake, since other callers may pass nil.
		// The probe's own function has no other callers.
		c.tests.mayBeFalsy[param] = c.tests.mayBeFalsy[param] || f.caller != nil
	}
	first := len(c.nodes)
	c.statements(def.Body)
	c.frame = f.caller
	// Whoever wrote a script in another language has not called the Lua library, and cannot change it.
	if from := f.at.File; from != nil && from.Origin != nil && from != def.At.File {
		Walk(c.nodes[first:], func(n *Node) { n.At = f.at })
	}
	results := c.place(f.returns, f.at)
	c.stopIfUnreachable()
	results.terms = slices.Clone(results.terms)
	for i := range results.terms {
		results.terms[i].at = f.at
		if n, isNode := results.terms[i].value.(*Node); isNode && !n.testable && mayReturnNothing(def) {
			n.testable = true
		}
	}
	return results
}

// mayReturnNothing reports whether a function's text has any way to return nil or false, even in a
// branch that constants rule out.
func mayReturnNothing(def *syntax.Function) bool {
	if len(def.Body) == 0 {
		return true
	}
	_, endsInReturn := def.Body[len(def.Body)-1].(*syntax.Return)
	found := !endsInReturn
	syntax.Walk(def, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Nil, *syntax.Bool:
			found = true
		case *syntax.Return:
			found = found || len(n.Values) == 0
		}
		return !found
	})
	return found
}

func (c *checker) try(e *syntax.Call) list {
	if len(e.Args) != 1 && len(e.Args) != 2 {
		fail(e.At, "try(expr) gives nil where expr would fault", "try takes one expression, and perhaps a fallback")
	}
	var fallback value
	if len(e.Args) == 2 {
		fallback = c.expr(e.Args[1]).value
	}
	outer, caught := c.catch, c.newLabel()
	c.catch = &catcher{caught, fallback}
	c.path(func() { c.jump(caught, list{terms: []term{c.expr(e.Args[0])}}) })
	c.catch = outer
	result := c.place(caught, e.At)
	c.stopIfUnreachable()
	if isFunction(result.terms[0].value) {
		fail(e.Args[0].Span(), "pass the call itself: try(f())", "try takes an expression, not a function")
	}
	if n, isNode := result.terms[0].value.(*Node); isNode {
		n.testable = true
	}
	return single(result.terms[0].value, e.At)
}

// withCaller adds a note to an error that points to the call, in the probe's own function, that has
// led to the current place.
func (c *checker) withCaller(problem *diag.Error) *diag.Error {
	for f := c.frame; f != nil && f.caller != nil; f = f.caller {
		if f.caller.caller == nil {
			return problem.WithNote(f.at, "by way of this call")
		}
	}
	return problem
}
