package sink

import (
	"encoding/binary"

	"gtr/compiler/capture"
	"gtr/compiler/types"
	"gtr/dsl/diag"
	"gtr/runtime/internal/memo"
	"gtr/runtime/sink/perfetto"
	"gtr/runtime/sink/trace"
	"gtr/runtime/value"
	"gtr/runtime/value/event"
)

// schedulerEvents are the events that a script has declared to be context switches or wake-ups.
// A busy machine has millions of them, so they go from their bytes to the file without entering Lua.
type schedulerEvents struct {
	readers map[*capture.Event]schedulerReader
	writers memo.Map[*event.Schema, schedulerWriter]
	// comms saves making a string of each name in each event.
	comms map[string]string
}

// A schedulerReader finds the fields of one kind of event.
type schedulerReader func(fields *fieldFinder) schedulerWriter

type schedulerWriter func(*perfetto.Writer, *event.Event) error

func (s *schedulerEvents) bind(topic *capture.Event, reader schedulerReader) {
	if s.readers == nil {
		s.readers, s.comms = map[*capture.Event]schedulerReader{}, map[string]string{}
	}
	s.readers[topic] = reader
}

func (s *schedulerEvents) has(schema *event.Schema) bool { return s.readers[schema.Event] != nil }

// writerOf returns nil for any other event. If the event lacks a field, it returns an error once, and nil after that.
func (s *schedulerEvents) writerOf(schema *event.Schema) (schedulerWriter, error) {
	if write := s.writers.Get(schema); write != nil || !s.has(schema) {
		return write, nil
	}
	fields := &fieldFinder{schedulerEvents: s, schema: schema}
	write := s.readers[schema.Event](fields)
	if fields.err != nil {
		delete(s.readers, schema.Event)
		return nil, fields.err
	}
	s.writers.Set(schema, write)
	return write, nil
}

func switchReader(fields *fieldFinder) schedulerWriter {
	prev, next, state := fields.thread("prev"), fields.thread("next"), fields.find(types.Int, "state")
	var s trace.Switch
	return func(w *perfetto.Writer, e *event.Event) error {
		s.Time, s.CPU, s.State = e.Time(), e.CPU(), trace.ThreadState(e.Word(state))
		prev(&s.Prev, e.Body())
		next(&s.Next, e.Body())
		return w.WriteSwitch(&s)
	}
}

func wakeupReader(fields *fieldFinder) schedulerWriter {
	waker, woken := fields.thread("waker"), fields.thread("woken")
	wokenCPU, interrupt := fields.find(types.Int, "woken_cpu"), fields.find(types.None, "interrupt")
	var u trace.Wakeup
	return func(w *perfetto.Writer, e *event.Event) error {
		u.Time, u.CPU, u.WokenCPU = e.Time(), e.CPU(), int(e.Word(wokenCPU))
		u.Interrupt = interrupt.In(e.Body()).Tag() == types.TagTrue
		waker(&u.Waker, e.Body())
		woken(&u.Woken, e.Body())
		return w.WriteWakeup(&u)
	}
}

// A fieldFinder finds the fields that an event must have. It keeps the error of the first that is missing.
type fieldFinder struct {
	*schedulerEvents
	schema *event.Schema
	err    error
}

// find returns the field at a path. It must always hold its kind of value; types.None stands for a boolean.
func (f *fieldFinder) find(kind types.Kind, path ...string) *value.Plan {
	plan, name := f.schema.Plan, ""
	for _, part := range path {
		if name += "." + part; plan != nil {
			plan = plan.Field(part)
		}
	}
	if f.err == nil && (plan == nil || plan.Type.Kind != kind || kind != types.None && !plan.Type.Is(kind)) {
		wanted := map[types.Kind]string{types.Int: "an integer", types.String: "a string", types.None: "a boolean"}[kind]
		f.err = diag.Errorf(f.schema.At, "the timeline needs the field %s of the event '%s', and it must always be %s", name[1:], f.schema.Event.Name, wanted)
	}
	return plan
}

// thread returns a function that reads the field with a name, which is a record of a thread.
func (f *fieldFinder) thread(name string) func(t *trace.Thread, body []byte) {
	pid, tid, priority := f.find(types.Int, name, "pid"), f.find(types.Int, name, "tid"), f.find(types.Int, name, "prio")
	comm := f.find(types.String, name, "comm")
	return func(t *trace.Thread, body []byte) {
		integer := func(field *value.Plan) int { return int(int32(binary.LittleEndian.Uint32(body[field.Offset:]))) }
		text, _ := comm.In(body).Buffer()
		t.PID, t.TID, t.Priority, t.Comm = integer(pid), integer(tid), integer(priority), f.intern(text)
	}
}

func (s *schedulerEvents) intern(comm []byte) string {
	const most = 1 << 14
	text, known := s.comms[string(comm)]
	if !known {
		if len(s.comms) == most {
			clear(s.comms)
		}
		text = string(comm)
		s.comms[text] = text
	}
	return text
}
