package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// A call is a compiled call expression.
type call struct {
	at *site
	// callee is the function, or for a method call, the object.
	callee term
	// method finds the function of a method call, once the object is in the slot first. It is nil for
	// any other call.
	method expression
	args   list
	// first is the slot from which the arguments are gathered. A shortcut reads them there, unboxed.
	first int
}

func (c *compiler) call(e *syntax.Call) *call {
	c.proto.isCallFree = false
	compiled := &call{at: c.site(e, ""), callee: c.term(e.Func), first: c.reserve(len(e.Args) + 1)}
	if e.Method != nil {
		compiled.method = c.field(e, term{slot: compiled.first}, e.Method.Value)
	}
	compiled.args = c.list(e.Args)
	return compiled
}

// gather evaluates a call's function and arguments. The last of those may be pending on the stack.
func (c *call) gather(f *frame) (callee lua.LValue, args []register, pending int) {
	first := c.callee.in(f)
	callee, args = first.box(), f.slots[c.first:]
	count := 0
	if c.method != nil {
		args[0], count = first, 1
		callee = c.method(f).box()
	}
	for _, arg := range c.args.fixed {
		args[count] = arg.in(f)
		count++
	}
	if c.args.rest != nil {
		if args[count], pending = c.args.rest(f); pending == 1 {
			count, pending = count+1, 0
		}
	}
	f.at = c.at
	return callee, args[:count], pending
}

// pushCall puts a function and its arguments on the stack, below those that are pending there, and
// returns the number of arguments.
func (t *thread) pushCall(callee lua.LValue, args []register, pending int) int {
	t.setAside(pending)
	t.state.Push(callee)
	t.pushArguments(args)
	return len(args) + pending
}

// setAside moves pending arguments off the stack, until pushArguments puts them back after the others.
func (t *thread) setAside(pending int) {
	if pending > 0 {
		t.scratch = appendPopped(t.scratch, t.state, pending)
	}
}

func (t *thread) pushArguments(args []register) {
	L := t.state
	for _, arg := range args {
		L.Push(arg.box())
	}
	if len(t.scratch) > 0 {
		push(L, t.scratch...)
		clear(t.scratch)
		t.scratch = t.scratch[:0]
	}
}

// finish makes a gathered call, and returns its results as a spread does.
func (t *thread) finish(callee lua.LValue, args []register, pending int) (register, int) {
	if function, ok := callee.(*lua.LFunction); ok && len(function.Upvalues) > 0 && pending == 0 {
		held := function.Upvalues[0].Value()
		if c, ok := held.(*closure); ok {
			if c.proto.isCallFree {
				return t.runInPlace(c, args)
			}
			L := t.state
			L.Push(callee)
			if t.entering = c; len(args) <= len(c.proto.params) || !c.proto.def.IsVararg {
				t.arguments, args = args, nil
			}
			for _, arg := range args {
				L.Push(arg.box())
			}
			L.Call(len(args), lua.MultRet)
			return t.frame.callee.result, t.frame.callee.results
		}
		if s, ok := held.(shortcut); ok && len(args) > 0 {
			if result, count := s(args); count != declined {
				return result, count
			}
		}
	}
	base := t.state.GetTop() - pending
	t.invoke(callee, t.pushCall(callee, args, pending), lua.MultRet)
	return t.asSpread(t.state.GetTop() - base)
}

// asSpread returns the values on top of the stack as a spread does.
func (t *thread) asSpread(count int) (register, int) {
	if count != 1 {
		return register{}, count
	}
	return unbox(pop(t.state)), 1
}

// first adjusts the values of a spread to one.
func (t *thread) first(only register, count int) register {
	if count == 1 {
		return only
	}
	return t.firstOnStack(count)
}

func (t *thread) firstOnStack(count int) register {
	result := [1]register{nilRegister()}
	if count > 0 {
		popInto(t.state, count, result[:])
	}
	return result[0]
}

