package api

import (
	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

// These limits apply to one batch: the probes that are attached together.
const (
	maxProbes = 5000
	// maxCaptured limits the total number of entries in the tables that those probes capture.
	maxCaptured = 500_000
)

// A captureSet records what the probes of the pending batch have captured so far.
type captureSet struct {
	entries int
	// copies has the latest frozen copy of each table. A later probe shares that copy if the table has not changed.
	// That is checked only for tables that hold no other table or Lua function, since those could have changed
	// inside.
	copies map[*lua.LTable]*capture.Table
}

// capture freezes a probe's functions with all that they use, unless that would exceed a limit.
func (b *liveBackend) capture(L *lua.LState, d *declaration, sites int) (_ *capture.Probe, mayOverride bool) {
	waiting, waitingSites := b.source.Probes.Pending()
	switch waiting {
	case 0:
		b.captures = captureSet{copies: map[*lua.LTable]*capture.Table{}}
	case maxProbes:
		fail(L, callError("at most %d probes can attach together", maxProbes).WithHint("give one probe a wildcard or a list of sites"))
	}
	check(L, locate(site.CheckCount(waitingSites+sites), vm.CallSite(L).Arg(1)))
	before := b.captures.entries
	f := &freezer{vm: b.vm, captures: &b.captures}
	probe := f.probe(d)
	if b.captures.entries > maxCaptured {
		b.captures.entries = before
		clear(b.captures.copies)
		fail(L, callError("the tables that the probes capture have more than %d entries", maxCaptured).
			WithHint("a probe copies each table that it names, and all that those hold; name only the part that it needs, or use map()"))
	}
	return probe, f.sawOverride
}

// addEntry counts one more table entry, and reports whether there is room for it.
func (c *captureSet) addEntry() bool {
	if c == nil {
		return true
	}
	c.entries++
	return c.entries <= maxCaptured
}

// unchanged returns an earlier probe's copy of a table if the table is still the same, and otherwise nil.
func (f *freezer) unchanged(table *lua.LTable) *capture.Table {
	if f.captures == nil || f.captures.copies[table] == nil {
		return nil
	}
	earlier := f.captures.copies[table]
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

// sameMetatable reports whether a table's metatable is the same as when the earlier copy was made. It is false for
// a metatable that has a metatable itself.
func (f *freezer) sameMetatable(table *lua.LTable, earlier *capture.Table) bool {
	meta := vm.Metatable(table)
	if meta == nil || earlier.Meta == nil {
		return meta == nil && earlier.Meta == nil
	}
	return vm.Metatable(meta) == nil && f.unchanged(meta) == earlier.Meta
}

// isFlat reports whether a value has no contents that could change: it is neither a table nor a Lua function.
func isFlat(value lua.LValue) bool {
	function, isFunction := value.(*lua.LFunction)
	return value.Type() != lua.LTTable && (!isFunction || !vm.IsLua(function))
}
