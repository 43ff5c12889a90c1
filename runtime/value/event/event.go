// Package event is the form in which records travel from a source to the sinks.
//
// An Event is a record's bytes with a Schema that says how to read them. A source makes
// each Schema once, and every sink reads fields through its plan. The package may import
// value, linux/ring and the compiler's packages.
package event

import (
	"bytes"
	"encoding/binary"

	"gtr/compiler/capture"
	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/linux/ring"
	"gtr/runtime/value"
)

// An Event is one print, emit, span or sample. It and its bytes are valid only during
// the call that receives it.
type Event struct {
	ring.Record
	Schema *Schema
	// Site is where the probe fired. It is nil if the Schema is Foreign.
	Site *target.Site
}

// A Format appends the text of an event to dst. It returns false if it needs host code for that
// event. If the schema is self-contained, several goroutines may call it at once.
type Format func(dst []byte, e *Event) (_ []byte, ok bool)

// A Schema describes the records that one call in a script makes.
type Schema struct {
	object.Record
	// Plan locates the fields in an event's Body.
	Plan *value.Plan
	// SampleFields is filled in for a sample only.
	SampleFields SampleFields
	// Foreign is set for the records of another compiler's program, which have no Plan.
	Foreign *Foreign

	size int
}

// SampleFields are the plans of a sample's fields. Each but Comm is nil if the site
// cannot give it.
type SampleFields struct {
	Comm, IP, Symbol, Addr, Period, Raw, Args, Data *value.Plan
	KernelStack, UserStack, Container               *value.Plan
}

// Foreign says how to read the records of an output map in a compiled BPF file.
type Foreign struct {
	// Decode is nil if the file does not give the records' type.
	Decode func(body []byte) capture.Value
}

// NewSchema makes the field plan for a kind of record.
func NewSchema(record object.Record) *Schema {
	s := &Schema{Record: record, size: record.Type.Size()}
	s.Plan = value.NewPlan(&s.Type)
	if field := s.Plan.Field; record.Kind == object.SampleRecord {
		s.SampleFields = SampleFields{
			Comm: field(object.SampleComm), IP: field(object.SampleIP), Symbol: field(object.SampleSymbol),
			Addr: field(object.SampleAddr), Period: field(object.SamplePeriod), Raw: field(object.SampleRaw),
			Args: field(object.SampleArgs), Data: field(object.SampleData),
			KernelStack: field(object.SampleKernelStack), UserStack: field(object.SampleUserStack), Container: field(object.ContainerField),
		}
	}
	return s
}

// NewForeignSchema returns the schema of an output map. Handlers subscribe to it as to an event.
func NewForeignSchema(name string, foreign Foreign) *Schema {
	return &Schema{Record: object.Record{Kind: object.EventRecord, Event: &capture.Event{Name: name}}, Foreign: &foreign}
}

// A Topic is what a handler subscribes to: an event(), or a call of sample().
type Topic struct {
	Event  *capture.Event
	Sample *capture.Sample
}

// Topic returns the zero Topic for prints and spans, which have no handlers.
func (s *Schema) Topic() Topic { return Topic{s.Event, s.Sample} }

// IsPrint reports whether the records come from print or printf.
func (s *Schema) IsPrint() bool {
	return s.Kind == object.PrintRecord || s.Kind == object.PrintfRecord
}

// CodeFields returns the fields, at any depth of the records, that may be shown by the name of code or by
// the path of a cgroup.
func (s *Schema) CodeFields() []*value.Plan {
	return s.Plan.Select(func(t *types.Type) bool {
		return t.Kind == types.Symbol || t.Kind == types.Stack || t.Kind == types.Copy || t.Kind == types.Cgroup ||
			t.Shown != nil && t.Shown.As == types.AsCode
	})
}

// IsSelfContained reports whether the text of a record follows from its bytes alone, with no
// names or types to look up. Containers do not count, since any goroutine may name those.
func (s *Schema) IsSelfContained() bool { return s.Foreign == nil && s.CodeFields() == nil }

// SavedSize is the size of a record's body in a run that saves to a file. There, the task's
// command name follows the fields of each record that is not a sample.
func (s *Schema) SavedSize() int {
	if s.Kind == object.SampleRecord {
		return s.size
	}
	return s.size + object.CommSize
}

// Comm returns the task's command name, or nothing if the record does not carry it.
func (e *Event) Comm() (comm []byte) {
	body, size := e.Body(), e.Schema.size
	if field := e.Schema.SampleFields.Comm; field != nil {
		comm, _ = field.In(body).Buffer()
		return comm
	}
	comm, _, _ = bytes.Cut(body[size:min(size+object.CommSize, len(body))], []byte{0})
	return comm
}

// Word returns a field that is an integer, a pointer or a symbol. It returns 0 if field is nil.
func (e *Event) Word(field *value.Plan) int64 {
	if field == nil || !field.Type.Kind.IsWord() {
		return 0
	}
	return field.In(e.Body()).Word()
}

// Stack returns a sample's call chain: the kernel's frames, and then the user's.
func (e *Event) Stack() (stack capture.Packed, has bool) {
	stack.Kind = types.Stack
	for _, field := range [...]*value.Plan{e.Schema.SampleFields.KernelStack, e.Schema.SampleFields.UserStack} {
		if field == nil {
			continue
		}
		has = true
		if part := field.In(e.Body()); part.Tag() == types.TagPayload {
			words, cut := part.Buffer()
			stack.Data, stack.Cut = stack.Data+string(words), stack.Cut || cut
		}
	}
	return stack, has
}

// SetHeader fills in the header of a record that does not come from the kernel.
func (e *Event) SetHeader(time int64, cpu, pid, tid int) {
	binary.LittleEndian.PutUint64(e.Record[object.HeaderTime:], uint64(time))
	binary.LittleEndian.PutUint32(e.Record[object.HeaderCPU:], uint32(cpu))
	binary.LittleEndian.PutUint32(e.Record[object.HeaderPID:], uint32(pid))
	binary.LittleEndian.PutUint32(e.Record[object.HeaderTID:], uint32(tid))
}
