package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

// The limits on the probes that attach together.
const (
	maxProbes = 5000
	// maxCaptured counts the entries of the tables that they capture.
	maxCaptured = 500_000
)

// An intake is what those probes have captured so far.
type intake struct {
	entries int
	// copies has the latest of each table. Probes share it while the table stays the same,
	// and holds no table or Lua function.
	copies map[*lua.LTable]*capture.Table
}

// admit captures a probe's functions, unless that passes a limit.
func (t *Tracer) admit(L *lua.LState, function, enter *lua.LFunction, sites int) *capture.Probe {
	waiting, waitingSites := t.session.Pending()
	switch waiting {
	case 0:
		t.intake = intake{copies: map[*lua.LTable]*capture.Table{}}
	case maxProbes:
		fail(L, misuse("at most %d probes can attach together", maxProbes).WithHint("give one probe a wildcard or a list of sites"))
	}
	check(L, locate(site.CheckCount(waitingSites+sites), vm.CallSite(L).Arg(1)))
	before := t.intake.entries
	probe := (&freezer{vm: t.vm, intake: &t.intake}).probe(function, enter)
	if t.intake.entries > maxCaptured {
		t.intake.entries = before
		clear(t.intake.copies)
		fail(L, misuse("the tables that the probes capture have more than %d entries", maxCaptured).
			WithHint("a probe copies each table that it names, and all that those hold; name only the part that it needs, or use map()"))
	}
	return probe
}

// takesEntry counts one more, and reports whether there is room for it.
func (in *intake) takesEntry() bool {
	if in == nil {
		return true
	}
	in.entries++
	return in.entries <= maxCaptured
}

// unchanged returns an earlier probe's copy of a table, or nil.
func (f *freezer) unchanged(table *lua.LTable) *capture.Table {
	if f.intake == nil || f.intake.copies[table] == nil {
		return nil
	}
	earlier := f.intake.copies[table]
	if !f.sameMetatable(table, earlier) {
		return nil
	}
	rest := earlier.Entries
	for key, value := range vm.Each(table) {
		if len(rest) == 0 || !isFlat(key) || !isFlat(value) || rest[0] != (capture.Entry{Key: f.value(key), Value: f.value(value)}) {
			return nil
		}
		rest = rest[1:]
	}
	if len(rest) > 0 {
		return nil
	}
	return earlier
}

// sameMetatable reports whether a table has no metatable, or a plain one that is as it was.
func (f *freezer) sameMetatable(table *lua.LTable, earlier *capture.Table) bool {
	meta, has := table.Metatable.(*lua.LTable)
	if !has || earlier.Meta == nil {
		return !has && earlier.Meta == nil
	}
	return meta.Metatable == lua.LNil && f.unchanged(meta) == earlier.Meta
}

func isFlat(value lua.LValue) bool {
	function, isFunction := value.(*lua.LFunction)
	return value.Type() != lua.LTTable && (!isFunction || function.IsG)
}
