package vm

import (
	"io"
	"runtime"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gtr/dsl/number"
)

func (v *VM) openBase() {
	globals := v.L.G.Global
	v.next, v.nextItem = v.L.NewFunction(baseNext), v.L.NewFunction(baseNextItem)
	v.install(globals, library{
		"assert": baseAssert, "error": baseError, "pcall": pcall, "xpcall": xpcall,
		"print": v.print, "warn": v.newWarn(), "collectgarbage": v.newCollectGarbage(),
		"load": v.load, "loadfile": v.loadfile, "dofile": v.dofile, "require": v.require,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"select": baseSelect, "tonumber": baseToNumber,
		"tostring": func(L *lua.LState) int { return pushString(L, ToString(L, checkAny(L, 1))) },
		"type":     func(L *lua.LState) int { return push(L, typeNames[checkAny(L, 1).Type()]) },
		"rawequal": func(L *lua.LState) int { return pushBool(L, rawEqual(unbox(checkAny(L, 1)), unbox(checkAny(L, 2)))) },
		"rawget":   func(L *lua.LState) int { return push(L, RawGet(CheckTable(L, 1), checkAny(L, 2))) },
		"rawset": func(L *lua.LState) int {
			RawSet(CheckTable(L, 1), checkAny(L, 2), checkAny(L, 3))
			return push(L, L.Get(1))
		},
		"rawlen": func(L *lua.LState) int {
			if text, ok := L.Get(1).(lua.LString); ok {
				return pushInt(L, len(text))
			}
			return pushInt(L, Length(check[*lua.LTable](L, 1, "table or string")))
		},
		"pairs": func(L *lua.LState) int {
			if method := metaField(L, checkAny(L, 1), "__pairs"); method != lua.LNil {
				Invoke(L, push(L, method, L.Get(1))-1, 3)
				return 3
			}
			return push(L, v.next, CheckTable(L, 1), lua.LNil)
		},
		"ipairs": func(L *lua.LState) int {
			if checkAny(L, 1) == lua.LNil {
				typeError(L, 1, "table")
			}
			return push(L, v.nextItem, L.Get(1), Int(0))
		},
	})
	v.selector = globals.RawGetString("select").(*lua.LFunction)
	globals.RawSetString("next", v.next)
	globals.RawSetString("_G", globals)
	globals.RawSetString("_VERSION", lua.LString("Lua 5.4"))
	v.modules.loaded.RawSetString("_G", globals)
}

// typeNames has what type() gives for each type.
var typeNames = func() (names [lua.LTChannel + 1]lua.LValue) {
	for kind := range names {
		names[kind] = lua.LString(lua.LValueType(kind).String())
	}
	return names
}()

func baseNext(L *lua.LState) int {
	position, ok := cursorAt(CheckTable(L, 1), unbox(L.Get(2)))
	if !ok {
		raiseAtOperator("invalid key to 'next'")
	}
	key, value := position.next()
	if isNil(value) {
		return push(L, value)
	}
	return push(L, key.box(), value)
}

func baseNextItem(L *lua.LState) int {
	index := Int(CheckInt(L, 2) + 1)
	value := Get(L, L.Get(1), index)
	if value == lua.LNil {
		return push(L, value)
	}
	return push(L, index, value)
}

func baseAssert(L *lua.LState) int {
	if lua.LVAsBool(checkAny(L, 1)) {
		return L.GetTop()
	}
	if L.GetTop() == 1 {
		RaiseFault(L, "assertion failed!")
	}
	panic(thrownValue(L, L.Get(2), 1).thrown())
}

func baseError(L *lua.LState) int { panic(thrownValue(L, L.Get(1), OptInt(L, 2, 1)).thrown()) }

func thrownValue(L *lua.LState, value lua.LValue, level int64) *failure {
	if text, ok := value.(lua.LString); ok && level > 0 {
		if caller := threadOf(L).frameAt(level); caller != nil && caller.closure != nil {
			return &failure{message: string(text), level: int(level), fault: true}
		}
	}
	return &failure{value: value, level: 1, fault: true}
}