func (c *compiler) callForAll(e *syntax.Call) spread {
	if isTry(e) {
		return c.try(e)
	}
	compiled := c.call(e)
	return func(f *frame) (register, int) { return f.thread.finish(compiled.gather(f)) }
}

func (c *compiler) callForOne(e *syntax.Call) expression {
	if isTry(e) {
		all := c.try(e)
		return func(f *frame) register { return f.thread.first(all(f)) }
	}
	compiled := c.call(e)
	if selects(e) {
		return c.selection(compiled)
	}
	return func(f *frame) register {
		return f.thread.first(f.thread.finish(compiled.gather(f)))
	}
}

// selects reports whether a call looks like select(n, ...), where evaluating n twice would do no harm.
func selects(e *syntax.Call) bool {
	name, ok := e.Func.(*syntax.Name)
	if !ok || name.Name != "select" || e.Method != nil || len(e.Args) != 2 {
		return false
	}
	_, isVararg := e.Args[1].(*syntax.Vararg)
	switch n := e.Args[0].(type) {
	case *syntax.String, *syntax.Int:
		return isVararg
	case *syntax.Name:
		return isVararg && n.Var != nil
	}
	return false
}

// selection compiles such a call so that it does not copy the varargs. A loop over them would
// otherwise take quadratic time.
func (c *compiler) selection(compiled *call) expression {
	params := int64(len(c.proto.def.Params))
	return func(f *frame) register {
		t := f.thread
		if function, _ := compiled.callee.in(f).ref.(*lua.LFunction); function == t.vm.selector {
			n, count := compiled.args.fixed[0].in(f), int64(max(f.varargs, 0))
			if n.isInt() && n.bits >= 1 && n.bits <= count {
				return unbox(t.state.Get(int(params + n.bits)))
			} else if n.ref == lua.LString("#") {
				return intRegister(count)
			}
		}
		return t.first(t.finish(compiled.gather(f)))
	}
}

// tailCall compiles "return f(...)". A Go function runs as in any call, so that its errors still
// have the caller's place.
func (c *compiler) tailCall(e *syntax.Call) statement {
	defer c.nest()()
	compiled := c.call(e)
	return func(f *frame) flow {
		t, L := f.thread, f.thread.state
		callee, args, pending := compiled.gather(f)
		function, ok := callee.(*lua.LFunction)
		if !ok {
			function, pending = t.followCall(callee, t.pushCall(callee, args, pending))
			args = nil
			L.Remove(L.GetTop() - pending)
		}
		if !IsLua(function) {
			return f.leaveWith(t.finish(function, args, pending))
		}
		t.setAside(pending)
		L.SetTop(0)
		t.pushArguments(args)
		f.closure = closureOf(function)
		return tailCall
	}
}

// leaveWith returns the values of a spread from the function.
func (f *frame) leaveWith(only register, count int) flow {
	f.result, f.results = only, count
	return leaveFunction
}

func isTry(e *syntax.Call) bool {
	name, ok := e.Func.(*syntax.Name)
	return ok && name.Name == "try" && e.Method == nil && (len(e.Args) == 1 || len(e.Args) == 2)
}

// try compiles try(expr [, fallback]), which under CallProbe gives nil or the fallback in place of a fault. Elsewhere, or if the
// script has defined its own try in Lua, it is an ordinary call.
func (c *compiler) try(e *syntax.Call) spread {
	compiled := c.call(e)
	tried, fallback := compiled.args, list{}
	if len(e.Args) == 2 {
		tried, fallback = list{fixed: tried.fixed[:1]}, list{tried.fixed[1:], tried.rest}
	}
	return func(f *frame) (register, int) {
		t := f.thread
		if function, ok := compiled.callee.in(f).ref.(*lua.LFunction); !t.vm.inProbe || ok && IsLua(function) {
			return t.finish(compiled.gather(f))
		}
		result := make([]register, 1)
		fallback.fill(f, result)
		failed := t.protectInline(f, func() { tried.fill(f, result) })
		if failed != nil && !failed.fault {
			panic(failed.thrown())
		}
		return result[0], 1
	}
}
