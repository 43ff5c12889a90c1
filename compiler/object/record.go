package object

import (
	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/dsl/format"
)

// The offsets in the header of every record in a ring. The time has 64 bits and the other fields
// have 32. A program reads the clock after it has reserved the record. So any record that a reader
// cannot see yet has a later time than the moment at which the reader looked, which lets it merge
// rings in order.
const (
	HeaderTime   = 0
	HeaderBatch  = 8  // Batch.Number
	HeaderRecord = 12 // an index into that batch's Records
	HeaderSite   = 16 // an index into that batch's Sites
	HeaderCPU    = 20
	HeaderTID    = 24
	HeaderPID    = 28
	HeaderSize   = 32
)

// CommSize is the size of a command name, padded with NULs.
const CommSize = 16

// A RecordKind says what the host does with a record.
type RecordKind uint8

// The kinds of record.
const (
	// PrintRecord is a line of its fields, separated by tabs.
	PrintRecord RecordKind = iota
	// PrintfRecord has a field for each verb of Format. A field under a numeric
	// verb is an integer, a pointer or nil; one under %s may be anything.
	PrintfRecord
	// EventRecord is an emit of Event.
	EventRecord
	// SpanRecord is a call that has returned. Its fields are its ns and the time of its end. The record's own
	// time is read later, which is much later if the thread is preempted in between.
	SpanRecord
	// SampleRecord comes from the call of sample() in Sample. It is sent as the raw data of a perf
	// sample on the Samples map's event. It has those of the Sample... fields that its site can
	// provide.
	SampleRecord
)

// The fields of a SampleRecord.
const (
	SampleComm        = "comm"
	SampleIP          = "ip"     // an integer
	SampleSymbol      = "symbol" // the ip as a stack's frame, of kind Symbol
	SampleAddr        = "addr"
	SamplePeriod      = "period"
	SampleKernelStack = "kstack" // empty in user code
	SampleUserStack   = "ustack"
	SampleRaw         = "raw"
	SampleArgs        = "args" // a record
	SampleData        = "data" // the filter's record, or nil
)

// A Record describes the body of the records that one call in the script emits. The body follows
// the header, and is packed as packing.go says.
type Record struct {
	Kind   RecordKind
	At     diag.Span
	Type   types.Type // of kind Record
	Format format.Format
	Event  *capture.Event
	Sample *capture.Sample
}

// NewSpanRecord returns the record that a span sends for the timeline.
func NewSpanRecord(at diag.Span) *Record {
	fields := []types.Field{{Key: types.Key{Name: "ns"}, Type: types.Integer()}, {Key: types.Key{Name: "end"}, Type: types.Integer()}}
	return &Record{Kind: SpanRecord, At: at, Type: types.Type{Kind: types.Record, Fields: fields}}
}
