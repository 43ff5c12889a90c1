package vm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

// tableSort is stable, and leaves the table as it was if a comparison fails.
func (v *VM) tableSort(L *lua.LState) int {
	t, list := threadOf(L), checkList(L, 1)
	size := listLength(L, list)
	if size < 2 {
		return 0
	}
	checkArg(L, size < math.MaxInt32, 1, "array too big")
	less := func(a, b lua.LValue) bool {
		v.poll()
		return t.order(unbox(a), unbox(b), false)
	}
	if !isNil(L.Get(2)) {
		var function lua.LValue = CheckFunction(L, 2)
		less = func(a, b lua.LValue) bool { return unbox(t.apply(function, a, b)).isTrue() }
	}
	var items []lua.LValue
	for i := range size {
		v.poll()
		items = append(items, t.get(list, intRegister(i+1)))
	}
	t.unyieldable++
	mergeSort(items, make([]lua.LValue, len(items)/2), less)
	// Lua notices a function that puts each of two items before the other, if there are four or more.
	if first, last := items[0], items[size-1]; size > 3 && less(last, first) && less(first, last) {
		Errorf(L, "invalid order function for sorting")
	}
	t.unyieldable--
	for i, item := range items {
		t.set(list, intRegister(int64(i+1)), item)
	}
	return 0
}

// mergeSort needs room for half of the items. A comparison is a call of a Lua function, and Go's own
// stable sort makes about half as many again.
func mergeSort(items, room []lua.LValue, less func(a, b lua.LValue) bool) {
	if len(items) < 2 {
		return
	}
	left, right := items[:len(items)/2], items[len(items)/2:]
	mergeSort(left, room, less)
	mergeSort(right, room, less)
	left = room[:copy(room, left)]
	for ; len(left) > 0 && len(right) > 0; items = items[1:] {
		if less(right[0], left[0]) {
			items[0], right = right[0], right[1:]
		} else {
			items[0], left = left[0], left[1:]
		}
	}
	copy(items, left)
}
