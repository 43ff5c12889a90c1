package vm

import (
	"iter"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
)

// A Closure is a Lua function with the present values of all that it can see.
type Closure struct {
	Def      *syntax.Function
	Captures map[*syntax.Variable]lua.LValue // one for each of Def.Captures
	Globals  map[string]lua.LValue           // those of Def.Globals that are not nil
}

// ClosureOf takes a Lua function apart. It reports false for a Go function.
func ClosureOf(function *lua.LFunction) (Closure, bool) {
	if function.IsG {
		return Closure{}, false
	}
	c := Closure{
		Def:      lower.FunctionOf(function.Proto).Def,
		Captures: map[*syntax.Variable]lua.LValue{},
		Globals:  map[string]lua.LValue{},
	}
	for variable, value := range upvalues(function) {
		if lower.InCell(variable) {
			value = cellValue(value)
		}
		c.Captures[variable] = value
	}
	env := environmentOf(function)
	for _, name := range c.Def.Globals {
		if value := inherited(env, name); value != lua.LNil {
			c.Globals[name] = value
		}
	}
	return c, true
}

// upvalues yields each variable that a function captures, with its value or its cell.
func upvalues(function *lua.LFunction) iter.Seq2[*syntax.Variable, lua.LValue] {
	return func(yield func(*syntax.Variable, lua.LValue) bool) {
		for _, variable := range lower.FunctionOf(function.Proto).Def.Captures {
			if !yield(variable, upvalue(function, lower.NameOf(variable)).Value()) {
				return
			}
		}
	}
}

// upvalue returns the upvalue of a lowered name, or nil.
func upvalue(function *lua.LFunction, name string) *lua.Upvalue {
	if i := slices.Index(function.Proto.DbgUpvalues, name); i >= 0 {
		return function.Upvalues[i]
	}
	return nil
}

func environmentOf(function *lua.LFunction) lua.LValue {
	if env := upvalue(function, lower.EnvName); env != nil {
		return cellValue(env.Value())
	}
	return function.Env
}

// inherited looks a name up through __index tables, and runs no code.
func inherited(env lua.LValue, name string) lua.LValue {
	for range lua.MaxTableGetLoop {
		t, ok := env.(*lua.LTable)
		if !ok {
			break
		}
		meta, hasMeta := t.Metatable.(*lua.LTable)
		if value := t.RawGetString(name); value != lua.LNil || !hasMeta {
			return value
		}
		env = meta.RawGetString("__index")
	}
	return lua.LNil
}

// cellValue returns what a cell holds. A watched one keeps it behind its metatable.
func cellValue(value lua.LValue) lua.LValue {
	cell := value.(*lua.LTable)
	if meta, watched := cell.Metatable.(*lua.LTable); watched {
		cell = meta.RawGetString("__index").(*lua.LTable)
	}
	return cell.RawGetInt(1)
}

// WatchCaptures calls warn at the next assignment of each outer local and each global
// that a function uses. It does so once a variable, however many functions share it.
func (v *VM) WatchCaptures(function *lua.LFunction, warn func(name string, at diag.Span)) {
	if function.IsG {
		return
	}
	for variable, value := range upvalues(function) {
		if lower.InCell(variable) {
			watchCell(value.(*lua.LTable), func(at diag.Span) { warn(variable.Name, at) })
		}
	}
	for _, name := range lower.FunctionOf(function.Proto).Def.Globals {
		if _, seen := v.watched[lua.LString(name)]; !seen {
			v.watched[lua.LString(name)] = func(at diag.Span) { warn(name, at) }
		}
	}
}

// watchCell empties a cell, so that the next store goes to its metatable.
func watchCell(cell *lua.LTable, warn func(diag.Span)) {
	const mark = "watched"
	if cell.RawGetString(mark) != lua.LNil {
		return
	}
	meta := NewTable(0, 2)
	meta.RawSetString("__index", List(cell.RawGetInt(1)))
	meta.RawSetString("__newindex", helper(func(L *lua.LState) int {
		cell.Metatable = lua.LNil
		cell.RawSetInt(1, L.Get(3))
		warn(CallSite(L).At)
		return 0
	}))
	cell.RawSetString(mark, lua.LTrue)
	cell.RawSetInt(1, lua.LNil)
	cell.Metatable = meta
}
