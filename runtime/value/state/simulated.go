package state

import (
	"fmt"
	"math/bits"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
	"gtr/runtime/value"
)

// A Simulated is an aggregation that lives on the host, for tests of scripts.
type Simulated struct {
	Decl *Decl
	// Read says that host code has looked at it.
	Read bool

	rows  []Row
	index map[string]int // by datum.Identity
}

// Declared returns Decl.
func (s *Simulated) Declared() *Decl { return s.Decl }

// Add does what :add does in a probe.
func (s *Simulated) Add(keyed bool, key capture.Value, amount int64) error {
	keyType, err := capture.TypeOf(key)
	if err != nil {
		return err
	}
	if !keyed {
		keyType = types.Type{}
	}
	if s.Decl.Shape == nil {
		s.Decl.Shape = &capture.Shape{Key: keyType}
	}
	joined, ok := types.Join(s.Decl.Shape.Key, keyType)
	if !ok || keyed != IsKeyed(s.Decl) {
		return fmt.Errorf("'%s' has keys of two kinds, or is used both with a key and without", s.Decl.Name)
	}
	s.Decl.Shape.Key = joined
	i, found := s.index[value.Identity(key)]
	if !found {
		if s.index == nil {
			s.index = map[string]int{}
		}
		i, s.rows = len(s.rows), append(s.rows, Row{Key: key, Tally: &Tally{Decl: s.Decl, Min: amount, Max: amount}})
		s.index[value.Identity(key)] = i
	}
	s.rows[i].Tally.include(amount)
	return nil
}

func (t *Tally) include(v int64) {
	t.Count, t.Sum, t.Min, t.Max = t.Count+1, t.Sum+v, min(t.Min, v), max(t.Max, v)
	if t.Decl.Kind != capture.Hist {
		return
	}
	number := bucketOf(t.Decl.Linear, v)
	if i := slices.IndexFunc(t.buckets, func(b bucketCount) bool { return b.number == number }); i >= 0 {
		t.buckets[i].count++
	} else {
		t.buckets = append(t.buckets, bucketCount{number, 1})
	}
}

// bucketOf is the inverse of object.BucketBounds.
func bucketOf(linear *capture.Range, v int64) int {
	switch {
	case linear == nil:
		magnitude, first := uint64(v), 0
		if v < 0 {
			magnitude, first = -magnitude, object.NegativeRow*object.RowBuckets
		}
		halvings := max(bits.Len64(magnitude)-1-object.RowBits, 0)
		return first + halvings*object.RowBuckets + int(magnitude>>halvings)
	case v < linear.Min:
		return 0
	case v >= linear.Max:
		return int(object.LinearBuckets(linear)) + 1
	}
	return int(uint64(v-linear.Min)/uint64(linear.Step)) + 1
}

// Get returns a key's tally, or nil.
func (s *Simulated) Get(key capture.Value) (*Tally, error) {
	snapshot, _ := s.Snapshot()
	return snapshot.Get(key)
}

// Snapshot returns a copy of what it holds. It never fails.
func (s *Simulated) Snapshot() (*Snapshot, error) {
	s.Read = true
	snapshot := &Snapshot{Decl: s.Decl, Whole: &Tally{Decl: s.Decl}}
	for _, row := range s.rows {
		tally := *row.Tally
		if tally.buckets = slices.Clone(tally.buckets); IsKeyed(s.Decl) {
			snapshot.Rows = append(snapshot.Rows, Row{Key: row.Key, Tally: &tally})
		} else {
			snapshot.Whole = &tally
		}
	}
	return snapshot, nil
}

// Clear empties it.
func (s *Simulated) Clear() { s.rows, s.index = nil, nil }
