package api

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/value/state"
)

// tallies is a live aggregation or a *state.Snapshot of one. Host code reads both in the same way.
type tallies = state.Tallies

type aggregation struct{ *state.Aggregation }

func (a aggregation) captured() capture.Value { return a.Decl.Capture() }

func (t *Tracer) newAggregation(L *lua.LState, kind capture.StateKind) int {
	if _, isTable := L.Get(1).(*lua.LTable); !isTable && L.Get(1) != lua.LNil || L.GetTop() > 1 {
		hint := "make it with " + kind.String() + "(), and :add() to it in a probe function"
		if kind == capture.Min || kind == capture.Max {
			hint = "to compare numbers, use math." + kind.String()
		}
		return fail(L, callError("in host code, %s() makes an aggregation and takes only a table of options", kind).WithHint(hint))
	}
	known := []string{"name", "capacity", "wrap"}
	if kind == capture.Hist {
		known = append(known, "min", "max", "step")
	}
	opts := checkSettings(L, 1, kind.String(), known...)
	decl := declareState(L, kind, opts)
	decl.Linear, decl.Wraps = linearRange(L, opts), opts.flag("wrap")
	return push(L, newObject(aggregation{t.store.NewAggregation(decl)}, t.classes.aggregation))
}

const valueHint = "value(a) gives an aggregation's value, and a[key] or rows(a) those of its keys"

func (t *Tracer) aggregationClass() *lua.LTable {
	class := t.newClass("aggregation", functions{
		"__index": t.indexAggregation,
		"__pairs": t.pairsOfRows,
		"__len":   countRows,
		"__newindex": func(L *lua.LState) int {
			return fail(L, callError("%s cannot be assigned to", state.Describe(checkSelf[tallies](L, "aggregation").Declared())).
				WithHint("probes :add() to an aggregation, and clear() empties it; a map() takes assignments"))
		},
		"__tostring": func(L *lua.LState) int { return push(L, lua.LString(t.plainTables().Aggregation(checkSnapshot(L)))) },
	})
	class.RawSetString(vm.HintField, lua.LString(valueHint))
	return class
}

// checkWritten returns the first argument as host code reads it, without the keys that --by-container adds.
func checkWritten(L *lua.LState, what string) tallies {
	return state.AsWritten(checkSelf[tallies](L, what))
}

// checkSnapshot returns the first argument as it is printed.
func checkSnapshot(L *lua.LState) *state.Snapshot {
	return snapshotOf(L, checkSelf[tallies](L, "aggregation"))
}

func snapshotOf(L *lua.LState, a tallies) *state.Snapshot {
	snapshot, err := a.Snapshot()
	check(L, err)
	return snapshot
}

// indexAggregation implements a[key]. If the aggregation has no keys, the key is instead the name of a field of its
// one value, such as "count".
func (t *Tracer) indexAggregation(L *lua.LState) int {
	a, key := checkWritten(L, "aggregation"), L.Get(2)
	switch decl := a.Declared(); {
	case state.IsKeyed(decl):
		tally, err := a.Get(t.freezeKey(L))
		check(L, err)
		return push(L, t.thawTally(tally))
	case key == lua.LString("add"):
		return push(L, L.NewFunction(onlyInProbes(":add()")))
	case decl.Kind == capture.Hist || decl.Kind == capture.Stats:
		return push(L, vm.Get(L, t.thawTally(snapshotOf(L, a).Whole), key))
	}
	return push(L, lua.LNil)
}

func (t *Tracer) thawTally(tally *state.Tally) lua.LValue {
	switch {
	case tally == nil:
		return lua.LNil
	case tally.Decl.Kind == capture.Hist:
		return newObject(tally, t.classes.histogram)
	}
	return t.thaw(tally.Value())
}

func (t *Tracer) value(L *lua.LState) int {
	return push(L, t.thawTally(checkWhole(L)))
}

// checkWhole returns the single value of the aggregation in the first argument. It raises an error if the
// aggregation has keys.
func checkWhole(L *lua.LState) *state.Tally {
	a := checkWritten(L, "aggregation")
	if decl := a.Declared(); state.IsKeyed(decl) {
		fail(L, callError("%s has keys", state.Describe(decl)).WithHint("index it by a key, or walk it with pairs() or rows()"))
	}
	return snapshotOf(L, a).Whole
}

func (t *Tracer) drain(L *lua.LState) int {
	snapshot, err := checkSelf[aggregation](L, "aggregation").Drain()
	check(L, err)
	return push(L, newObject(snapshot, t.classes.aggregation))
}

func checkHistogram(L *lua.LState) *state.Tally {
	if a, ok := objectOf[tallies](L.Get(1)); ok && a.Declared().Kind == capture.Hist {
		return checkWhole(L)
	}
	return checkSelf[*state.Tally](L, "histogram")
}

func (t *Tracer) histogramClass() *lua.LTable {
	names := state.FieldNames(capture.Hist)
	methods := t.newMethods(functions{"percentile": t.percentile, "buckets": t.buckets, "add": onlyInProbes(":add()")})
	return t.newClass("histogram", functions{
		"__index": func(L *lua.LState) int {
			if name := L.Get(2).String(); slices.Contains(names, name) {
				return push(L, t.thaw(checkHistogram(L).Field(name)))
			}
			return push(L, vm.RawGet(methods, L.Get(2)))
		},
		"__pairs": func(L *lua.LState) int { return t.pairsOfRecord(L, checkHistogram(L).Value().(*capture.Table)) },
		"__tostring": func(L *lua.LState) int {
			tally := checkHistogram(L)
			return push(L, lua.LString(t.plainTables().Histogram(tally.Decl.Name, tally)))
		},
	})
}

func (t *Tracer) percentile(L *lua.LState) int {
	tally, p := checkHistogram(L), vm.CheckFloat(L, 2)
	if inRange := p >= 0 && p <= 100; !inRange {
		vm.ArgError(L, 2, "a percentile is from 0 to 100")
	}
	return push(L, t.thaw(tally.Percentile(p)))
}

func (t *Tracer) buckets(L *lua.LState) int {
	var list []lua.LValue
	buckets := checkHistogram(L).Buckets
	if lua.LVAsBool(L.Get(2)) {
		buckets = checkHistogram(L).FineBuckets
	}
	for _, bucket := range buckets() {
		entry := vm.NewTable(0, 3)
		entry.Metatable = t.classes.record
		entry.RawSetString("min", vm.Int(bucket.Min))
		entry.RawSetString("max", vm.Int(bucket.Max))
		entry.RawSetString("count", vm.Int(bucket.Count))
		list = append(list, entry)
	}
	return push(L, vm.List(list...))
}
