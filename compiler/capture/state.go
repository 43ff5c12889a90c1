package capture

import (
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// DefaultCapacity is how many keys a State holds unless told.
const DefaultCapacity = 250_000

// A StateKind is the constructor that made a State.
type StateKind uint8

// The kinds of state. Those from Count on are aggregations.
const (
	Map StateKind = iota
	Shared
	Count
	Sum
	Min
	Max
	Avg
	Stats
	Hist
)

// IsAggregation reports whether probes can only add to the state.
func (k StateKind) IsAggregation() bool { return k >= Count }

// String returns the constructor's name.
func (k StateKind) String() string {
	return [...]string{"map", "shared", "count", "sum", "min", "max", "avg", "stats", "hist"}[k]
}

// A State is a map, a shared record or an aggregation. Unlike other values it
// is not copied: the host has one *State for each, for good.
type State struct {
	Kind     StateKind
	Name     string
	At       diag.Span // the constructor's call
	Capacity int
	Grows    bool // it was given no capacity, and takes memory as it needs it
	LRU      bool
	Linear   *Range // a Hist's buckets; nil for powers of two

	// Contents is what the host has stored while Shape is nil. A Shared's are its
	// fields, in the order in which they were written.
	Contents []Entry
	// Shape is set by the first commit whose probes use the state, and then fixed.
	Shape *Shape
}

// A Range is buckets of Step values each, from Min up to but not including Max.
type Range struct{ Min, Max, Step int64 }

// A Shape is the types of a State's keys and values.
type Shape struct {
	// Key is the empty type for a Shared, and for an aggregation with no keys.
	Key types.Type
	// Value is a Map's values or a Shared's record, and empty for an aggregation.
	Value types.Type
	// Large says that a state with keys that Grows has room for its Capacity. That
	// takes more maps and code, which a batch near the limits has to do without.
	Large bool
}
