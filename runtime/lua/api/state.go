package api

import (
	"cmp"
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// maxCapacity is far more keys than any machine needs. It keeps a map's sizes within 32 bits.
const maxCapacity = 1 << 24

func (t *Tracer) stateFunctions() functions {
	all := functions{
		"map": t.newMap, "shared": t.newShared,
		"value": t.value, "rows": t.rows, "clear": t.clear, "drain": t.drain,
	}
	for kind := capture.Count; kind <= capture.Hist; kind++ {
		all[kind.String()] = func(L *lua.LState) int { return t.newAggregation(L, kind) }
	}
	return all
}

// declareState reads the options that maps, aggregations and shared{} have in common. The default name is that of
// the variable to which the script assigns the result.
func declareState(L *lua.LState, kind capture.StateKind, opts settings) *capture.State {
	call := vm.CallSite(L)
	capacity := opts.integer("capacity", capture.DefaultCapacity)
	if capacity < 1 || capacity > maxCapacity {
		opts.refuse("capacity", fmt.Sprintf("from 1 to %d", maxCapacity))
	}
	return &capture.State{
		Kind: kind, At: call.At, Name: opts.text("name", cmp.Or(call.Variable, kind.String())),
		Capacity: int(capacity), Grows: opts.integer("capacity", 0) == 0,
	}
}

// linearRange returns the range of a histogram with buckets of equal width. It returns nil if the options give
// none, and the buckets are then powers of two.
func linearRange(L *lua.LState, opts settings) *capture.Range {
	if !opts.has("min") && !opts.has("max") && !opts.has("step") {
		return nil
	}
	r := &capture.Range{Min: opts.integer("min", 0), Max: opts.integer("max", math.MinInt64), Step: opts.integer("step", 1)}
	switch {
	case r.Max <= r.Min:
		opts.refuse("max", "greater than min")
	case r.Step < 1:
		opts.refuse("step", "at least 1")
	case object.LinearBuckets(r) > object.MaxLinearBuckets:
		fail(L, badArgument(L, 1, "that is %d buckets, and the most is %d", object.LinearBuckets(r), object.MaxLinearBuckets).
			WithHint("take a larger step, or hist() with no range, which covers all values"))
	}
	return r
}

// checkRows returns the rows of the map or aggregation in the first argument, unsorted.
func checkRows(L *lua.LState) []state.Row {
	if m, isMap := objectOf[hostMap](L.Get(1)); isMap {
		rows, err := m.Rows()
		check(L, err)
		return rows
	}
	if m, isMap := objectOf[objectMap](L.Get(1)); isMap {
		return m.rows(L)
	}
	a := checkWritten(L, "aggregation or map")
	if decl := a.Declared(); decl.Shape != nil && !state.IsKeyed(decl) {
		fail(L, callError("%s has no keys", state.Describe(decl)).WithHint("value() gives what it holds"))
	}
	return snapshotOf(L, a).Rows
}

func countRows(L *lua.LState) int { return push(L, vm.Int(int64(len(checkRows(L))))) }

func (t *Tracer) rowValue(row state.Row) lua.LValue {
	if row.Tally != nil {
		return t.thawTally(row.Tally)
	}
	return t.thawCopy(row.Value, nil)
}

func (t *Tracer) pairsOfRows(L *lua.LState) int {
	rows := checkRows(L)
	return iterate(L, len(rows), func(i int) (key, value lua.LValue) {
		if rows[i].Key == nil {
			return t.nilKey, t.rowValue(rows[i])
		}
		return t.thawKey(rows[i].Key), t.rowValue(rows[i])
	})
}

func (t *Tracer) rows(L *lua.LState) int {
	opts := checkSettings(L, 2, "rows", "top", "by", "containers")
	top := opts.integer("top", math.MaxInt64)
	if top < 0 {
		opts.refuse("top", "0 or more")
	}
	var rows []state.Row
	split := func(key capture.Value) (container, written capture.Value) { return nil, key }
	if a, isAggregation := objectOf[tallies](L.Get(1)); isAggregation && opts.flag("containers") && t.output.ByContainer {
		rows, split = snapshotOf(L, a).Rows, a.Declared().SplitKey
	} else {
		rows = checkRows(L)
	}
	rows, err := state.Sorted(rows, opts.text("by", "value"))
	if err != nil {
		return fail(L, badArgument(L, 2, "%v", err))
	}
	list := make([]lua.LValue, min(top, int64(len(rows))))
	for i := range list {
		entry := vm.NewTable(0, 2)
		container, key := split(rows[i].Key)
		entry.RawSetString("key", t.thawKey(key))
		vm.RawSet(entry, lua.LString("container"), t.thaw(container))
		entry.RawSetString("value", t.rowValue(rows[i]))
		list[i] = entry
	}
	return push(L, vm.List(list...))
}

func (t *Tracer) clear(L *lua.LState) int {
	if m, isMap := objectOf[hostMap](L.Get(1)); isMap {
		check(L, m.Clear())
	} else {
		check(L, checkSelf[aggregation](L, "aggregation or map").Clear())
	}
	return 0
}
