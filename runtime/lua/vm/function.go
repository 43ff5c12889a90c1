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

	body       statement
	params     []local
	upvalues   []*syntax.Variable // in the order of their first use, as Lua numbers them
	slots      int
	cost       int  // how much of the stack a call takes
	isCallFree bool // see callFree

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
	t := threadOf(L)
	c, args, keepsResult := t.entering, t.arguments, true
	if t.entering, t.arguments = nil, nil; c == nil {
		c, keepsResult = L.Get(lua.GlobalsIndex-1).(*closure), false
	}
	p, nargs := c.proto, L.GetTop()
	f := t.pushFrame(p.cost + max(nargs-len(p.params), 0))
	f.closure, f.isTailCall = c, false
	for {
		f.makeRoom(p.slots)
		if nargs == 0 {
			p.bind(f, args)
			args = nil
		} else {
			for i := range p.params {
				p.params[i].bind(f, unbox(L.Get(i+1)))
			}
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
		if t.frame = f.caller; f.results != 1 {
			return f.results
		} else if keepsResult {
			return 0
		}
		return push(L, f.result.box())
	}
}

// callFree returns the closure of a Lua function that makes no calls and takes no varargs. For any
// other value it returns nil.
func callFree(value lua.LValue) *closure {
	if function, ok := value.(*lua.LFunction); ok {
		if c := closureOf(function); c != nil && c.proto.isCallFree {
			return c
		}
	}
	return nil
}

// runInPlace runs a function from callFree, and returns its results as a spread does. Like a
// call-free expression, it needs no frame of gopher-lua's, and its numbers need not be boxed.
func (t *thread) runInPlace(c *closure, args []register) (register, int) {
	p := c.proto
	f := t.pushFrame(p.cost)
	f.closure, f.isTailCall = c, false
	f.makeRoom(p.slots)
	p.bind(f, args)
	f.poll(p.entry)
	if p.body(f) == proceed {
		f.results = 0
	}
	t.frame = f.caller
	return f.result, f.results
}

func (p *prototype) bind(f *frame, args []register) {
	for i, param := range p.params {
		if i < len(args) {
			param.bind(f, args[i])
		} else {
			param.bind(f, nilRegister())
		}
	}
}

func (f *frame) makeRoom(slots int) {
	if len(f.slots) < slots {
		f.slots = make([]register, slots)
	}
}
