package state

import (
	"cmp"
	"maps"
	"slices"

	"gtr/runtime/value"
)

// Totals are what the aggregations have counted since the start, including what host code
// has drained or cleared. Metrics and saved profiles need those. One other goroutine may
// read them while the session runs, and doing so does not count as a read by host code.
type Totals struct {
	store      *Store
	codec      *value.Codec
	keysToKeep func(*Decl) int

	// The store's mutex guards these.
	drained map[*Decl]map[string]*drainedRow // by value.Identity of the key
	dropped map[*Decl]bool
	drains  int
}

// A drainedRow is the sum of what drains have taken from one key.
type drainedRow struct {
	Row
	lastDrain int
}

// KeepTotals starts to keep totals. keysToKeep says how many drained keys of an aggregation
// to remember. When there are twice as many, those that have been idle longest are dropped.
func (s *Store) KeepTotals(keysToKeep func(*Decl) int) *Totals {
	s.totals = &Totals{
		store: s, codec: value.NewCodec(s.config.Codec.Names), keysToKeep: keysToKeep,
		drained: map[*Decl]map[string]*drainedRow{}, dropped: map[*Decl]bool{},
	}
	return s.totals
}

// remember adds what a drain has taken. The store's mutex must be held.
func (t *Totals) remember(taken *Snapshot) {
	most := t.keysToKeep(taken.Decl)
	if most == 0 {
		return
	}
	if t.drained[taken.Decl] == nil {
		t.drained[taken.Decl] = map[string]*drainedRow{}
	}
	drained := t.drained[taken.Decl]
	t.drains++
	for _, row := range taken.AllRows() {
		identity := value.Identity(row.Key)
		if drained[identity] == nil {
			drained[identity] = &drainedRow{Row: Row{Key: row.Key, Tally: &Tally{Decl: taken.Decl}}}
		}
		drained[identity].Tally.Merge(row.Tally)
		drained[identity].lastDrain = t.drains
	}
	if len(drained)/2 > most {
		byAge := slices.SortedFunc(maps.Keys(drained), func(a, b string) int { return cmp.Compare(drained[b].lastDrain, drained[a].lastDrain) })
		for _, identity := range byAge[most:] {
			delete(drained, identity)
		}
		t.dropped[taken.Decl] = true
	}
}

// Aggregations returns those that probes use, in the order in which they were made.
func (t *Totals) Aggregations() []*Aggregation {
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(t.store.aggregations), func(a *Aggregation) bool { return a.Decl.Shape == nil })
}

// HasDropped reports whether any of an aggregation's drained keys have been forgotten.
func (t *Totals) HasDropped(a *Aggregation) bool {
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	return t.dropped[a.Decl]
}

// Rows returns an aggregation's totals, sorted by key. One without keys has a single row.
func (t *Totals) Rows(a *Aggregation) ([]Row, error) {
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	now, err := a.contents(t.codec)
	if err != nil {
		return nil, err
	}
	rows, drained := now.AllRows(), maps.Clone(t.drained[a.Decl])
	for _, row := range rows {
		if identity := value.Identity(row.Key); drained[identity] != nil {
			row.Tally.Merge(drained[identity].Tally)
			delete(drained, identity)
		}
	}
	for _, row := range drained {
		rows = append(rows, Row{Key: row.Key, Tally: row.Tally.clone()})
	}
	return Sorted(rows, "key")
}
