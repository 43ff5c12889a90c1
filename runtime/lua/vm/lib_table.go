package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openTable() {
	v.module("table", library{
		"insert": v.tableInsert, "remove": v.tableRemove, "move": v.tableMove,
		"concat": tableConcat, "unpack": tableUnpack, "sort": v.tableSort,
		"pack": func(L *lua.LState) int {
			count := Int(int64(L.GetTop()))
			t := List(popFrom(L, 1)...)
			t.RawSetString("n", count)
			return push(L, t)
		},
	})
}

// checkList returns argument n, which must be a table, or a userdata that has __index.
func checkList(L *lua.LState, n int) lua.LValue {
	if _, isObject := L.Get(n).(*lua.LUserData); isObject && metaField(L, L.Get(n), "__index") != lua.LNil {
		return L.Get(n)
	}
	return CheckTable(L, n)
}

func listLength(L *lua.LState, list lua.LValue) int64 {
	n, ok := ToInt(toNumber(threadOf(L).length(list).box()))
	if !ok {
		Errorf(L, "object length is not an integer")
	}
	return n
}

// lastIndex returns argument n, or the list's length if that argument is nil.
func lastIndex(L *lua.LState, n int, list lua.LValue) int64 {
	if L.Get(n) == lua.LNil {
		return listLength(L, list)
	}
	return CheckInt(L, n)
}

// copyItems copies count items from one list to another. The two ranges may overlap.
func (v *VM) copyItems(L *lua.LState, to lua.LValue, target int64, from lua.LValue, source, count int64) {
	backward := target > source && uint64(target-source) < uint64(count) && to == from
	for i := range count {
		if backward {
			i = count - 1 - i
		}
		v.poll()
		v.thread.set(to, intRegister(target+i), v.thread.get(from, intRegister(source+i)))
	}
}

func (v *VM) tableInsert(L *lua.LState) int {
	list := checkList(L, 1)
	end := listLength(L, list) + 1
	position := end
	if L.GetTop() == 3 {
		position = CheckInt(L, 2)
		checkArg(L, position >= 1 && position <= end, 2, "position out of bounds")
		v.copyItems(L, list, position+1, list, position, end-position)
	} else if L.GetTop() != 2 {
		Errorf(L, "wrong number of arguments to 'insert'")
	}
	Set(L, list, Int(position), L.Get(-1))
	return 0
}

func (v *VM) tableRemove(L *lua.LState) int {
	list := checkList(L, 1)
	size := listLength(L, list)
	position := OptInt(L, 2, size)
	checkArg(L, position == size || position >= 1 && position-1 <= size, 2, "position out of bounds")
	removed := Get(L, list, Int(position))
	v.copyItems(L, list, position, list, position+1, size-position)
	Set(L, list, Int(max(position, size)), lua.LNil)
	return push(L, removed)
}

func (v *VM) tableMove(L *lua.LState) int {
	first, last, target := CheckInt(L, 2), CheckInt(L, 3), CheckInt(L, 4)
	from := checkList(L, 1)
	to := from
	if L.Get(5) != lua.LNil {
		to = checkList(L, 5)
	}
	if last >= first {
		checkArg(L, uint64(last-first) < math.MaxInt64, 3, "too many elements to move")
		checkArg(L, target <= math.MaxInt64-(last-first), 4, "destination wrap around")
		v.copyItems(L, to, target, from, first, last-first+1)
	}
	return push(L, to)
}

func tableConcat(L *lua.LState) int {
	list := checkList(L, 1)
	separator, first, last := optString(L, 2, ""), OptInt(L, 3, 1), lastIndex(L, 4, list)
	var joined []byte
	for i := first; i <= last; i++ {
		item := threadOf(L).get(list, intRegister(i))
		if !joinable(item) {
			Errorf(L, "invalid value (%s) at index %d in table for 'concat'", item.Type(), i)
		}
		if joined = appendJoinable(joined, unbox(item)); len(joined) > maxString {
			Errorf(L, "resulting string too large")
		}
		if i == last {
			break
		}
		joined = append(joined, separator...)
	}
	return pushString(L, string(joined))
}

func tableUnpack(L *lua.LState) int {
	list := L.Get(1)
	first, last := OptInt(L, 2, 1), lastIndex(L, 3, list)
	if first > last {
		return 0
	}
	if !threadOf(L).hasRoom(uint64(last - first)) {
		Errorf(L, "too many results to unpack")
	}
	for i := range last - first + 1 {
		L.Push(threadOf(L).get(list, intRegister(first+i)))
	}
	return int(last - first + 1)
}
