package state

import (
	"encoding/binary"
	"errors"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// Tallies is what host code can read: an aggregation, or a snapshot of one.
type Tallies interface {
	// Declared returns the aggregation's declaration.
	Declared() *Decl
	// Get returns a key's tally, or nil.
	Get(key capture.Value) (*Tally, error)
	Snapshot() (*Snapshot, error)
}

// IsKeyed reports whether probes add to an aggregation by key.
func IsKeyed(decl *Decl) bool { return decl.Shape != nil && !decl.Shape.Key.IsEmpty() }

// An Aggregation is a count, sum, histogram or the like, to which probes add values.
type Aggregation struct {
	Decl *Decl

	store *Store
	cell  object.Cell
	// read says that host code has read it, so it is not printed at the end.
	read bool
	// simulated holds its contents under gtr test, where there is no kernel map.
	simulated *simulatedRows
}

// NewAggregation returns an empty aggregation.
func (s *Store) NewAggregation(declared *capture.State) *Aggregation {
	decl := s.declare(declared)
	a := &Aggregation{Decl: decl, store: s, cell: object.CellOf(decl.Kind)}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.aggregations = append(s.aggregations, a)
	return a
}

// Declared returns Decl.
func (a *Aggregation) Declared() *Decl { return a.Decl }

func (a *Aggregation) markRead() {
	if !a.read && a.Decl.Shape == nil && a.store.config.Replay {
		a.store.config.Log.Warn(diag.Errorf(a.Decl.At, "'%s' is empty in a replay: a recording holds only events and samples", a.Decl.Name))
	}
	a.read = true
}

// A part holds those of an aggregation's keys that have one type. There are two parts
// if the key has a stack: short stacks are kept apart, since the kernel hashes a key's
// unused bytes too.
type part struct {
	key *value.Plan
	// tiers has the maps in use. Each is an array of two inner maps, the generations.
	tiers []*loader.Map
}

// Probes add to the current generation. A drain swaps the two and empties the retired one.
const (
	current = iota
	retired
)

func (a *Aggregation) parts() []part {
	parts := []part{{a.Decl.key, a.Decl.maps.InUse()}}
	if cache := a.Decl.maps.Cache; cache != nil {
		parts[0].tiers = slices.Insert(parts[0].tiers, 0, cache)
	}
	if short := a.Decl.shortMaps; short != nil {
		parts = append(parts, part{a.Decl.shortKey, short.InUse()})
	}
	return parts
}

// Get returns a key's tally, or nil.
func (a *Aggregation) Get(key capture.Value) (*Tally, error) {
	a.markRead()
	if !IsKeyed(a.Decl) {
		return nil, nil
	}
	if a.simulated != nil {
		return a.simulatedSnapshot().Get(key)
	}
	if _, hasLanguage := a.store.config.Codec.Canonical(key); hasLanguage || a.Decl.hasNamedKeys() {
		return getFromSnapshot(a.snapshotForLookup, key)
	}
	for _, p := range a.parts() {
		// A key that cannot be encoded cannot be in the map.
		keys, _ := a.store.config.Codec.Encodings(p.key.Type, key)
		for _, key := range keys {
			if tally, err := a.lookup(p, key); tally != nil || err != nil {
				return tally, err
			}
		}
	}
	return nil, nil
}

func (a *Aggregation) lookup(p part, key []byte) (*Tally, error) {
	rows := 1
	if a.Decl.Kind == capture.Hist {
		rows = object.Rows(a.Decl.Linear)
	}
	tally, found := &Tally{Decl: a.Decl}, false
	for _, tier := range p.tiers {
		m := tier.Inner[current]
		for i := range rows * max(m.Spec.Shards, 1) {
			full, row := key, i%rows
			if a.Decl.Kind == capture.Hist {
				full = binary.LittleEndian.AppendUint64(slices.Clip(key), uint64(i/rows)<<32|uint64(row))
			}
			value, err := m.Get(full)
			if err != nil {
				return nil, err
			}
			found = found || value != nil
			tally.add(a.cell, value, row)
		}
	}
	if !found || tally.isBlank() {
		return nil, nil
	}
	return tally, nil
}

// Snapshot returns what the aggregation holds now.
func (a *Aggregation) Snapshot() (*Snapshot, error) {
	a.markRead()
	delete(a.store.recent, a) // A later lookup must not give less than this snapshot has.
	snapshot, err := a.contents(a.store.config.Codec)
	a.store.noteAll(a.Decl, snapshot.AllRows())
	return snapshot, err
}

// contents is Snapshot without any effect on the store.
func (a *Aggregation) contents(codec *value.Codec) (*Snapshot, error) {
	switch {
	case a.simulated != nil:
		return a.simulatedSnapshot(), nil
	case a.Decl.Shape == nil:
		return a.emptySnapshot(), nil
	}
	return a.collect(codec, a.parts(), current, (*loader.Map).Each)
}

// Drain returns a snapshot and resets the aggregation. Every update is in
// exactly one snapshot.
func (a *Aggregation) Drain() (*Snapshot, error) {
	a.markRead()
	delete(a.store.reads, a.Decl)
	return a.reset()
}

func (a *Aggregation) reset() (*Snapshot, error) {
	delete(a.store.recent, a)
	if a.simulated != nil || a.Decl.Shape == nil {
		defer a.simulated.clear()
		return a.contents(a.store.config.Codec)
	}
	// Totals must see each update either in the maps or among the drained rows.
	a.store.mutex.Lock()
	defer a.store.mutex.Unlock()
	// If another tier comes into use after this line, its updates stay for the next snapshot.
	parts, generation := a.parts(), current
	if !a.store.stopped {
		var maps []*loader.Map
		for _, p := range parts {
			maps = append(maps, p.tiers...)
		}
		if err := a.store.config.Pool.Flip(maps); err != nil {
			return nil, err
		}
		generation = retired
	}
	snapshot, err := a.collect(a.store.config.Codec, parts, generation, (*loader.Map).Take)
	a.store.resetValues = a.store.resetValues || !snapshot.isEmpty()
	if a.store.totals != nil {
		a.store.totals.remember(snapshot)
	}
	return snapshot, err
}

// Clear resets the aggregation.
func (a *Aggregation) Clear() error {
	read := a.store.takeFullRead(a.Decl)
	taken, err := a.reset()
	if read != nil && err == nil {
		a.store.reportIf(a.Decl, totalOf(taken.AllRows()) != totalOf(read.rows))
	}
	return err
}

func (a *Aggregation) emptySnapshot() *Snapshot {
	return &Snapshot{Decl: a.Decl, Whole: &Tally{Decl: a.Decl}}
}

func (a *Aggregation) collect(codec *value.Codec, parts []part, generation int, walk func(*loader.Map, func(key, value []byte)) error) (_ *Snapshot, err error) {
	snapshot := a.emptySnapshot()
	for _, p := range parts {
		add := a.adder(codec, snapshot, p)
		for i, tier := range p.tiers {
			// A key has several entries if it is a histogram's, or if CPUs have added it to different tiers.
			mayRepeat := a.Decl.Kind == capture.Hist || i < len(p.tiers)-1
			err = errors.Join(err, walk(tier.Inner[generation], func(key, value []byte) { add(key, value, mayRepeat) }))
		}
	}
	snapshot.Rows = slices.DeleteFunc(snapshot.Rows, func(r Row) bool { return r.Tally.isBlank() })
	if IsKeyed(a.Decl) && a.Decl.Shape.Key.Has(types.Stack) {
		for i, row := range snapshot.Rows {
			if key, hasLanguage := codec.Canonical(row.Key); hasLanguage {
				snapshot.Rows[i].Key, snapshot.codec = key, codec
			}
		}
	}
	if snapshot.codec != nil || a.Decl.hasNamedKeys() {
		snapshot.Rows = mergeEqualKeys(snapshot.Rows)
	}
	return snapshot, err
}

// adder returns a function that adds a map entry of one part to a snapshot. Its mayRepeat says
// that a later entry may have the same key.
func (a *Aggregation) adder(codec *value.Codec, snapshot *Snapshot, p part) func(key, value []byte, mayRepeat bool) {
	if !IsKeyed(a.Decl) {
		return func(index, value []byte, _ bool) {
			snapshot.Whole.add(a.cell, value, int(binary.LittleEndian.Uint32(index)))
		}
	}
	byKey := map[string]*Tally{}
	return func(key, value []byte, mayRepeat bool) {
		row := 0
		if a.Decl.Kind == capture.Hist {
			split := len(key) - types.WordSize
			key, row = key[:split], int(binary.LittleEndian.Uint32(key[split:]))
		}
		tally := byKey[string(key)]
		if tally == nil {
			tally = &Tally{Decl: a.Decl}
			snapshot.Rows = append(snapshot.Rows, Row{Key: codec.Decode(p.key, key), Tally: tally})
			if mayRepeat {
				byKey[string(key)] = tally
			}
		}
		tally.add(a.cell, value, row)
	}
}

// A Snapshot is an aggregation as it was at one time.
type Snapshot struct {
	Decl *Decl
	// Whole is the tally of an aggregation with no keys; one with keys has Rows.
	Whole *Tally
	Rows  []Row

	codec   *value.Codec      // made the keys canonical, or nil if none needed that
	index   map[string]*Tally // by value.Identity; made at the first Get
	written *Snapshot         // made when AsWritten first needs it
}

// Declared returns Decl.
func (s *Snapshot) Declared() *Decl { return s.Decl }

// Snapshot returns s.
func (s *Snapshot) Snapshot() (*Snapshot, error) { return s, nil }

func (s *Snapshot) isEmpty() bool {
	return len(s.Rows) == 0 && s.Whole.Count == 0 && s.Whole.ClampedSum() == 0
}

// Get returns a key's tally, or nil.
func (s *Snapshot) Get(key capture.Value) (*Tally, error) {
	if s.index == nil {
		s.index = make(map[string]*Tally, len(s.Rows))
		for _, row := range s.Rows {
			s.index[value.Identity(row.Key)] = row.Tally
		}
	}
	if s.codec != nil {
		key, _ = s.codec.Canonical(key)
	}
	return s.index[value.Identity(key)], nil
}

// AllRows returns Rows, or for an aggregation without keys a single row whose key is nil.
func (s *Snapshot) AllRows() []Row {
	if IsKeyed(s.Decl) {
		return s.Rows
	}
	return []Row{{Tally: s.Whole}}
}
