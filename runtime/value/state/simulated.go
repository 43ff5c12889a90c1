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

// simulatedRows are an aggregation's contents under gtr test, where probe functions run
// on the host.
type simulatedRows struct {
	rows  []Row
	index map[string]int // by value.Identity
}

func (s *simulatedRows) clear() {
	if s != nil {
		s.rows, s.index = nil, map[string]int{}
	}
}

// Add does on the host what :add does in a probe. No real probe may use the aggregation.
func (a *Aggregation) Add(keyed bool, key capture.Value, amount int64) error {
	keyType, err := capture.TypeOf(key)
	if err != nil {
		return err
	}
	if !keyed {
		keyType = types.Type{}
	}
	if a.simulated == nil {
		a.simulated, a.Decl.Shape = &simulatedRows{index: map[string]int{}}, &capture.Shape{Key: keyType}
	}
	joined, ok := types.Join(a.Decl.Shape.Key, keyType)
	if !ok || keyed != IsKeyed(a.Decl) {
		return fmt.Errorf("'%s' has keys of two kinds, or is used both with a key and without", a.Decl.Name)
	}
	a.Decl.Shape.Key = joined
	s, identity := a.simulated, value.Identity(key)
	if _, found := s.index[identity]; !found {
		s.index[identity] = len(s.rows)
		s.rows = append(s.rows, Row{Key: key, Tally: &Tally{Decl: a.Decl, Min: amount, Max: amount}})
	}
	s.rows[s.index[identity]].Tally.include(amount)
	return nil
}

func (t *Tally) include(v int64) {
	t.Count, t.Sum, t.Min, t.Max = t.Count+1, t.Sum+v, min(t.Min, v), max(t.Max, v)
	if t.coarse += object.CoarsePart(v); t.Decl.Kind != capture.Hist {
		return
	}
	number := bucketNumber(t.Decl.Linear, v)
	if i := slices.IndexFunc(t.buckets, func(b bucketCount) bool { return b.number == number }); i >= 0 {
		t.buckets[i].count++
	} else {
		t.buckets = append(t.buckets, bucketCount{number, 1})
	}
}

// bucketNumber is the inverse of object.BucketBounds.
func bucketNumber(linear *capture.Range, v int64) int {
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

func (a *Aggregation) simulatedSnapshot() *Snapshot {
	snapshot := a.emptySnapshot()
	for _, row := range a.simulated.rows {
		if IsKeyed(a.Decl) {
			snapshot.Rows = append(snapshot.Rows, Row{Key: row.Key, Tally: row.Tally.clone()})
		} else {
			snapshot.Whole = row.Tally.clone()
		}
	}
	return snapshot
}
