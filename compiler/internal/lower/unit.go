// Package lower translates the typed nodes of package sema to the intermediate form of package ssa.
//
// This is where Lua's values become words and bytes (value.go and memory.go), and where strings,
// maps, aggregations, events and stack walks become loads, stores and helper calls. The verifier's
// work grows with the number of paths, so the code avoids branches where it can. A Unit holds what
// the programs of a batch share, and a Program builds one of them.
//
// The package may import sema, ssa and the compiler's public packages. Package dispatch builds on
// it.
package lower

import (
	"fmt"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/internal/sema"
	"gtr/compiler/internal/ssa"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
)

// A Unit is what the programs of one object share: maps, and the tables of
// sites, records and counters.
type Unit struct {
	object.Setting
	Object *object.Object
	batch  int
	budget ssa.Budget

	siteIDs  map[*target.Site]int
	counters map[probeCounter]int
	records  map[*object.Record]int
	maps     map[mapKey]*object.Map
	shapes   map[*capture.State]*capture.Shape
	tables   map[*sema.Table]*object.Map
	pool     []byte
	pooled   map[string]int
	walkers  []*sema.Body // nil until a program needs them
	// writtenKeys has the script's own key type for each aggregation under --by-container.
	writtenKeys map[*capture.State]types.Type
	// cachedUpdates counts the places that use a key cache.
	cachedUpdates int

	// UsesTraced says that a program asks whether a thread other than the current one is in scope.
	UsesTraced bool
	// PerfCounters has the maps of each perf counter that programs read.
	PerfCounters []PerfCounter
	err          error
}

// A mapKey names a map by its role, and then by its state, its event or its contents.
type mapKey struct {
	role     object.Role
	state    *capture.State
	event    *capture.Event
	contents string
}

// NewUnit starts the object for a batch.
func NewUnit(setting object.Setting, batch int, probes []*capture.Probe, states []object.State) *Unit {
	setting.Holding = max(setting.Holding, object.HoldingFor(probes...))
	u := &Unit{
		Setting: setting, batch: batch, Object: &object.Object{Switches: len(probes), States: states, Holding: setting.Holding},
		siteIDs: map[*target.Site]int{}, counters: map[probeCounter]int{}, records: map[*object.Record]int{},
		maps: map[mapKey]*object.Map{}, shapes: map[*capture.State]*capture.Shape{}, pooled: map[string]int{},
		tables: map[*sema.Table]*object.Map{}, writtenKeys: map[*capture.State]types.Type{},
	}
	for i, state := range states {
		if u.shapes[state.Decl] = &states[i].Shape; setting.ByContainer && state.Decl.Kind.IsAggregation() {
			u.splitByContainer(state.Decl)
		}
		// The host keeps the state in this map from now on, even if no code that uses it is left.
		u.stateMap(state.Decl)
	}
	for _, probe := range probes {
		for _, site := range probe.Sites {
			u.number(site)
		}
	}
	u.Control()
	u.Status()
	return u
}

// number gives ids to a site and its return. The return's id is always the entry's plus 1.
func (u *Unit) number(site *target.Site) {
	if site.Entry != nil {
		site = site.Entry
	}
	if _, numbered := u.siteIDs[site]; numbered {
		return
	}
	for ; site != nil; site = site.Return {
		u.siteIDs[site] = len(u.Object.Sites)
		u.siteIDs[site.ExtraUretprobe], u.siteIDs[site.FasterUretprobe] = len(u.Object.Sites), len(u.Object.Sites)
		u.Object.Sites = append(u.Object.Sites, site)
	}
}

// SiteID returns a site's index in the object's Sites.
func (u *Unit) SiteID(site *target.Site) int { return u.siteIDs[site] }

// UniqueCookie returns an attach cookie for a site in this batch that no other attachment on the
// machine has.
func (u *Unit) UniqueCookie(site *target.Site) uint64 {
	return u.Salt + uint64(u.batch)<<32 + uint64(u.SiteID(site))
}

type probeCounter struct {
	probe int
	object.Counter
}

// NoProbe stands for gtr's own code where a probe's index is wanted.
const NoProbe = -1

