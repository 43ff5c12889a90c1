package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/diag"
)

// openDebug provides the debug library, apart from hooks.
func (v *VM) openDebug() {
	v.module("debug", library{
		"traceback": v.traceback, "getinfo": getInfo, "getlocal": getLocal, "setlocal": setLocal,
		"getupvalue": getUpvalue, "setupvalue": setUpvalue, "upvalueid": upvalueID, "upvaluejoin": upvalueJoin,
		// There are no hooks, but some modules save and clear the hook before they run code.
		"gethook": func(L *lua.LState) int { return push(L, lua.LNil) },
		"sethook": func(L *lua.LState) int {
			takeThread(L)
			checkArg(L, L.Get(1) == lua.LNil, 1, "hooks are not supported")
			return 0
		},
		// Only a module in C could make a userdata that has user values.
		"getuservalue": func(L *lua.LState) int { return push(L, lua.LNil) },
		"setuservalue": func(L *lua.LState) int {
			check[*lua.LUserData](L, 1, "userdata")
			return push(L, lua.LNil)
		},
		"getregistry":  func(L *lua.LState) int { return push(L, L.G.Registry) },
		"getmetatable": func(L *lua.LState) int { return push(L, orNil(v.metatableOf(checkAny(L, 1)))) },
		"setmetatable": func(L *lua.LState) int {
			value, meta := L.Get(1), checkMetatable(L)
			checkArg(L, value.Type() != lua.LTUserData, 1, "its metatable cannot be changed")
			if table, ok := value.(*lua.LTable); ok {
				setMetatableOf(table, meta)
			} else {
				v.typeMetatables[value.Type()] = meta
			}
			return push(L, value)
		},
	})
}

// takeThread removes the optional first argument, a coroutine, and returns it or else the running
// thread.
func takeThread(L *lua.LState) *thread {
	c, ok := L.Get(1).(*coroutine)
	if !ok {
		return threadOf(L)
	}
	L.Remove(1)
	return c.thread
}

func (v *VM) traceback(L *lua.LState) int {
	const firstLevels, lastLevels = 10, 11
	t := takeThread(L)
	message, isText := toText(L.Get(1))
	if isText {
		message += "\n"
	} else if L.Get(1) != lua.LNil {
		return push(L, L.Get(1))
	}
	skip := OptInt(L, 2, 1)
	if t != v.thread {
		skip = OptInt(L, 2, 0)
	}
	frames := slices.Collect(t.frames())
	frames = frames[min(uint64(skip), uint64(len(frames))):]
	lines := []string{message + "stack traceback:"}
	for i := 0; i < len(frames); i++ {
		if skipped := len(frames) - firstLevels - lastLevels; i == firstLevels && skipped > 1 {
			lines, i = append(lines, fmt.Sprintf("...\t(skipping %d levels)", skipped)), i+skipped
		}
		if lines = append(lines, v.describeFrame(frames[i])); frames[i].isTailCall {
			lines = append(lines, "(...tail calls...)")
		}
	}
	return pushString(L, strings.Join(lines, "\n\t"))
}

func (v *VM) describeFrame(f *frame) string {
	place := "[C]: "
	if f.closure != nil {
		place = f.at.place()
	}
	if name, ok := v.BuiltinName(f.function()); ok {
		return place + "in function '" + name + "'"
	}
	switch kind, name := f.name(); {
	case kind != "":
		return place + "in " + kind + " '" + name + "'"
	case f.closure == nil:
		return place + "in ?"
	case f.closure.proto.def == f.closure.proto.chunk.def:
		return place + "in main chunk"
	}
	at := f.closure.proto.def.At
	return fmt.Sprintf("%sin function <%s:%d>", place, at.File.Name, at.Line())
}

// getInfo is debug.getinfo. It ignores the argument that selects fields, and fills in all that it
// knows.
func getInfo(L *lua.LState) int {
	t := takeThread(L)
	function, byValue := L.Get(1).(*lua.LFunction)
	line, kind, name, isTailCall := -1, "", "", false
	if !byValue {
		f := t.frameAt(CheckInt(L, 1))
		if f == nil {
			return push(L, lua.LNil)
		}
		if function, isTailCall = f.function(), f.isTailCall; f.closure != nil {
			line = f.at.span().Line()
		}
		kind, name = f.name()
	}
	info := NewTable(0, 13)
	text := func(key, value string) { info.RawSetString(key, lua.LString(value)) }
	count := func(key string, n int) { info.RawSetString(key, Int(int64(n))) }
	what, source, shortSource, first, last, params, upvalues, vararg := "C", "=[C]", "[C]", -1, -1, 0, 0, true
	if name != "" {
		text("name", name)
	}
	if c := closureOf(function); c != nil {
		def := c.proto.def
		end := diag.Span{File: def.At.File, Start: def.At.End, End: def.At.End}
		what, source, shortSource, first, last = "Lua", cmp.Or(c.proto.chunk.source, "@"+end.File.Name), end.File.Name, def.At.Line(), end.Line()
		params, upvalues, vararg = len(def.Params), len(c.cells), def.IsVararg
		if def == c.proto.chunk.def {
			what, first, last = "main", 0, 0
		}
	}
	text("namewhat", kind)
	text("what", what)
	text("source", source)
	text("short_src", shortSource)
	count("currentline", line)
	count("linedefined", first)
	count("lastlinedefined", last)
	count("nparams", params)
	count("nups", upvalues)
	info.RawSetString("isvararg", lua.LBool(vararg))
	info.RawSetString("istailcall", lua.LBool(isTailCall))
	info.RawSetString("func", function)
	return push(L, info)
}
