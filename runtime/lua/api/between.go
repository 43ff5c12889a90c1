package api

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gtr/compiler/capture"
	"gtr/compiler/target"
	"gtr/runtime/lua/vm"
	"gtr/runtime/site"
)

// maxOpenSpans is how many spans from one site to another can be open at once. The oldest then make room.
const maxOpenSpans = 32768

// spanEnds is what span({from = ..., to = ...}) has besides its first sites.
type spanEnds struct {
	to  []pattern
	key *lua.LFunction // nil to pair by thread or by goroutine
	// inProcess says that a key pairs only firings of the same process.
	inProcess bool
}

func checkSpanEnds(L *lua.LState, table *lua.LTable) (from []pattern, ends *spanEnds) {
	fields := checkSettings(L, 1, "span", "from", "to", "key", "across_processes")
	if vm.Field(table, "from") == lua.LNil || vm.Field(table, "to") == lua.LNil {
		vm.ArgError(L, 1, "a span between two sites needs both from and to")
	}
	ends = &spanEnds{to: checkPatterns(L, vm.Field(table, "to")), key: fields.function("key"), inProcess: !fields.flag("across_processes")}
	if ends.key != nil {
		checkProbeFunction(L, 1, ends.key)
	}
	from = checkPatterns(L, vm.Field(table, "from"))
	for _, one := range slices.Concat(from, ends.to) {
		if one.iterates() {
			fail(L, badArgument(L, 1, "a span cannot start or end at an iterator"))
		}
		ends.inProcess = ends.inProcess && site.IsInProcess(one.text)
	}
	return from, ends
}

// addEnds completes a span from one site to another, whose probe so far has only the sites at which it starts.
func (b *liveBackend) addEnds(probe *capture.Probe, ends []*target.Site) {
	between := probe.Between
	between.Starts, between.Ends = map[*target.Site]bool{}, map[*target.Site]bool{}
	for _, one := range probe.Sites {
		between.Starts[one] = true
	}
	for _, one := range ends {
		if between.Ends[one] = true; !between.Starts[one] {
			probe.Sites = append(probe.Sites, one)
		}
	}
	between.ByGoroutine = between.Key == nil && !slices.ContainsFunc(probe.Sites, func(one *target.Site) bool { return !one.Code.Go })
	open := &capture.State{Kind: capture.Map, Name: "the span", At: probe.At, Capacity: maxOpenSpans, Grows: true, LRU: true}
	between.Open = b.store.NewMap(open).Decl.Capture()
}
