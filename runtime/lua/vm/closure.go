package vm

import (
	"iter"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/dsl/syntax"
	"gtr/runtime/lua/vm/internal/lower"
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

// upvalues yields each variable that a function captures, with its value. If lower.InCell is true
// of the variable, it yields the cell instead.
func upvalues(function *lua.LFunction) iter.Seq2[*syntax.Variable, lua.LValue] {
	return func(yield func(*syntax.Variable, lua.LValue) bool) {
		for _, variable := range lower.FunctionOf(function.Proto).Def.Captures {
			if !yield(variable, upvalue(function, lower.NameOf(variable)).Value()) {
				return
			}
		}
	}
}

// upvalue returns the upvalue that has a name from lower.NameOf, or nil.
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

// inherited looks up a global in an environment. It follows __index tables but not __index
// functions, so it runs no Lua code.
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

// cellValue returns the value in a cell. While the cell is watched, that value is in the __index
// table of its metatable.
func cellValue(value lua.LValue) lua.LValue {
	cell := value.(*lua.LTable)
	if meta, watched := cell.Metatable.(*lua.LTable); watched {
		cell = meta.RawGetString("__index").(*lua.LTable)
	}
	return cell.RawGetInt(1)
}

// WatchCaptures arranges for warn to be called when the script next assigns to an outer local or a
// global that the function uses. It warns at most once for each variable, however many functions
// share it.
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

// watchCell moves a cell's value into its metatable. Reads still find the value through __index,
// and the next store calls __newindex, which restores the cell and warns.
func watchCell(cell *lua.LTable, warn func(diag.Span)) {
	const mark = "watched"
	if cell.RawGetString(mark) != lua.LNil {
		return
	}
	cell.Metatable = indexMetatable(List(cell.RawGetInt(1)), helper(func(L *lua.LState) int {
		cell.Metatable = lua.LNil
		cell.RawSetInt(1, L.Get(3))
		warn(CallSite(L).At)
		return 0
	}))
	cell.RawSetString(mark, lua.LTrue)
	cell.RawSetInt(1, lua.LNil)
}
