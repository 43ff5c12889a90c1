// Package trace defines the data that the packages for file formats take: records on a timeline,
// the code locations in their stacks, and profiles. It holds plain Go values, so those packages
// need to know nothing of Lua or BPF.
//
// It imports only the standard library.
package trace

// A Run says where and when a trace was taken.
type Run struct {
	Host, Release, Machine string // as uname gives them
	CPUs                   int
	Command                []string
	// Start is on CLOCK_MONOTONIC, as are all other times in this package. WallStart is the same
	// moment in Unix nanoseconds.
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

// A Type describes records that have the same fields. Types are compared by pointer.
//
// Recordings store a Type as JSON, so the names of its fields and of Field's must not change.
type Type struct {
	Kind Kind
	Name string
	// Timer says that a sample's period is nanoseconds of CPU time.
	Timer    bool
	HasStack bool
	Fields   []Field
	// Private is data for the caller's own use. A perf.data recording stores it, and returns it
	// unchanged when it is read.
	Private []byte
}

// A Field is one field of a Type. Its Name is a C identifier, and is unique in the Type.
type Field struct {
	Name  string
	Holds FieldType
	// Optional says that a value may be nil, false or true instead; see Instead.
	Optional bool
}

// A FieldType is the type of a field's values.
type FieldType uint8

// The types of field. Text is in a Value's Data, and the others are in its Word.
const (
	Integer FieldType = iota
	Pointer
	Boolean
	Text
)

// Instead says whether an optional field has a value of its type, or nil, false or true instead.
type Instead uint8

// The alternatives.
const (
	Present Instead = iota
	Nil
	False
	True
)

func (i Instead) String() string { return [...]string{"", "nil", "false", "true"}[i] }

// A Value is the value of one field in one record. Unless Instead is Present, Word and Data are
// zero.
type Value struct {
	Instead Instead
	Word    uint64
	Data    []byte
}

// A Record is an event, a sample or a span. Writers keep none of its slices, so the caller may
// reuse them.
type Record struct {
	Type          *Type
	Time          int64 // for a span, its end
	CPU, PID, TID int
	Comm, Site    string
	Values        []Value // one for each of the Type's Fields

	Duration     int64 // for a span
	Addr, Period uint64
	IP           *Location   // nil if it is not known
	Stack        []*Location // innermost first

	Private []byte // like Type.Private
}

// Chain returns the record's call chain: its stack, or its IP alone if it has no stack.
func (r *Record) Chain() []*Location {
	if len(r.Stack) == 0 && r.IP != nil {
		return []*Location{r.IP}
	}
	return r.Stack
}
