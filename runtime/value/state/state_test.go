package state

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/runtime/bpf/loader"
	"gtr/runtime/value"
)

func hostStore() *Store { return NewStore(Config{Codec: value.NewCodec(nil)}) }

// histogramOf puts each value in the first bucket whose bounds hold it.
func histogramOf(t *testing.T, values ...int64) *Tally {
	counts := map[int]int64{}
	for _, v := range values {
		bucket := 0
		for low, high := object.BucketBounds(nil, 0); v < low || v > high; low, high = object.BucketBounds(nil, bucket) {
			if bucket++; bucket == object.MaxRows*object.RowBuckets {
				t.Fatalf("no bucket holds %d", v)
			}
			if bucket == 60*object.RowBuckets { // the rows between hold nothing that fits 63 bits
				bucket = object.NegativeRow * object.RowBuckets
			}
		}
		counts[bucket]++
	}
	tally := &Tally{Decl: &Decl{State: &capture.State{Kind: capture.Hist}}, Count: int64(len(values))}
	for bucket, count := range counts {
		tally.buckets = append(tally.buckets, bucketCount{bucket, count})
	}
	return tally
}

func TestPercentilesAreClose(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		values := make([]int64, 100)
		for i := range values {
			values[i] = int64(random.Uint64()) >> random.IntN(64)
		}
		tally := histogramOf(t, values...)
		slices.Sort(values)
		for p := range 101 {
			got, exact := float64(tally.Percentile(float64(p)).(capture.Int)), float64(values[max(p-1, 0)])
			if (got-exact)*(got-exact) > 0.032*0.032*exact*exact {
				t.Fatalf("percentile %d is %v, want %v", p, got, exact)
			}
		}
	}
}

func TestAMapOnTheHostActsAsAGoMap(t *testing.T) {
	const capacity = 20
	random := rand.New(rand.NewPCG(5, 6))
	m, model := hostStore().NewMap(&capture.State{Capacity: capacity}), map[capture.Value]capture.Value{}
	for i := range 5000 {
		key := capture.Int(random.IntN(30))
		var value capture.Value
		if random.IntN(3) > 0 {
			value = capture.Int(i)
		}
		full := value != nil && model[key] == nil && len(model) == capacity
		if err := m.Set(key, value); errors.Is(err, loader.ErrFull) != full {
			t.Fatalf("step %d: got %v with %d keys", i, err, len(model))
		}
		if delete(model, key); value != nil && !full {
			model[key] = value
		}
		rows, _ := m.Rows()
		got, _ := m.Get(key)
		if got != model[key] || len(rows) != len(model) || slices.ContainsFunc(rows, func(r Row) bool { return model[r.Key] != r.Value }) {
			t.Fatalf("step %d: got %v, want %v", i, rows, model)
		}
	}
}
