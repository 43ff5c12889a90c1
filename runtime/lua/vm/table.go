package vm

import (
	"iter"
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

// arrayLimit is the first integer key that goes to a table's hash part.
// gopher-lua fills the array part up to its highest key, such as a pid.
const arrayLimit = 512

// A ledger is kept in a large or busy table, under a key that scripts never see.
//
// gopher-lua remembers every key that a table ever had, so such a table is rebuilt
// now and then. That must not happen under a traversal that stands on a deleted key,
// which leaves two moments: when a key is added, since Lua forbids that during a
// traversal, and when the hash part is empty.
type ledger struct {
	hidden
	deleted int   // keys, since the last rebuild
	review  int   // the value of deleted at which to count the live keys again
	stale   bool  // most keys are dead
	length  int64 // the last Length
}

type ledgerKey struct{ hidden }

// minReview is the least number of deletions between two reviews. As many, on
// average, come before a table gets its ledger, so that small tables have none.
const minReview = 128

func ledgerOf(t *lua.LTable) *ledger {
	l, _ := t.RawGetH(ledgerKey{}).(*ledger)
	return l
}

func addLedger(t *lua.LTable) *ledger {
	l := &ledger{}
	t.RawSetH(ledgerKey{}, l)
	return l
}

// NewTable returns a table with room for so many list items and other fields.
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

// Next returns the key that follows key, and its value; both are nil at the end.
func Next(t *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	key, value := t.Next(key)
	if _, isLedger := key.(ledgerKey); isLedger {
		return t.Next(key)
	}
	return key, value
}

// Each yields a table's small integer keys in order, and then the others as they were added.
func Each(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := Next(t, lua.LNil); key != lua.LNil && yield(key, value); {
			key, value = Next(t, key)
		}
	}
}

// Length returns what # gives, with no regard to a metatable.
func Length(t *lua.LTable) int64 {
	has := func(i int64) bool { return t.RawGetH(Int(i)) != lua.LNil }
	low := int64(t.Len())
	if low < arrayLimit-1 || !has(arrayLimit) {
		return low
	}
	l := ledgerOf(t)
	if l == nil {
		l = addLedger(t)
	}
	// Lists mostly grow and shrink by one, so the search starts where the last one ended.
	low = max(l.length-1, arrayLimit)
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
	l.length = low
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
		l := ledgerOf(t)
		due := l != nil && l.stale && t.RawGetH(key) == lua.LNil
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
	l := ledgerOf(t)
	if l == nil {
		if rand.N(minReview) != 0 {
			return
		}
		l = addLedger(t)
	}
	if l.deleted++; l.deleted < l.review {
		return
	}
	live := -1 // the ledger does not count
	t.ForEach(func(key, _ lua.LValue) {
		if !inArray(key) {
			live++
		}
	})
	l.stale, l.review = l.deleted >= max(live, minReview), l.deleted+live
	if live == 0 && l.stale {
		rebuild(t)
	} else if live < minReview {
		l.review = l.deleted + minReview
	}
}

func rebuild(t *lua.LTable) {
	fresh := NewTable(0, 0)
	fresh.Metatable = t.Metatable
	addLedger(fresh).review = minReview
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
