package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// This file has the debug library's access to locals and upvalues.

// checkLocal returns the local that the arguments choose by a level and a number. value is nil if
// there is no such local.
func checkLocal(L *lua.LState, t *thread) (name string, value *register) {
	f, n := t.frameAt(CheckInt(L, 1)), CheckInt(L, 2)
	checkArg(L, f != nil, 1, "level out of range")
	if f.closure == nil {
		return "", nil
	}
	var visible []*scope
	for s := f.at.scope; s != nil; s = s.outer {
		visible = append(visible, s)
	}
	if slices.Reverse(visible); n < 1 || n > int64(len(visible)) {
		return "", nil
	}
	s := visible[n-1]
	if s.inCell {
		return s.name, &f.cellIn(s.slot).value
	}
	return s.name, &f.slots[s.slot]
}

func getLocal(L *lua.LState) int {
	t := takeThread(L)
	if function, ok := L.Get(1).(*lua.LFunction); ok {
		if c, n := closureOf(function), CheckInt(L, 2); c != nil && n >= 1 && n <= int64(len(c.proto.params)) {
			return pushString(L, c.proto.def.Params[n-1].Name)
		}
	} else if name, value := checkLocal(L, t); value != nil {
		return push(L, lua.LString(name), value.box())
	}
	return push(L, lua.LNil)
}

func setLocal(L *lua.LState) int {
	name, value := checkLocal(L, takeThread(L))
	if value == nil {
		return push(L, lua.LNil)
	}
	*value = unbox(checkAny(L, 3))
	return pushString(L, name)
}

// checkUpvalue returns the upvalue that arguments n and n+1 choose by a function and a number. slot
// is nil if there is no such upvalue.
func checkUpvalue(L *lua.LState, n int) (name string, slot **cell) {
	number, c := CheckInt(L, n+1), closureOf(CheckFunction(L, n))
	if c == nil || number < 1 || number > int64(len(c.cells)) {
		return "", nil
	}
	return c.proto.upvalues[number-1].Name, &c.cells[number-1]
}

func getUpvalue(L *lua.LState) int {
	name, slot := checkUpvalue(L, 1)
	if slot == nil {
		return 0
	}
	return push(L, lua.LString(name), (*slot).value.box())
}

func setUpvalue(L *lua.LState) int {
	value := checkAny(L, 3)
	name, slot := checkUpvalue(L, 1)
	if slot == nil {
		return 0
	}
	(*slot).value = unbox(value)
	return pushString(L, name)
}

func upvalueID(L *lua.LState) int {
	if _, slot := checkUpvalue(L, 1); slot != nil {
		return push(L, *slot)
	}
	return push(L, lua.LNil)
}

func upvalueJoin(L *lua.LState) int {
	_, to := checkUpvalue(L, 1)
	_, from := checkUpvalue(L, 3)
	checkArg(L, to != nil, 2, "invalid upvalue index")
	checkArg(L, from != nil, 4, "invalid upvalue index")
	*to = *from
	return 0
}
