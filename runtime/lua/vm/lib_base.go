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
	next, nextItem := v.L.NewFunction(baseNext), v.L.NewFunction(baseNextItem)
	v.install(globals, library{
		"assert": baseAssert, "error": baseError, "pcall": v.pcall, "xpcall": v.xpcall,
		"print": v.print, "warn": v.newWarn(), "collectgarbage": collectGarbage,
		"load": v.load, "loadfile": v.loadfile, "dofile": v.dofile, "require": v.require,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"select": baseSelect, "tonumber": baseToNumber,
		"tostring": func(L *lua.LState) int { return pushString(L, ToString(L, checkAny(L, 1))) },
		"type":     func(L *lua.LState) int { return pushString(L, basicType(checkAny(L, 1))) },
		"rawequal": func(L *lua.LState) int { return pushBool(L, checkAny(L, 1) == checkAny(L, 2)) },
		"rawget":   func(L *lua.LState) int { return push(L, CheckTable(L, 1).RawGet(checkAny(L, 2))) },
		"rawset": func(L *lua.LState) int {
			rawStore(CheckTable(L, 1), checkAny(L, 2), checkAny(L, 3))
			return push(L, L.Get(1))
		},
		"rawlen": func(L *lua.LState) int {
			if text, ok := L.Get(1).(lua.LString); ok {
				return pushInt(L, len(text))
			}
			return pushInt(L, Length(check[*lua.LTable](L, 1, "table or string")))
		},
		"pairs": func(L *lua.LState) int {
			if method := L.GetMetaField(checkAny(L, 1), "__pairs"); method != lua.LNil {
				invoke(L, push(L, method, L.Get(1))-1, 3)
				return 3
			}
			return push(L, next, CheckTable(L, 1), lua.LNil)
		},
		"ipairs": func(L *lua.LState) int {
			if checkAny(L, 1) == lua.LNil {
				typeError(L, 1, "table")
			}
			return push(L, nextItem, L.Get(1), Int(0))
		},
	})
	globals.RawSetString("next", next)
	globals.RawSetString("_G", globals)
	globals.RawSetString("_VERSION", lua.LString("Lua 5.4"))
	v.modules.loaded.RawSetString("_G", globals)
}

func baseNext(L *lua.LState) int {
	key, value := Next(CheckTable(L, 1), L.Get(2))
	if key == lua.LNil {
		return push(L, key)
	}
	return push(L, key, value)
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
	panic(thrownValue(L, L.Get(2), 1))
}

func baseError(L *lua.LState) int { panic(thrownValue(L, L.Get(1), OptInt(L, 2, 1))) }

func thrownValue(L *lua.LState, value lua.LValue, level int64) *failure {
	if text, ok := value.(lua.LString); ok && level > 0 {
		if caller, _ := frameAt(L, level); caller.source != nil {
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

func collectGarbage(L *lua.LState) int {
	switch checkOption(L, 1, "collect", "collect", "step", "count", "isrunning", "stop", "restart",
		"incremental", "generational", "setpause", "setstepmul") {
	case "collect":
		runtime.GC()
	case "count":
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return push(L, Float(float64(stats.HeapAlloc)/1024))
	case "step", "isrunning":
		return push(L, lua.LTrue)
	case "incremental", "generational":
		return pushString(L, "incremental")
	}
	return pushInt(L, 0)
}

func getMetatable(L *lua.LState) int {
	switch value := checkAny(L, 1).(type) {
	case wideInt, Pointer:
		return push(L, lua.LNil)
	default:
		return push(L, L.GetMetatable(value))
	}
}

func setMetatable(L *lua.LState) int {
	t := CheckTable(L, 1)
	if _, ok := L.Get(2).(*lua.LTable); !ok && (L.Get(2) != lua.LNil || L.GetTop() < 2) {
		typeError(L, 2, "nil or table")
	}
	if L.GetMetaField(t, "__metatable") != lua.LNil {
		Errorf(L, "cannot change a protected metatable")
	}
	t.Metatable = L.Get(2)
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
