package state

import (
	"cmp"
	"maps"
	"slices"

	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

// Totals are what aggregations have counted since the start, whatever host code
// has drained or cleared. Reading them does not count as a read.
type Totals struct {
	// OnForget, if it is set, is told each time that keys of the past are dropped.
	OnForget func(*Decl)

	store *Store
	past  map[*Decl]map[string]*pastRow // by datum.Identity
	turn  int
}

type pastRow struct {
	Row
	turn int // in which it last grew
}

// KeepTotals starts to keep totals. For each aggregation, keys says how many keys
// of the past to remember; beyond twice that, those that were idle longest go.
func (s *Store) KeepTotals(keys func(*Decl) int) *Totals {
	t := &Totals{store: s, past: map[*Decl]map[string]*pastRow{}}
	s.OnReset = func(taken *Snapshot) {
		if most := keys(taken.Decl); most > 0 {
			t.remember(taken, most)
		}
	}
	return t
}

func (t *Totals) remember(taken *Snapshot, most int) {
	if t.past[taken.Decl] == nil {
		t.past[taken.Decl] = map[string]*pastRow{}
	}
	past := t.past[taken.Decl]
	t.turn++
	for _, row := range taken.AllRows() {
		identity := value.Identity(row.Key)
		if past[identity] == nil {
			past[identity] = &pastRow{Row: Row{Key: row.Key, Tally: &Tally{Decl: taken.Decl}}}
		}
		past[identity].Tally.Merge(row.Tally)
		past[identity].turn = t.turn
	}
	if len(past)/2 > most {
		byAge := slices.SortedFunc(maps.Keys(past), func(a, b string) int { return cmp.Compare(past[b].turn, past[a].turn) })
		for _, identity := range byAge[most:] {
			delete(past, identity)
		}
		if t.OnForget != nil {
			t.OnForget(taken.Decl)
		}
	}
}

// Aggregations returns those that probes use, in the order in which they were made.
func (t *Totals) Aggregations() []*Aggregation {
	return slices.DeleteFunc(slices.Clone(t.store.aggregations), func(a *Aggregation) bool { return a.Decl.Shape == nil })
}

// Rows returns an aggregation's totals, by key. One with no keys has one row.
func (t *Totals) Rows(a *Aggregation) ([]Row, error) {
	now, err := a.collect(a.parts(), current, (*loader.Map).Each)
	if err != nil {
		return nil, err
	}
	rows, past := now.AllRows(), maps.Clone(t.past[a.Decl])
	for _, row := range rows {
		if identity := value.Identity(row.Key); past[identity] != nil {
			row.Tally.Merge(past[identity].Tally)
			delete(past, identity)
		}
	}
	for _, row := range past {
		rows = append(rows, row.Row)
	}
	return Sorted(rows, "key")
}

// AllRows returns Rows, or with no keys one row whose key is nil.
func (s *Snapshot) AllRows() []Row {
	if IsKeyed(s.Decl) {
		return s.Rows
	}
	return []Row{{Tally: s.Whole}}
}

// Merge adds another tally of the same aggregation.
func (t *Tally) Merge(other *Tally) {
	if t.Count == 0 {
		t.Min, t.Max = other.Min, other.Max
	} else if other.Count != 0 {
		t.Min, t.Max = min(t.Min, other.Min), max(t.Max, other.Max)
	}
	t.Count, t.Sum = t.Count+other.Count, t.Sum+other.Sum
	for _, b := range other.buckets {
		if i := slices.IndexFunc(t.buckets, func(own bucketCount) bool { return own.number == b.number }); i >= 0 {
			t.buckets[i].count += b.count
		} else {
			t.buckets = append(t.buckets, b)
		}
	}
}
