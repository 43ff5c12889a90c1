package vm

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/syntax"
)

// A chunk is a compiled file or string.
type chunk struct {
	def *syntax.Function
	// source is the name that debug.getinfo gives, if load was given one.
	source string
	// env stands for the variable _ENV, which every chunk gets from outside.
	env *syntax.Variable
}

// A prototype is a compiled function, from which closures are made.
type prototype struct {
	vm    *VM
	chunk *chunk
	def   *syntax.Function
	entry *site

	body     statement
	params   []local
	upvalues []*syntax.Variable // in the order of their first use, as Lua numbers them
	slots    int
	cost     int // how much of the stack a call takes

	forProbes *prototype // see probeVariant
}

// A cell holds a local that closures share.
type cell struct {
	hidden
	value register
	// watch is set by WatchCaptures. It is called at the next assignment.
	watch *watch
}

// A closure is a Lua function. gopher-lua sees a Go function, enter, whose one upvalue is the
// closure. The fields for that are all in here, so that making a closure is one allocation.
type closure struct {
	hidden
	function lua.LFunction
	proto    *prototype
	cells    []*cell

	self     lua.Upvalue
	upvalues [1]*lua.Upvalue
}

func newClosure(proto *prototype, cells []*cell) *closure {
	c := &closure{proto: proto, cells: cells}
	c.self.SetValue(c)
	c.upvalues[0] = &c.self
	c.function = lua.LFunction{IsG: true, GFunction: enter, Upvalues: c.upvalues[:]}
	return c
}

// IsLua reports whether a function is written in Lua. Only those in Go have an Env.
func IsLua(function *lua.LFunction) bool { return function.Env == nil }

// closureOf returns nil for a Go function.
func closureOf(function *lua.LFunction) *closure {
	if !IsLua(function) {
		return nil
	}
	return function.Upvalues[0].Value().(*closure)
}

// enter runs a call of a Lua function, and then the tail calls that replace it.
func enter(L *lua.LState) int {
	c := L.Get(lua.GlobalsIndex - 1).(*closure)
	p := c.proto
	t, nargs := p.vm.thread, L.GetTop()
	f := t.pushFrame(p.cost + max(nargs-len(p.params), 0))
	f.closure, f.isTailCall = c, false
	for {
		if len(f.slots) < p.slots {
			f.slots = make([]register, p.slots)
		}
		for i := range p.params {
			p.params[i].bind(f, unbox(L.Get(i+1)))
		}
		f.varargs = nargs - len(p.params)
		f.poll(p.entry)
		switch p.body(f) {
		case proceed:
			f.results = 0
		case tailCall:
			p, nargs, f.isTailCall = f.closure.proto, L.GetTop(), true
			f.at = p.entry
			f.charge(p.cost + max(nargs-len(p.params), 0))
			continue
		}
		t.frame = f.caller
		return f.results
	}
}
