package capture

import (
	"gtr/compiler/types"
	"gtr/dsl/diag"
)

// DefaultCapacity is the number of keys that a State holds if the script gives no capacity.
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

// A State is the declaration of a map, a shared record or an aggregation. It never
// changes once it is made. Other values are copied when a probe captures them, but
// there is one *State for each declaration, so the pointer identifies it in all batches.
type State struct {
	Kind     StateKind
	Name     string
	At       diag.Span // the call of the constructor
	Capacity int
	Grows    bool // the script gave no capacity, so the state takes memory as it needs it
	LRU      bool
	Linear   *Range // the buckets of a Hist, or nil if they are powers of two
	// Wraps says that an aggregation's sum wraps around, as integers do.
	Wraps bool
	// MayBeUnused says that a probe may walk a map in which nothing stores.
	MayBeUnused bool
}

// A Stored says what a State held when a batch was handed to the compiler. The zero
// value describes a state that is empty and that no probe has used yet.
type Stored struct {
	// Shape is the layout that an earlier batch fixed, or nil if no batch has used the state.
	Shape *Shape
	// Contents is a copy of what host code has stored, and is set only while Shape is nil.
	// For a Shared these are its fields, in the order in which the script wrote them.
	Contents []Entry
}

// A Range describes equally wide buckets of Step values each, from Min up to but not including Max.
type Range struct{ Min, Max, Step int64 }

// A Shape is the types of a State's keys and values.
type Shape struct {
	// Key is the empty type for a Shared, and for an aggregation with no keys.
	Key types.Type
	// Value is a Map's values or a Shared's record, and empty for an aggregation.
	Value types.Type
	// Large says that a keyed state which Grows has the later tiers that give it room for its whole
	// Capacity. They take more maps and more code, so a batch that is near the limits does without
	// them.
	Large bool
}
