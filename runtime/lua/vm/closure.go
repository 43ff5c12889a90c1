package vm

import (
	"cmp"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
)

// A Closure is a Lua function's syntax tree, with the current values of the outer variables and
// globals that it uses.
type Closure struct {
	Def      *syntax.Function
	Captures map[*syntax.Variable]lua.LValue // one for each of Def.Captures
	Globals  map[string]lua.LValue           // those of Def.Globals that are not nil
}

// ClosureOf returns a Lua function as a Closure. It reports false for a Go function.
func ClosureOf(function *lua.LFunction) (Closure, bool) {
	c := closureOf(function)
	if c == nil {
		return Closure{}, false
	}
	result := Closure{Def: c.proto.def, Captures: map[*syntax.Variable]lua.LValue{}, Globals: map[string]lua.LValue{}}
	for i, variable := range c.proto.upvalues {
		value := c.cells[i].value.box()
		if variable != c.proto.chunk.env {
			result.Captures[variable] = value
			continue
		}
		for _, name := range c.proto.def.Globals {
			if global := inherited(value, name); !isNil(global) {
				result.Globals[name] = global
			}
		}
	}
	return result, true
}

// inherited looks up a global in an environment. It follows __index tables but not __index
// functions, so it runs no Lua code.
func inherited(env lua.LValue, name string) lua.LValue {
	for range maxChain {
		t, ok := env.(*lua.LTable)
		if !ok {
			break
		}
		if value := Field(t, name); !isNil(value) {
			return value
		}
		env = fieldOf(Metatable(t), "__index")
	}
	return lua.LNil
}

// WatchCaptures arranges for warn to be called when the script next assigns to an outer local or a
// global that the function uses. It warns at most once for each variable, however many functions
// share it.
func (v *VM) WatchCaptures(function *lua.LFunction, warn func(name string, at diag.Span)) {
	c := closureOf(function)
	if c == nil {
		return
	}
	for i, variable := range c.proto.upvalues {
		if cell := c.cells[i]; variable != c.proto.chunk.env {
			cell.watch = cmp.Or(cell.watch, &watch{})
			cell.watch.arm(func(at diag.Span) { warn(variable.Name, at) })
		}
	}
	for _, name := range c.proto.def.Globals {
		v.globalWatch(name).arm(func(at diag.Span) { warn(name, at) })
	}
}

// A watch reports the first assignment to a variable after it has been armed.
type watch struct {
	warn     func(diag.Span)
	wasArmed bool
}

func (w *watch) arm(warn func(diag.Span)) {
	if !w.wasArmed {
		w.warn, w.wasArmed = warn, true
	}
}

func (w *watch) notice(at *site) {
	if warn := w.warn; warn != nil {
		w.warn = nil
		warn(at.node.Span())
	}
}

// globalWatch returns the watch that all assignments to a global share.
func (v *VM) globalWatch(name string) *watch {
	if v.watches[name] == nil {
		v.watches[name] = &watch{}
	}
	return v.watches[name]
}
