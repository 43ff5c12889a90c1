package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
	"gtr/runtime/lua/vm/internal/lower"
)

// openDebug provides the parts of the debug library that ordinary modules rely on.
func (v *VM) openDebug() {
	v.module("debug", library{
		"traceback": v.traceback, "getinfo": v.getInfo,
		"getupvalue": getUpvalue, "setupvalue": setUpvalue,
		// There are no hooks, but some modules save and clear the hook before they run code.
		"gethook": func(L *lua.LState) int { return push(L, lua.LNil) },
		"sethook": func(L *lua.LState) int {
			takeThread(L)
			checkArg(L, L.Get(1) == lua.LNil, 1, "hooks are not supported")
			return 0
		},
		"getmetatable": func(L *lua.LState) int {
			switch value := checkAny(L, 1).(type) {
			case *lua.LTable:
				return push(L, value.Metatable)
			case *lua.LUserData:
				return push(L, value.Metatable)
			}
			return getMetatable(L)
		},
		"setmetatable": func(L *lua.LState) int {
			if L.Get(2) != lua.LNil {
				check[*lua.LTable](L, 2, "nil or table")
			}
			switch L.Get(1).(type) {
			case wideInt, Pointer, *lua.LUserData:
				ArgError(L, 1, "its metatable cannot be changed")
			}
			L.SetMetatable(L.Get(1), L.Get(2))
			return push(L, L.Get(1))
		},
	})
}

// takeThread removes the optional first argument, a coroutine, and returns its state. That is nil
// if the coroutine has not started or has ended. Without such an argument it returns L.
func takeThread(L *lua.LState) *lua.LState {
	c, ok := L.Get(1).(*coroutine)
	if !ok {
		return L
	}
	L.Remove(1)
	return c.state
}

func (v *VM) traceback(L *lua.LState) int {
	const mostLines = 20
	state := takeThread(L)
	message, isText := toText(L.Get(1))
	if isText {
		message += "\n"
	} else if L.Get(1) != lua.LNil {
		return push(L, L.Get(1))
	}
	skip := OptInt(L, 2, 1)
	if state != L {
		skip = OptInt(L, 2, 0)
	}
	lines := []string{message + "stack traceback:"}
	if state == nil {
		return pushString(L, lines[0])
	}
	var shown []frame
	for f := range frames(state) {
		if skip--; skip >= 0 {
			continue
		}
		if shown = append(shown, f); len(shown) > mostLines {
			break
		}
	}
	shown = append(shown, frame{})
	for i, f := range shown[:min(len(shown)-1, mostLines)] {
		lines = append(lines, v.describeFrame(f, shown[i+1]))
	}
	if len(shown) > mostLines+1 {
		lines = append(lines, "...")
	}
	return pushString(L, strings.Join(lines, "\n\t"))
}

func (v *VM) describeFrame(f, caller frame) string {
	if f.source == nil {
		if name, ok := v.BuiltinName(f.function); ok {
			return "[C]: in function '" + name + "'"
		}
		return "[C]: in ?"
	}
	switch def, name := f.source.Def, cmp.Or(f.source.Def.Name, caller.callee()); {
	case def == f.source.Chunk.Def:
		return f.place() + "in main chunk"
	case name != "":
		return f.place() + "in function '" + name + "'"
	default:
		return fmt.Sprintf("%sin function <%s:%d>", f.place(), def.At.File.Name, def.At.Line())
	}
}

// getInfo is debug.getinfo. It ignores the argument that selects fields, and fills in all that it
// knows.
func (v *VM) getInfo(L *lua.LState) int {
	state := takeThread(L)
	function, byValue := L.Get(1).(*lua.LFunction)
	line, name := -1, ""
	if !byValue {
		level := CheckInt(L, 1)
		if state == nil || level < 0 {
			return push(L, lua.LNil)
		}
		f, found := frameAt(state, level)
		if !found {
			return push(L, lua.LNil)
		}
		if function = f.function; f.source != nil {
			line = f.span().Line()
		}
		caller, _ := frameAt(state, level+1)
		name = caller.callee()
	}
	info := NewTable(0, 12)
	text := func(key, value string) { info.RawSetString(key, lua.LString(value)) }
	count := func(key string, n int) { info.RawSetString(key, Int(int64(n))) }
	what, source, shortSource, first, last, params, captures, vararg := "C", "=[C]", "[C]", -1, -1, 0, 0, true
	if name != "" {
		text("name", name)
	}
	text("namewhat", "")
	if !function.IsG {
		lowered := lower.FunctionOf(function.Proto)
		def := lowered.Def
		end := diag.Span{File: def.At.File, Start: def.At.End, End: def.At.End}
		what, source, shortSource, first, last = "Lua", "@"+end.File.Name, end.File.Name, def.At.Line(), end.Line()
		params, captures, vararg = len(def.Params), len(def.Captures), def.IsVararg
		if def == lowered.Chunk.Def {
			what, first, last = "main", 0, 0
		}
	}
	text("what", what)
	text("source", source)
	text("short_src", shortSource)
	count("currentline", line)
	count("linedefined", first)
	count("lastlinedefined", last)
	count("nparams", params)
	count("nups", captures)
	info.RawSetString("isvararg", lua.LBool(vararg))
	info.RawSetString("func", function)
	return push(L, info)
}

// checkUpvalue returns the function in argument 1, and the index in its Captures of the upvalue
// that argument 2 numbers, or -1. If the function uses globals, _ENV counts as a last upvalue with
// the index len(Captures).
func checkUpvalue(L *lua.LState) (*lua.LFunction, Closure, int) {
	function, n := CheckFunction(L, 1), CheckInt(L, 2)-1
	closure, isLua := ClosureOf(function)
	if !isLua || n < 0 || n >= int64(len(closure.Def.Captures)+min(len(closure.Def.Globals), 1)) {
		return function, closure, -1
	}
	return function, closure, int(n)
}

func getUpvalue(L *lua.LState) int {
	function, closure, i := checkUpvalue(L)
	switch {
	case i < 0:
		return 0
	case i == len(closure.Def.Captures):
		return push(L, lua.LString(lower.EnvName), environmentOf(function))
	}
	variable := closure.Def.Captures[i]
	return push(L, lua.LString(variable.Name), closure.Captures[variable])
}

func setUpvalue(L *lua.LState) int {
	value := checkAny(L, 3)
	function, closure, i := checkUpvalue(L)
	switch {
	case i < 0:
		return 0
	case i == len(closure.Def.Captures):
		setEnvironment(function, value)
		return pushString(L, lower.EnvName)
	}
	variable := closure.Def.Captures[i]
	if slot := upvalue(function, lower.NameOf(variable)); lower.InCell(variable) {
		Set(L, slot.Value(), Int(1), value)
	} else {
		slot.SetValue(value)
	}
	return pushString(L, variable.Name)
}

// setEnvironment changes the environment of one function, and so of the closures that it creates
// from now on.
func setEnvironment(function *lua.LFunction, env lua.LValue) {
	function.Env = asEnvironment(env)
	if i := slices.Index(function.Proto.DbgUpvalues, lower.EnvName); i >= 0 {
		function.Upvalues[i] = &lua.Upvalue{}
		function.Upvalues[i].SetValue(List(env))
	}
}
