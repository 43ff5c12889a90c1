package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/types"
)

// A Tally is what an aggregation holds for one key. It has only the numbers
// that its kind keeps; Min and Max mean nothing while Count is 0. Sum wraps around,
// and Field gives the true one.
type Tally struct {
	Decl                 *Decl
	Count, Sum, Min, Max int64

	coarse  int64         // as in object.Cell
	buckets []bucketCount // a histogram's buckets that are in use; one may stand here once for each shard
}

type bucketCount struct {
	number int
	count  int64
}

// A Bucket counts the values from Min to Max, both included.
type Bucket struct{ Min, Max, Count int64 }

// add adds every CPU's copy of a map value. For a histogram, a value is one row of buckets.
func (t *Tally) add(cell object.Cell, copies []byte, row int) {
	var counts [object.RowBuckets]int64
	for value := range slices.Chunk(copies, cell.Words*types.WordSize) {
		word := func(i int) int64 {
			if i < 0 {
				return 0
			}
			return int64(binary.LittleEndian.Uint64(value[i*types.WordSize:]))
		}
		t.Sum, t.coarse = t.Sum+word(cell.Sum), t.coarse+word(cell.Coarse)
		if count := word(cell.Count); count != 0 {
			least, greatest := word(cell.Min)^object.MinFlip, word(cell.Max)^object.MaxFlip
			if t.Count == 0 {
				t.Min, t.Max = least, greatest
			}
			t.Count, t.Min, t.Max = t.Count+count, min(t.Min, least), max(t.Max, greatest)
		}
		for i := 0; cell.Buckets >= 0 && i < len(counts); i++ {
			counts[i] += word(cell.Buckets + i)
		}
	}
	for i, count := range counts {
		if count != 0 {
			t.Count += count
			t.buckets = append(t.buckets, bucketCount{row*object.RowBuckets + i, count})
		}
	}
}

// isBlank reports whether a probe has made the key but not yet added to it.
func (t *Tally) isBlank() bool { return t.Count == 0 && t.Decl.Kind != capture.Sum }

// FieldNames returns the numbers that a kind of aggregation has, by name.
func FieldNames(kind capture.StateKind) []string {
	switch kind {
	case capture.Stats:
		return []string{"count", "sum", "min", "max", "avg"}
	case capture.Hist:
		return []string{"count", "sum", "avg"}
	}
	return []string{kind.String()}
}

// Field returns one of the FieldNames. An empty tally has no min, max or avg.
func (t *Tally) Field(name string) capture.Value {
	switch {
	case name == "count":
		return capture.Int(t.Count)
	case name == "sum" && t.wraps() == 0:
		return capture.Int(t.Sum)
	case name == "sum":
		return t.wideSumOver(1)
	case t.Count == 0:
		return nil
	case name == "min":
		return capture.Int(t.Min)
	case name == "max":
		return capture.Int(t.Max)
	case t.wraps() != 0:
		return t.wideSumOver(t.Count)
	case t.Sum%t.Count == 0:
		return capture.Int(t.Sum / t.Count)
	}
	return capture.Float(float64(t.Sum) / float64(t.Count))
}

// wraps returns how many times 2^64 the true sum is greater than Sum.
func (t *Tally) wraps() int64 {
	if t.Decl != nil && t.Decl.Wraps {
		return 0
	}
	return int64(math.Round((math.Ldexp(float64(t.coarse), object.CoarseBits) - float64(t.Sum)) / (1 << 64)))
}

// wideSumOver divides the true sum by n. The result is an integer if it is whole and fits.
func (t *Tally) wideSumOver(n int64) capture.Value {
	sum := new(big.Int).Lsh(big.NewInt(t.wraps()), 64)
	quotient := new(big.Rat).SetFrac(sum.Add(sum, big.NewInt(t.Sum)), big.NewInt(n))
	if quotient.IsInt() && quotient.Num().IsInt64() {
		return capture.Int(quotient.Num().Int64())
	}
	nearest, _ := quotient.Float64()
	return capture.Float(nearest)
}

