package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// A shortcut does what a small library function does for its usual arguments. Calling such a
// function through gopher-lua costs several times as much as its work. A shortcut raises no error
// and calls no Lua code. It returns its results as a spread does. For any other
// arguments its count is declined, and the function itself runs.
type shortcut func(args []register) (result register, count int)

const declined = -1

func (shortcut) String() string       { return "shortcut" }
func (shortcut) Type() lua.LValueType { return lua.LTUserData }

// addShortcuts gives the functions in a library their shortcuts, as their only upvalue.
func addShortcuts(library *lua.LTable, shortcuts map[string]shortcut) {
	for name, s := range shortcuts {
		upvalue := &lua.Upvalue{}
		upvalue.SetValue(s)
		library.RawGetString(name).(*lua.LFunction).Upvalues = []*lua.Upvalue{upvalue}
	}
}

func resultIf(ok bool, result register) (register, int) {
	if ok {
		return result, 1
	}
	return result, declined
}

func (v *VM) installShortcuts() {
	library := func(name string) *lua.LTable { return v.Global(name).(*lua.LTable) }
	addShortcuts(v.L.G.Global, map[string]shortcut{
		"type": func(args []register) (register, int) { return register{ref: typeNames[args[0].ref.Type()]}, 1 },
		"tostring": func(args []register) (register, int) {
			if !joinable(args[0].ref) || !isNil(fieldOf(v.metatableOf(args[0].ref), "__tostring")) {
				return register{}, declined
			}
			if _, isText := args[0].ref.(lua.LString); isText {
				return args[0], 1
			}
			return join(args[:1]), 1
		},
		"tonumber": func(args []register) (register, int) {
			if _, isText := args[0].ref.(lua.LString); !isText || len(args) > 1 {
				return register{}, declined
			}
			return unbox(toNumber(args[0].ref)), 1
		},
		"pairs":  v.iterationShortcut(v.next, lua.LNil),
		"ipairs": v.iterationShortcut(v.nextItem, Int(0)),
		"setmetatable": func(args []register) (register, int) {
			table, isTable := args[0].ref.(*lua.LTable)
			meta, hasMeta := args[len(args)-1].ref.(*lua.LTable)
			if !isTable || !hasMeta || len(args) != 2 || Metatable(table) != nil {
				return register{}, declined
			}
			setMetatableOf(table, meta)
			return args[0], 1
		},
	})
	addShortcuts(library("math"), map[string]shortcut{
		"floor": onNumber(floor), "ceil": onNumber(ceil), "abs": onNumber(absolute),
		"min": v.extremeOfTwo(false), "max": v.extremeOfTwo(true),
		"sqrt": func(args []register) (register, int) {
			x, ok := args[0].toFloat()
			return resultIf(ok, floatRegister(math.Sqrt(x)))
		},
	})
	addShortcuts(library("string"), map[string]shortcut{"byte": byteShortcut, "sub": subShortcut})
	addShortcuts(library("table"), map[string]shortcut{
		"insert": func(args []register) (register, int) {
			list, ok := args[0].ref.(*lua.LTable)
			if !ok || len(args) != 2 || !isPlain(list) {
				return register{}, declined
			}
			rawSet(list, intRegister(Length(list)+1), args[1].box())
			return register{}, 0
		},
		"remove": func(args []register) (register, int) {
			list, ok := args[0].ref.(*lua.LTable)
			if !ok || len(args) != 1 || !isPlain(list) {
				return register{}, declined
			}
			last := intRegister(Length(list))
			item := rawGet(list, last)
			remove(list, last)
			return unbox(item), 1
		},
	})
}

func (v *VM) iterationShortcut(iterator *lua.LFunction, start lua.LValue) shortcut {
	return func(args []register) (register, int) {
		if table, ok := args[0].ref.(*lua.LTable); ok && Metatable(table) == nil {
			return register{}, push(v.thread.state, iterator, table, start)
		}
		return register{}, declined
	}
}

func onNumber(f func(register) register) shortcut {
	return func(args []register) (register, int) {
		return resultIf(args[0].isInt() || args[0].isFloat(), f(args[0]))
	}
}

func (v *VM) extremeOfTwo(largest bool) shortcut {
	return func(args []register) (register, int) {
		if len(args) != 2 || !isNumber(args[0].ref) || !isNumber(args[1].ref) {
			return register{}, declined
		}
		return v.thread.extremeOf(largest, args[0], args[1]), 1
	}
}

func byteShortcut(args []register) (register, int) {
	text, ok := args[0].ref.(lua.LString)
	if !ok || len(args) != 2 || !args[1].isInt() || uint64(args[1].bits-1) >= uint64(len(text)) {
		return register{}, declined
	}
	return intRegister(int64(text[args[1].bits-1])), 1
}

func subShortcut(args []register) (register, int) {
	text, ok := args[0].ref.(lua.LString)
	if !ok || len(args) != 3 || !args[1].isInt() || !args[2].isInt() {
		return register{}, declined
	}
	return register{ref: detach(substring(string(text), args[1].bits, args[2].bits), string(text))}, 1
}