func (v *VM) print(L *lua.LState) int {
	var line []byte
	for i := 1; i <= L.GetTop(); i++ {
		if i > 1 {
			line = append(line, '\t')
		}
		line = append(line, ToString(L, L.Get(i))...)
	}
	if _, err := v.options.Stdout.Write(append(line, '\n')); err != nil {
		Errorf(L, "cannot print: %s", systemMessage(err))
	}
	return 0
}

func (v *VM) newWarn() lua.LGFunction {
	on := false
	return func(L *lua.LState) int {
		message := CheckString(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			message += CheckString(L, i)
		}
		if L.GetTop() == 1 && strings.HasPrefix(message, "@") {
			on = message == "@on" || on && message != "@off"
		} else if on {
			_, _ = io.WriteString(v.options.Stderr, "Lua warning: "+message+"\n")
		}
		return 0
	}
}

// newCollectGarbage returns collectgarbage. Go's collector serves all of gtr, so a script cannot stop
// or tune it. The settings are only remembered.
func (v *VM) newCollectGarbage() lua.LGFunction {
	mode, isRunning := "incremental", true
	return func(L *lua.LState) int {
		switch option := checkOption(L, 1, "collect", "collect", "step", "count", "isrunning", "stop", "restart",
			"incremental", "generational", "setpause", "setstepmul"); option {
		case "collect":
			v.thread.releaseFrames()
			runtime.GC()
		case "count":
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return push(L, Float(float64(int(stats.HeapAlloc)-len(ballast))/1024))
		case "stop", "restart":
			isRunning = option == "restart"
		case "step", "isrunning":
			return pushBool(L, isRunning || option == "step")
		case "incremental", "generational":
			mode, option = option, mode
			return pushString(L, option)
		}
		return pushInt(L, 0)
	}
}

func getMetatable(L *lua.LState) int {
	meta := threadOf(L).vm.metatableOf(checkAny(L, 1))
	if shown := fieldOf(meta, "__metatable"); !isNil(shown) {
		return push(L, shown)
	}
	return push(L, orNil(meta))
}

func orNil(t *lua.LTable) lua.LValue {
	if t == nil {
		return lua.LNil
	}
	return t
}

// checkMetatable returns argument 2, which must be a table or nil.
func checkMetatable(L *lua.LState) *lua.LTable {
	meta, ok := L.Get(2).(*lua.LTable)
	if !ok && (!isNil(L.Get(2)) || L.GetTop() < 2) {
		typeError(L, 2, "nil or table")
	}
	return meta
}

func setMetatable(L *lua.LState) int {
	t, meta := CheckTable(L, 1), checkMetatable(L)
	if !isNil(metaField(L, t, "__metatable")) {
		Errorf(L, "cannot change a protected metatable")
	}
	setMetatableOf(t, meta)
	return push(L, t)
}

func baseSelect(L *lua.LState) int {
	count := int64(L.GetTop() - 1)
	if L.Get(1) == lua.LString("#") {
		return pushInt(L, count)
	}
	n := CheckInt(L, 1)
	if n < 0 {
		n += count + 1
	}
	checkArg(L, n >= 1, 1, "index out of range")
	return int(max(count-n+1, 0))
}

func baseToNumber(L *lua.LState) int {
	if L.Get(2) == lua.LNil {
		if p, ok := L.Get(1).(Pointer); ok {
			return pushInt(L, int64(p))
		}
		return push(L, toNumber(checkAny(L, 1)))
	}
	base, text := CheckInt(L, 2), check[lua.LString](L, 1, "string")
	checkArg(L, base >= 2 && base <= 36, 2, "base out of range")
	if n, ok := number.ParseBase(string(text), int(base)); ok {
		return pushInt(L, n)
	}
	return push(L, lua.LNil)
}
