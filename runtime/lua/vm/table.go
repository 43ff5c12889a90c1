package vm

import (
	"iter"
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"gtr/runtime/lua/vm/internal/lower"
)

// arrayLimit is the first integer key that goes to a table's hash part. It is low because
// gopher-lua allocates the array part up to the highest key, and a key may be a pid.
const arrayLimit = 512

// A tableStats is bookkeeping for a table that is a long list, or has had many deletions. It is
// stored in the table itself, under a key that scripts never see.
//
// gopher-lua never frees a deleted key, so a table with many of them is rebuilt now and then. A
// rebuild would break a traversal whose current key has been deleted. That leaves two safe
// moments: when a key is added, which Lua forbids during a traversal, and when the hash part is
// empty.
type tableStats struct {
	lower.Hidden
	deleted   int   // keys deleted since the last rebuild
	recountAt int   // the value of deleted at which to count the live keys again
	stale     bool  // most keys are deleted ones, so a rebuild is due
	length    int64 // the last result of Length
}

type statsKey struct{ lower.Hidden }

// minRecountInterval is the least number of deletions between two counts of the live keys. Also, a
// deletion gives a table its tableStats with a chance of one in this number, so a table with few
// deletions seldom gets one.
const minRecountInterval = 128

func statsOf(t *lua.LTable) *tableStats {
	stats, _ := t.RawGetH(statsKey{}).(*tableStats)
	return stats
}

func addStats(t *lua.LTable) *tableStats {
	stats := &tableStats{}
	t.RawSetH(statsKey{}, stats)
	return stats
}

// NewTable returns a table with room for the given numbers of list items and other fields.
func NewTable(items, fields int) *lua.LTable {
	// With no size given, gopher-lua would reserve 32 of each at the first store.
	return (*lua.LState)(nil).CreateTable(min(max(items, 1), arrayLimit), max(fields, 1))
}

// List returns a table of values, from index 1.
func List(values ...lua.LValue) *lua.LTable {
	t := NewTable(len(values), 0)
	for i, value := range values {
		t.RawSetInt(i+1, value)
	}
	return t
}

// indexMetatable returns a metatable with the given __index and __newindex.
func indexMetatable(index, newIndex lua.LValue) *lua.LTable {
	meta := NewTable(0, 2)
	meta.RawSetString("__index", index)
	meta.RawSetString("__newindex", newIndex)
	return meta
}

// Next returns the key that follows key, and its value; both are nil at the end.
func Next(t *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	key, value := t.Next(key)
	if _, isStats := key.(statsKey); isStats {
		return t.Next(key)
	}
	return key, value
}

// Each yields a table's integer keys below arrayLimit in order, and then the other keys in the
// order in which they were added.
func Each(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := Next(t, lua.LNil); key != lua.LNil && yield(key, value); {
			key, value = Next(t, key)
		}
	}
}

// Length returns #t, ignoring any metatable.
func Length(t *lua.LTable) int64 {
	has := func(i int64) bool { return t.RawGetH(Int(i)) != lua.LNil }
	low := int64(t.Len())
	if low < arrayLimit-1 || !has(arrayLimit) {
		return low
	}
	stats := statsOf(t)
	if stats == nil {
		stats = addStats(t)
	}
	// Lists mostly grow and shrink by one, so the search starts where the last one ended.
	low = max(stats.length-1, arrayLimit)
	if !has(low) {
		low = arrayLimit
	}
	high := low + 1
	for step := int64(1); has(high) && high < math.MaxInt64/2; step *= 2 {
		low, high = high, high+step
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; has(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	stats.length = low
	return low
}

// Get returns object[key].
func Get(L *lua.LState, object, key lua.LValue) lua.LValue { return L.GetTable(object, key) }

// Set does object[key] = value.
func Set(L *lua.LState, object, key, value lua.LValue) {
	for range lua.MaxTableGetLoop {
		t, isTable := object.(*lua.LTable)
		method := lua.LNil
		if !isTable || t.Metatable != lua.LNil && t.RawGet(key) == lua.LNil {
			method = L.GetMetaField(object, "__newindex")
		}
		switch {
		case method.Type() == lua.LTFunction:
			apply(L, method, object, key, value)
			return
		case method != lua.LNil:
			object = method
		case !isTable:
			panic(operandFailure("index", object, 0))
		default:
			rawStore(t, key, value)
			return
		}
	}
	raiseAtOperator("'__newindex' chain too long; possible loop")
}

func inArray(key lua.LValue) bool {
	n, ok := key.(lua.LNumber)
	return ok && n >= 1 && n < arrayLimit && n == lua.LNumber(int(n))
}

// rawStore does t[key] = value, ignoring any metatable, and rebuilds the table when that is due.
func rawStore(t *lua.LTable, key, value lua.LValue) {
	n, isNumber := key.(lua.LNumber)
	switch {
	case key == lua.LNil:
		raiseAtOperator("table index is nil")
	case isNumber && math.IsNaN(float64(n)):
		raiseAtOperator("table index is NaN")
	case inArray(key):
		t.RawSetInt(int(n), value)
	case value == lua.LNil:
		remove(t, key)
	default:
		stats := statsOf(t)
		due := stats != nil && stats.stale && t.RawGetH(key) == lua.LNil
		t.RawSetH(key, value)
		if due {
			rebuild(t)
		}
	}
}

func remove(t *lua.LTable, key lua.LValue) {
	if t.RawGetH(key) == lua.LNil {
		return
	}
	t.RawSetH(key, lua.LNil)
	stats := statsOf(t)
	if stats == nil {
		if rand.N(minRecountInterval) != 0 {
			return
		}
		stats = addStats(t)
	}
	if stats.deleted++; stats.deleted < stats.recountAt {
		return
	}
	live := -1 // the tableStats entry does not count
	t.ForEach(func(key, _ lua.LValue) {
		if !inArray(key) {
			live++
		}
	})
	stats.stale, stats.recountAt = stats.deleted >= max(live, minRecountInterval), stats.deleted+live
	if live == 0 && stats.stale {
		rebuild(t)
	} else if live < minRecountInterval {
		stats.recountAt = stats.deleted + minRecountInterval
	}
}

// rebuild copies a table's live entries to fresh storage, in place.
func rebuild(t *lua.LTable) {
	fresh := NewTable(0, 0)
	fresh.Metatable = t.Metatable
	addStats(fresh).recountAt = minRecountInterval
	for key, value := range Each(t) {
		fresh.RawSet(key, value)
	}
	*t = *fresh
}

// length returns #value.
func length(L *lua.LState, value lua.LValue) lua.LValue {
	if text, ok := value.(lua.LString); ok {
		return Int(int64(len(text)))
	}
	if method := L.GetMetaField(value, "__len"); method != lua.LNil {
		return apply(L, method, value, value)
	}
	t, ok := value.(*lua.LTable)
	if !ok {
		panic(operandFailure("get length of", value, 0))
	}
	return Int(Length(t))
}
