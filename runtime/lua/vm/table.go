package vm

import (
	"iter"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// gopher-lua puts every whole lua.LNumber key in a table's array part, and makes that as long as the
// highest key, which may be a pid. To gopher-lua an Integer is just another key for the hash part.
// So this file decides which integers go where. It keeps two things true:
//
//   - The array part does not end in nil, so its length is the table's, and is found at once.
//   - The hash part has no key from 1 to one past that length.
//
// The exception is a table that has a Shape.
const (
	// Keys below smallKeys always go to the array part, so that pairs yields them in order.
	smallKeys = 512
	// A larger key goes there if it is at most maxGap past the end.
	maxGap = 16
)

// NewTable returns a table with room for the given numbers of list items and other fields.
func NewTable(items, fields int) *lua.LTable {
	// With no size given, gopher-lua reserves 32 of that kind at the first store. That is rare for
	// items in a table that starts with only fields, so such a table is spared the array.
	if items == 0 && fields == 0 {
		items = 4
	}
	return (*lua.LState)(nil).CreateTable(items, max(fields, 1))
}

// List returns a table of values, from index 1.
func List(values ...lua.LValue) *lua.LTable {
	t := NewTable(len(values), 0)
	for i, value := range values {
		setItem(t, i+1, value)
	}
	return t
}

// setItem stores an item in a new table, whose hash part has no integer keys.
func setItem(t *lua.LTable, index int, value lua.LValue) {
	if !isNil(value) {
		t.RawSetInt(index, value)
	}
}

// Length returns #t, ignoring any metatable.
func Length(t *lua.LTable) int64 {
	if _, hasShape := t.Metatable.(*Shape); hasShape {
		return 0
	}
	return int64(t.Len())
}

// Field returns t[name], ignoring any metatable.
func Field(t *lua.LTable, name string) lua.LValue {
	if s, ok := t.Metatable.(*Shape); ok {
		return t.RawGetInt(slices.Index(s.names, name) + 1)
	}
	return t.RawGetString(name)
}

// RawGet returns t[key], ignoring any metatable.
func RawGet(t *lua.LTable, key lua.LValue) lua.LValue { return rawGet(t, unbox(key)) }

func rawGet(t *lua.LTable, key register) lua.LValue {
	if text, ok := key.ref.(lua.LString); ok {
		return Field(t, string(text))
	}
	if _, hasShape := t.Metatable.(*Shape); hasShape {
		return lua.LNil
	}
	n, isInt := key.toInt()
	if !isInt {
		return t.RawGetH(key.box())
	}
	if value := t.RawGetInt(int(n)); !isNil(value) {
		return value
	}
	return t.RawGetH(Integer(n))
}

// RawSet does t[key] = value, ignoring any metatable.
func RawSet(t *lua.LTable, key, value lua.LValue) { rawSet(t, unbox(key), value) }

func rawSet(t *lua.LTable, key register, value lua.LValue) {
	if key.isFloat() {
		if math.IsNaN(key.float()) {
			raiseAtOperator("table index is NaN")
		}
		key = key.intIfWhole()
	} else if isNil(key.ref) {
		raiseAtOperator("table index is nil")
	}
	if s, ok := t.Metatable.(*Shape); ok {
		if position := s.position(key.ref); position > 0 {
			t.RawSetInt(position, value)
			return
		} else if !isNil(value) {
			expand(t)
		}
	}
	if isNil(value) {
		remove(t, key)
		return
	}
	if x, ok := t.Metatable.(*extras); ok && x.stale && isNil(rawGet(t, key)) {
		x.rebuild(t)
	}
	if key.isInt() && key.bits > 0 {
		setPositive(t, key, value)
	} else {
		t.RawSetH(key.box(), value)
	}
}

func setPositive(t *lua.LTable, key register, value lua.LValue) {
	n, length := int(key.bits), t.Len()
	switch {
	case n <= length:
		t.RawSetInt(n, value)
	case n < smallKeys, n == length+1, n <= length+maxGap && isNil(t.RawGetH(Integer(n))):
		t.RawSetInt(n, value)
		for i := max(length+2, smallKeys); i < n; i++ {
			moveToArray(t, i)
		}
		for n++; n >= smallKeys && moveToArray(t, n); {
			n++
		}
	default:
		if x, ok := t.Metatable.(*extras); ok {
			x.trimmedFrom = min(x.trimmedFrom, n-1)
		}
		t.RawSetH(key.box(), value)
	}
}

// moveToArray moves a key from the hash part to the array part, and reports whether it was there.
func moveToArray(t *lua.LTable, n int) bool {
	value := t.RawGetH(Integer(n))
	if isNil(value) {
		return false
	}
	t.RawSetH(Integer(n), lua.LNil)
	t.RawSetInt(n, value)
	extrasOf(t).deleted++
	return true
}

func remove(t *lua.LTable, key register) {
	if isNil(rawGet(t, key)) {
		return
	}
	x, length := extrasOf(t), t.Len()
	switch n := int(key.bits); {
	case !key.isInt() || n < 1 || n > length:
		t.RawSetH(key.box(), lua.LNil)
	case n < length:
		t.RawSetInt(n, lua.LNil)
	default:
		x.trimmedFrom = max(x.trimmedFrom, n)
		for t.RawSetInt(n, lua.LNil); n > 0 && isNil(t.RawGetInt(n)); n-- {
			t.Remove(n)
		}
	}
	if x.deleted++; x.deleted >= x.recountAt {
		x.recount(t)
	}
}

// A cursor is a position in the traversal of a table: first its array part, and then its hash part.
type cursor struct {
	table *lua.LTable
	index int        // the last position in the array part
	key   lua.LValue // the last key in the hash part, or Go's nil before the first
}

// next returns the next key and its value. The value is nil at the end.
func (c *cursor) next() (register, lua.LValue) {
	if s, ok := c.table.Metatable.(*Shape); ok {
		for i := s.position(c.key); i < len(s.keys); i++ {
			if value := c.table.RawGetInt(i + 1); !isNil(value) {
				c.key = s.keys[i]
				return register{ref: c.key}, value
			}
		}
		return nilRegister(), lua.LNil
	}
	for c.key == nil {
		c.index++
		if value := c.table.RawGetInt(c.index); !isNil(value) {
			return intRegister(int64(c.index)), value
		}
		// gopher-lua enters the hash part from the array's last index, or from nil if it has none.
		if length := c.table.Len(); length == 0 {
			c.key = lua.LNil
		} else if c.index > length {
			c.key = lua.LNumber(length)
		}
	}
	key, value := c.table.Next(c.key)
	c.key = key
	return unbox(key), value
}

// cursorAt returns the cursor that has just yielded a key. ok is false if the table never had that
// key. It cannot tell that once any key has been deleted.
func cursorAt(t *lua.LTable, key register) (c cursor, ok bool) {
	if isNil(key.ref) {
		return cursor{table: t}, true
	}
	if s, ok := t.Metatable.(*Shape); ok {
		return cursor{table: t, key: key.ref}, s.position(key.ref) > 0
	}
	key = key.intIfWhole()
	end := t.Len()
	x, hasExtras := t.Metatable.(*extras)
	if hasExtras {
		end = max(end, x.trimmedFrom)
	}
	if key.isInt() && key.bits >= 1 && key.bits <= int64(end) {
		return cursor{table: t, index: int(key.bits)}, true
	}
	return cursor{table: t, key: key.box()}, hasExtras || !isNil(rawGet(t, key))
}

// Each yields a table's list items in order, and then the other keys in the order in which they
// were added.
func Each(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		c := cursor{table: t}
		for key, value := c.next(); !isNil(value) && yield(key.box(), value); {
			key, value = c.next()
		}
	}
}
