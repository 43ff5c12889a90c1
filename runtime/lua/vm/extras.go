package vm

import lua "github.com/yuin/gopher-lua"

// extras is what gtr knows of a table beyond its contents. A table gets one at its first deletion.
// A lua.LTable has no spare field, so this stands in place of the metatable, and holds the real one.
//
// gopher-lua never frees a deleted key, so a table with many of them is rebuilt now and then. A
// rebuild would break a traversal whose current key has been deleted. That leaves two safe moments:
// when a key is added, which Lua forbids during a traversal, and when the table is a plain list.
type extras struct {
	hidden
	meta    *lua.LTable
	onStore func(L *lua.LState, key, value lua.LValue) // see InterceptStores

	deleted   int  // keys deleted since the last rebuild
	recountAt int  // the value of deleted at which to count the live keys again
	stale     bool // most keys are deleted ones, so a rebuild is due
	// trimmedFrom is how long the array part was before deletions shortened it. To next, a key up to
	// that is still a position in the array part. The hash part has no such key.
	trimmedFrom int
}

// minRecountInterval is the least number of deletions between two counts of the live keys.
const minRecountInterval = 128

func extrasOf(t *lua.LTable) *extras {
	expand(t)
	x, ok := t.Metatable.(*extras)
	if !ok {
		x = &extras{meta: Metatable(t), recountAt: minRecountInterval}
		t.Metatable = x
	}
	return x
}

// InterceptStores makes every assignment to a table's fields call store instead, whether or not the
// field exists.
func InterceptStores(t *lua.LTable, store func(L *lua.LState, key, value lua.LValue)) {
	extrasOf(t).onStore = store
}

// intercept runs a function from InterceptStores in a frame of its own, so that its errors point at
// the assignment, as those of a metamethod in Go would.
func (t *thread) intercept(store func(L *lua.LState, key, value lua.LValue), key register, value lua.LValue) {
	f := t.pushGoFrame(t.vm.invoker, 0)
	store(t.state, key.box(), value)
	t.frame = f.caller
}

func (x *extras) recount(t *lua.LTable) {
	live := 0
	c := cursor{table: t}
	isList := true
	for key, value := c.next(); !isNil(value); key, value = c.next() {
		live++
		isList = isList && key.isInt() && key.bits == int64(live)
	}
	x.stale, x.recountAt = x.deleted >= live, x.deleted+max(live/2, minRecountInterval)
	if x.stale && isList {
		x.rebuild(t)
	} else if x.stale && live < minRecountInterval {
		x.recountAt = x.deleted + live // the table may be on its way to empty
	}
}

// rebuild copies a table's live entries to fresh storage, in place.
func (x *extras) rebuild(t *lua.LTable) {
	fresh, c := NewTable(0, 0), cursor{table: t}
	fresh.Metatable = x
	x.stale = false
	for key, value := c.next(); !isNil(value); key, value = c.next() {
		rawSet(fresh, key, value)
	}
	*t = *fresh
	x.deleted, x.recountAt = 0, minRecountInterval
}
