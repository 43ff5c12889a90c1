package state

import (
	"encoding/binary"
	"errors"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// Tallies is an aggregation, or a snapshot of one.
type Tallies interface {
	// Declared returns how the aggregation was made.
	Declared() *Decl
	// Get returns a key's tally, or nil.
	Get(key capture.Value) (*Tally, error)
	Snapshot() (*Snapshot, error)
}

// IsKeyed reports whether probes add to an aggregation by key.
func IsKeyed(decl *Decl) bool { return decl.Shape != nil && !decl.Shape.Key.IsEmpty() }

// An Aggregation is what probes add to.
type Aggregation struct {
	Decl *Decl

	store *Store
	cell  object.Cell
	read  bool
}

// NewAggregation returns an empty aggregation.
func (s *Store) NewAggregation(declared *capture.State) *Aggregation {
	decl := s.declare(declared)
	a := &Aggregation{Decl: decl, store: s, cell: object.CellOf(decl.Kind)}
	s.aggregations = append(s.aggregations, a)
	return a
}

// Declared returns Decl.
func (a *Aggregation) Declared() *Decl { return a.Decl }

func (a *Aggregation) markRead() {
	if !a.read && a.Decl.Shape == nil && a.store.OnUnusedRead != nil {
		a.store.OnUnusedRead(a.Decl)
	}
	a.read = true
}

// A part has an aggregation's keys of one type, in a map for each tier. Each of those holds the generations.
type part struct {
	key   types.Type
	tiers []*loader.Map
}

// The generations.
const (
	current = iota
	retired
)

func (a *Aggregation) parts() []part {
	parts := []part{{a.Decl.Shape.Key, a.store.pool.Tiers(object.StateMap, a.Decl.State).InUse()}}
	if short := a.store.pool.Tiers(object.ShortKeys, a.Decl.State); short != nil {
		key, _ := object.ShortKey(a.Decl.Shape.Key)
		parts = append(parts, part{key, short.InUse()})
	}
	return parts
}

// Get returns a key's tally, or nil.
func (a *Aggregation) Get(key capture.Value) (*Tally, error) {
	a.markRead()
	if !IsKeyed(a.Decl) {
		return nil, nil
	}
	for _, p := range a.parts() {
		// A key that has no encoding is simply not there.
		keys, _ := a.store.codec.Encodings(&p.key, key)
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
	if a.Decl.Shape == nil {
		return a.emptySnapshot(), nil
	}
	snapshot, err := a.collect(a.parts(), current, (*loader.Map).Each)
	a.store.noteAll(a.Decl, snapshot.AllRows())
	return snapshot, err
}

// Drain returns a snapshot and resets the aggregation. Every update is in
// exactly one snapshot.
func (a *Aggregation) Drain() (*Snapshot, error) {
	a.markRead()
	delete(a.store.readings, a.Decl)
	return a.reset()
}

func (a *Aggregation) reset() (*Snapshot, error) {
	if a.Decl.Shape == nil {
		return a.emptySnapshot(), nil
	}
	// If a tier comes into use from here on, what it gets is left for the next snapshot.
	parts, generation := a.parts(), current
	if !a.store.stopped {
		var maps []*loader.Map
		for _, p := range parts {
			maps = append(maps, p.tiers...)
		}
		if err := a.store.pool.Flip(maps); err != nil {
			return nil, err
		}
		generation = retired
	}
	snapshot, err := a.collect(parts, generation, (*loader.Map).Take)
	if a.store.OnReset != nil {
		a.store.OnReset(snapshot)
	}
	return snapshot, err
}

// Clear resets the aggregation.
func (a *Aggregation) Clear() error {
	read := a.store.takeWhole(a.Decl)
	taken, err := a.reset()
	if read != nil && err == nil {
		a.store.reportIf(a.Decl, totalOf(taken.AllRows()) != totalOf(read.rows))
	}
	return err
}

func (a *Aggregation) emptySnapshot() *Snapshot {
	return &Snapshot{Decl: a.Decl, Whole: &Tally{Decl: a.Decl}}
}

func (a *Aggregation) collect(parts []part, generation int, walk func(*loader.Map, func(key, value []byte)) error) (_ *Snapshot, err error) {
	snapshot := a.emptySnapshot()
	for _, p := range parts {
		add := a.adder(snapshot, p)
		for _, tier := range p.tiers {
			err = errors.Join(err, walk(tier.Inner[generation], add))
		}
	}
	snapshot.Rows = slices.DeleteFunc(snapshot.Rows, func(r Row) bool { return r.Tally.isBlank() })
	return snapshot, err
}

// adder returns what adds the entries of one part to a snapshot.
func (a *Aggregation) adder(snapshot *Snapshot, p part) func(key, value []byte) {
	if !IsKeyed(a.Decl) {
		return func(index, value []byte) { snapshot.Whole.add(a.cell, value, int(binary.LittleEndian.Uint32(index))) }
	}
	byKey, repeats := map[string]*Tally{}, a.Decl.Kind == capture.Hist || len(p.tiers) > 1
	return func(key, value []byte) {
		row := 0
		if a.Decl.Kind == capture.Hist {
			split := len(key) - types.WordSize
			key, row = key[:split], int(binary.LittleEndian.Uint32(key[split:]))
		}
		tally := byKey[string(key)]
		if tally == nil {
			tally = &Tally{Decl: a.Decl}
			snapshot.Rows = append(snapshot.Rows, Row{Key: a.store.decode(&p.key, key), Tally: tally})
			if repeats {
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

	index map[string]*Tally // by datum.Identity, once needed
}

// Declared returns Decl.
func (s *Snapshot) Declared() *Decl { return s.Decl }

// Snapshot returns s.
func (s *Snapshot) Snapshot() (*Snapshot, error) { return s, nil }

// Get returns a key's tally, or nil.
func (s *Snapshot) Get(key capture.Value) (*Tally, error) {
	if s.index == nil {
		s.index = make(map[string]*Tally, len(s.Rows))
		for _, row := range s.Rows {
			s.index[value.Identity(row.Key)] = row.Tally
		}
	}
	return s.index[value.Identity(key)], nil
}