// Counter returns the index of a probe's counter in the object's Counters.
func (u *Unit) Counter(probe int, counter object.Counter) int {
	key, obj := probeCounter{probe, counter}, u.Object
	if _, listed := u.counters[key]; !listed {
		u.counters[key] = len(obj.Counters)
		obj.Counters, obj.CounterProbes = append(obj.Counters, counter), append(obj.CounterProbes, probe)
	}
	return u.counters[key]
}

func (u *Unit) recordIndex(record *object.Record) int {
	if _, listed := u.records[record]; !listed {
		u.records[record] = len(u.Object.Records)
		u.Object.Records = append(u.Object.Records, record)
	}
	return u.records[record]
}

// AddMap adds a map to the object, under a name made from its own.
func (u *Unit) AddMap(m *object.Map) *object.Map {
	const longestName = 15
	name := slices.DeleteFunc([]byte(m.Name), func(c byte) bool {
		return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z')
	})
	suffix := fmt.Sprintf("_%d", len(u.Object.Maps))
	m.Name = "gtr_" + string(name[:min(len(name), longestName-len("gtr_")-len(suffix))]) + suffix
	if m.Inner != nil {
		m.Inner.Name = m.Name
	}
	u.Object.Maps = append(u.Object.Maps, m)
	return m
}

func (u *Unit) mapFor(key mapKey, describe func() *object.Map) *object.Map {
	if u.maps[key] == nil {
		m := describe()
		m.Role, m.State, m.Event = key.role, key.state, key.event
		u.maps[key] = u.AddMap(m)
	}
	return u.maps[key]
}

func oneValue(name string, size int) *object.Map {
	return &object.Map{Name: name, Type: object.Array, KeySize: 4, ValueSize: size, MaxEntries: 1}
}

func (u *Unit) mapped(role object.Role, name string, size int) *object.Map {
	return u.mapFor(mapKey{role: role}, func() *object.Map {
		m := oneValue(name, size)
		m.Mapped = true
		return m
	})
}

// Control returns the Control map.
func (u *Unit) Control() *object.Map { return u.mapped(object.Control, "control", object.ControlSize) }

// Status returns the Status map.
func (u *Unit) Status() *object.Map { return u.mapped(object.Status, "status", 0) }

// Constants adds an array map whose only value starts with data. The value is padded, since the
// verifier knows only the mask of an index into data, and must also allow a read of reach bytes
// from there.
func (u *Unit) Constants(name string, data []byte, reach int) *object.Map {
	return u.mapFor(mapKey{role: object.Private, contents: name + string(data)}, func() *object.Map {
		m := oneValue(name, 0)
		fill(m, data, 2*len(data)+reach)
		return m
	})
}

func fill(m *object.Map, data []byte, size int) {
	value := make([]byte, types.RoundUp(size))
	copy(value, data)
	m.ValueSize, m.Contents = len(value), []object.MapEntry{{Key: make([]byte, 4), Value: value}}
}

// zeroBytes is the number of zeros at the start of the pool of constant strings.
const zeroBytes = 2 * types.MaxString

func (u *Unit) poolMap() *object.Map {
	return u.mapFor(mapKey{role: object.Private, contents: "pool"}, func() *object.Map {
		u.pool = make([]byte, zeroBytes)
		return oneValue("text", 0)
	})
}

// pooledText returns the map and the offset of a constant string, which is padded with zeros to a
// whole word.
func (u *Unit) pooledText(text string) (*object.Map, int) {
	m := u.poolMap()
	if _, ok := u.pooled[text]; !ok {
		u.pooled[text] = len(u.pool)
		u.pool = append(u.pool, make([]byte, types.RoundUp(len(text)))...)
		copy(u.pool[u.pooled[text]:], text)
	}
	return m, u.pooled[text]
}

// Finish sizes the maps that grew with the programs, and returns the object.
func (u *Unit) Finish() (*object.Object, error) {
	u.Status().ValueSize = u.Object.CounterOffset(len(u.Object.Counters) + 1)
	if u.pool != nil {
		// The padding is for the verifier, which believes that an index into the last string may
		// reach this far.
		fill(u.poolMap(), u.pool, len(u.pool)+4*types.MaxString)
	}
	return u.Object, u.err
}
