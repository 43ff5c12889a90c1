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
	method register // its ref is Go's nil unless this is a method call
	lookUp *site    // of the method
	args   list
	// first is the slot from which the arguments are gathered. A shortcut reads them there, unboxed.
	first int
}

func (c *compiler) call(e *syntax.Call) *call {
	compiled := &call{at: c.site(e, ""), callee: c.term(e.Func), first: c.reserve(len(e.Args) + 1)}
	if e.Method != nil {
		compiled.method, compiled.lookUp = register{ref: lua.LString(e.Method.Value)}, c.site(e, "__index")
	}
	compiled.args = c.list(e.Args)
	return compiled
}

// gather evaluates a call's function and arguments. The last of those may be pending on the stack.
func (c *call) gather(f *frame) (callee lua.LValue, args []register, pending int) {
	first := c.callee.in(f)
	callee, args = first.box(), f.slots[c.first:]
	count := 0
	if c.method.ref != nil {
		f.at = c.lookUp
		callee, args[0], count = f.thread.get(callee, c.method), first, 1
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
	L := t.state
	if pending > 0 {
		t.scratch = appendPopped(t.scratch[:0], L, pending)
	}
	L.Push(callee)
	for _, arg := range args {
		L.Push(arg.box())
	}
	if pending > 0 {
		push(L, t.scratch...)
		clear(t.scratch)
	}
	return len(args) + pending
}

// finish makes a gathered call, and returns its results as a spread does.
func (t *thread) finish(callee lua.LValue, args []register, pending int) (register, int) {
	if result, count := tryShortcut(callee, args, pending); count >= 0 {
		return result, count
	}
	L := t.state
	base := L.GetTop() - pending
	t.invoke(callee, t.pushCall(callee, args, pending), lua.MultRet)
	if count := L.GetTop() - base; count != 1 {
		return register{}, count
	}
	return unbox(pop(L)), 1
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
		all := list{rest: c.try(e)}
		return func(f *frame) register {
			var result [1]register
			all.fill(f, result[:])
			return result[0]
		}
	}
	compiled := c.call(e)
	return func(f *frame) register {
		callee, args, pending := compiled.gather(f)
		if result, count := tryShortcut(callee, args, pending); count >= 0 {
			return result
		}
		t := f.thread
		t.invoke(callee, t.pushCall(callee, args, pending), 1)
		return unbox(pop(t.state))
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
		t.scratch = appendPopped(t.scratch[:0], L, pending)
		L.SetTop(0)
		for _, arg := range args {
			L.Push(arg.box())
		}
		push(L, t.scratch...)
		clear(t.scratch)
		f.closure = closureOf(function)
		return tailCall
	}
}

// leaveWith returns the values of a spread from the function.
func (f *frame) leaveWith(only register, count int) flow {
	if f.results = count; count == 1 {
		f.thread.state.Push(only.box())
	}
	return leaveFunction
}

func isTry(e *syntax.Call) bool {
	name, ok := e.Func.(*syntax.Name)
	return ok && name.Name == "try" && e.Method == nil && len(e.Args) == 1
}

// try compiles try(expr), which under CallProbe gives nil in place of a fault. Elsewhere, or if the
// script has defined its own try in Lua, it is an ordinary call.
func (c *compiler) try(e *syntax.Call) spread {
	compiled := c.call(e)
	return func(f *frame) (register, int) {
		t := f.thread
		if function, ok := compiled.callee.in(f).ref.(*lua.LFunction); !t.vm.inProbe || ok && IsLua(function) {
			return t.finish(compiled.gather(f))
		}
		result := []register{nilRegister()}
		failed := t.protectInline(f, func() { compiled.args.fill(f, result) })
		if failed != nil && !failed.fault {
			panic(failed.thrown())
		}
		return result[0], 1
	}
}
