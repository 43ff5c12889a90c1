package object

import (
	"math"
	"math/bits"
	"slices"

	"gtr/compiler/capture"
	"gtr/compiler/types"
)

// In the kernel, an aggregation's value is a few 64-bit words, which are all zero when it is empty.
// If its map is per CPU, the host combines the words of all CPUs. An aggregation without keys is an
// array, with the value at index 0.
//
// A histogram is sparse. Its buckets are numbered and grouped into rows of RowBuckets, and the map
// has entries only for the rows in use. Without keys, the row's number is the array index. With
// keys, one more 64-bit word follows the key. Its low half is the row's number, and its high half
// is a shard: the CPU's number modulo the map's Shards.

// shortStack is the capacity of a stack in a ShortKey, in bytes.
const shortStack = 24 * types.WordSize

// ShortKey returns an aggregation's key type with less room for stacks, and reports whether it is
// so much smaller that a second map is worthwhile. The kernel hashes and compares the whole key,
// used or not, at each update.
func ShortKey(key types.Type) (short types.Type, worthwhile bool) {
	if short = key; key.Kind == types.Stack {
		short.Cap = min(key.Cap, shortStack)
	}
	short.Fields = slices.Clone(key.Fields)
	for i, field := range key.Fields {
		short.Fields[i].Type, _ = ShortKey(field.Type)
	}
	return short, 2*short.Size() < key.Size()
}

// Cell gives the index of each word in an aggregation's value, or -1 for a
// word that it lacks.
type Cell struct {
	// Count is written last: while it is 0, Min and Max mean nothing.
	Count, Sum int
	// Sum wraps around. Coarse adds up the CoarsePart of each value, which tells how often it has.
	Coarse int
	// Min and Max hold the value XORed with MinFlip or MaxFlip. In that form a zeroed word is
	// neutral, and the better of two values is the larger unsigned word.
	Min, Max int
	// Buckets is the first of a row's counts.
	Buckets int
	Words   int
}

// What a minimum and a maximum are XORed with.
const (
	MinFlip int64 = math.MaxInt64
	MaxFlip int64 = math.MinInt64
)

// CoarseBits is the power of two in whose units a Cell's Coarse word counts.
const CoarseBits = 32

// CoarsePart returns a value in those units, rounded. It is 0 for most values, which then cost no
// second addition. The errors of rounding stay below 2^63 for the first 2^32 large values at least.
func CoarsePart(v int64) int64 { return (v>>(CoarseBits-1) + 1) >> 1 }

// CellOf returns the layout of an aggregation's value.
func CellOf(kind capture.StateKind) Cell {
	cell := Cell{Count: -1, Sum: -1, Coarse: -1, Min: -1, Max: -1, Buckets: -1}
	words := map[capture.StateKind][]*int{
		capture.Count: {&cell.Count},
		capture.Sum:   {&cell.Sum, &cell.Coarse},
		capture.Min:   {&cell.Count, &cell.Min},
		capture.Max:   {&cell.Count, &cell.Max},
		capture.Avg:   {&cell.Count, &cell.Sum, &cell.Coarse},
		capture.Stats: {&cell.Count, &cell.Sum, &cell.Coarse, &cell.Min, &cell.Max},
		capture.Hist:  {&cell.Sum, &cell.Coarse, &cell.Buckets},
	}[kind]
	for i, word := range words {
		*word = i
	}
	cell.Words = len(words)
	if kind == capture.Hist {
		cell.Words += RowBuckets - 1
	}
	return cell
}

// In a histogram of powers of two, row 0 has the values 0 to 15. Each row r > 0 divides the values
// from 2^(r+3) up to twice that into equal buckets. The middle of a bucket is then within 1/32 of
// each of its values. The rows from NegativeRow on do the same for the magnitudes of negative
// values.
const (
	RowBits     = 4
	RowBuckets  = 1 << RowBits
	NegativeRow = 64
	MaxRows     = 128
	// MaxLinearBuckets leaves room for the buckets below and above the range.
	MaxLinearBuckets = MaxRows*RowBuckets - 2
)

// LinearBuckets returns the number of buckets inside a range. They count from
// 1: bucket 0 is below the range, and the one after the last is above it.
func LinearBuckets(r *capture.Range) uint64 {
	return (uint64(r.Max-r.Min)-1)/uint64(r.Step) + 1
}

// Rows returns how many rows a histogram has; r is nil for powers of two.
func Rows(r *capture.Range) int {
	if r == nil {
		return MaxRows
	}
	return int(LinearBuckets(r)+1)/RowBuckets + 1
}

// BucketBounds returns the least and the greatest value of a bucket.
func BucketBounds(r *capture.Range, bucket int) (low, high int64) {
	if r != nil {
		return linearBounds(r, uint64(bucket))
	}
	row, column := bucket/RowBuckets%NegativeRow, uint64(bucket%RowBuckets)
	least, greatest := column, column
	if row > 0 {
		least = (RowBuckets + column) << (row - 1)
		greatest = min(least+1<<(row-1)-1, 1<<63)
	}
	if bucket/RowBuckets >= NegativeRow {
		return -int64(greatest), -int64(least)
	}
	return int64(least), int64(greatest)
}

func linearBounds(r *capture.Range, bucket uint64) (low, high int64) {
	switch last := LinearBuckets(r); {
	case bucket == 0:
		return math.MinInt64, r.Min - 1
	case bucket > last:
		return r.Max, math.MaxInt64
	case bucket == last:
		return r.Min + int64(bucket-1)*r.Step, r.Max - 1
	}
	low = r.Min + int64(bucket-1)*r.Step
	return low, low + r.Step - 1
}

// PowerBounds returns the bounds of the power-of-two range that holds v. Histograms are displayed
// by those ranges.
func PowerBounds(v int64) (low, high int64) {
	switch {
	case v == 0 || v == math.MinInt64:
		return v, v
	case v < 0:
		low, high = PowerBounds(-v)
		return -high, -low
	}
	low = 1 << (bits.Len64(uint64(v)) - 1)
	return low, low + (low - 1)
}
