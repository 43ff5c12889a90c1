// Package trace is what the formats have in common: records on a timeline, the
// code that they point to, and profiles.
package trace

// A Run says where and when a trace was taken.
type Run struct {
	Host, Release, Machine string // as uname gives them
	CPUs                   int
	Command                []string
	// Start is on CLOCK_MONOTONIC, as all times are. WallStart is the same moment
	// in Unix nanoseconds.
	Start, WallStart int64
}

// A Kind says what a record stands for.
type Kind uint8

// The kinds of record.
const (
	Event Kind = iota
	Sample
	Span
)

// A Type describes records of one shape. Types compare by pointer.
type Type struct {
	Kind Kind
	Name string
	// Timer says that a sample's period is nanoseconds of CPU time.
	Timer    bool
	HasStack bool
	Fields   []Field
	// Private is the writer's own. A recording gives it back as it was.
	Private []byte
}

// A Field is one of a Type's. Its Name is a C identifier that no other has.
type Field struct {
	Name  string
	Holds Holding
	// Optional says that a value may have something Instead.
	Optional bool
}

// A Holding says what a field's values are.
type Holding uint8

// What fields hold. Text is in a value's Data, and the rest in its Word.
const (
	Integer Holding = iota
	Pointer
	Boolean
	Text
)

// Instead is what a value is if it is not what its field holds.
type Instead uint8

// The alternatives.
const (
	Present Instead = iota
	Nil
	False
	True
)

func (i Instead) String() string { return [...]string{"", "nil", "false", "true"}[i] }

// A Value is a field's in one record. With something Instead, the rest is zero.
type Value struct {
	Instead Instead
	Word    uint64
	Data    []byte
}

// A Record is an event, a sample or a span. A writer keeps no slice of it.
type Record struct {
	Type          *Type
	Time          int64 // a span's end
	CPU, PID, TID int
	Comm, Site    string
	Values        []Value // one for each of the Type's Fields

	Duration     int64 // a span's
	Addr, Period uint64
	IP           *Location   // nil if it is not known
	Stack        []*Location // innermost first

	Private []byte // as a Type's
}

// Chain returns the record's stack, or failing that its IP.
func (r *Record) Chain() []*Location {
	if len(r.Stack) == 0 && r.IP != nil {
		return []*Location{r.IP}
	}
	return r.Stack
}