// ClampedSum returns the integer that is nearest to the true sum.
func (t *Tally) ClampedSum() int64 {
	switch wraps := t.wraps(); {
	case wraps > 0:
		return math.MaxInt64
	case wraps < 0:
		return math.MinInt64
	}
	return t.Sum
}

// Value returns the tally's number, or a record if it has several.
func (t *Tally) Value() capture.Value {
	if kind := t.Decl.Kind; kind != capture.Stats && kind != capture.Hist {
		return t.Field(kind.String())
	}
	record := &capture.Table{}
	for _, name := range FieldNames(t.Decl.Kind) {
		if value := t.Field(name); value != nil {
			record.Add(capture.String(name), value)
		}
	}
	return record
}

// FineBuckets is like Buckets, but does not merge those within a power of two. The kernel keeps them so.
func (t *Tally) FineBuckets() []Bucket {
	buckets := make([]Bucket, len(t.buckets))
	for i, b := range t.buckets {
		low, high := object.BucketBounds(t.Decl.Linear, b.number)
		buckets[i] = Bucket{low, high, b.count}
	}
	slices.SortFunc(buckets, func(a, b Bucket) int { return cmp.Compare(a.Min, b.Min) })
	return buckets
}

// Buckets returns a histogram's buckets that are not empty, lowest first.
func (t *Tally) Buckets() []Bucket {
	var buckets []Bucket
	for _, fine := range t.FineBuckets() {
		b := t.BucketOf(fine.Min)
		if last := len(buckets) - 1; last < 0 || buckets[last].Min != b.Min {
			buckets = append(buckets, b)
		}
		buckets[len(buckets)-1].Count += fine.Count
	}
	return buckets
}

// BucketOf returns the bounds of the bucket in which a value is shown.
func (t *Tally) BucketOf(v int64) (b Bucket) {
	switch r := t.Decl.Linear; {
	case r == nil:
		b.Min, b.Max = object.PowerBounds(v)
	case v < r.Min:
		b.Min, b.Max = object.BucketBounds(r, 0)
	case v >= r.Max:
		b.Min, b.Max = object.BucketBounds(r, int(object.LinearBuckets(r))+1)
	default:
		b.Min, b.Max = object.BucketBounds(r, int(uint64(v-r.Min)/uint64(r.Step))+1)
	}
	return b
}

// Percentile estimates the smallest value that has p percent of all values at or below it, as
// the middle of that value's bucket. Outside a linear histogram's range it returns the nearer edge.
func (t *Tally) Percentile(p float64) capture.Value {
	// The small factor keeps a rounding error from turning 99.9% of 1000 into 1000.
	rank := min(int64(math.Ceil(p*float64(t.Count)/100*(1-1e-15))), t.Count)
	for _, b := range t.FineBuckets() {
		switch rank -= b.Count; {
		case rank > 0:
		case t.Decl.Linear != nil && b.Max < t.Decl.Linear.Min:
			return capture.Int(b.Max)
		case t.Decl.Linear != nil && b.Min >= t.Decl.Linear.Max:
			return capture.Int(b.Min)
		default:
			return capture.Int(b.Min + int64(uint64(b.Max-b.Min)/2))
		}
	}
	return nil
}

// Merge adds another tally of the same aggregation.
func (t *Tally) Merge(other *Tally) {
	if t.Count == 0 {
		t.Min, t.Max = other.Min, other.Max
	} else if other.Count != 0 {
		t.Min, t.Max = min(t.Min, other.Min), max(t.Max, other.Max)
	}
	t.Count, t.Sum, t.coarse = t.Count+other.Count, t.Sum+other.Sum, t.coarse+other.coarse
	for _, b := range other.buckets {
		if i := slices.IndexFunc(t.buckets, func(own bucketCount) bool { return own.number == b.number }); i >= 0 {
			t.buckets[i].count += b.count
		} else {
			t.buckets = append(t.buckets, b)
		}
	}
}

func (t *Tally) clone() *Tally {
	other := *t
	other.buckets = slices.Clone(t.buckets)
	return &other
}
