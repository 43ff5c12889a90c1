package session

import (
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/linux/ring"
)

// An Event is one emit. Its Record is valid only while the handler runs.
type Event struct {
	ring.Record
	Schema *object.Record
	Site   *target.Site
}

// Fields returns what was emitted.
func (e *Event) Fields() types.Datum { return types.Datum{Type: &e.Schema.Type, Memory: e.Body()} }

// readEvents delivers events for at most a tick, so that slow handlers starve no
// timer. It returns how soon it wants to be called again.
func (s *Session) readEvents() time.Duration {
	const clockEvery = 16
	start, count, more := time.Now(), 0, true
	wait := s.reader.Read(func(record ring.Record) bool {
		s.deliver(record)
		count++
		more = count%clockEvery != 0 || time.Since(start) < ring.Tick
		return more
	})
	if s.writePrinted(); !more {
		return 0
	}
	return wait
}

func (s *Session) deliver(record ring.Record) {
	if s.brake.hurried.Load() {
		s.undelivered++
		return
	}
	if record.Source() != ring.Own {
		s.writePrinted()
		s.deliverFed(record)
		return
	}
	obj := s.batches[record.Batch()].loaded.Object
	e := &s.event // a copy at each call would slow a flood
	e.Record, e.Schema, e.Site = record, obj.Records[record.Schema()], obj.Sites[record.Site()]
	if kind := e.Schema.Kind; kind == object.PrintRecord || kind == object.PrintfRecord {
		s.deliverPrint(e)
		return
	}
	s.writePrinted()
	s.deliverEvent(e)
}

// deliverPrint gathers lines where it can, since the Output's lock is a large part of a short line's cost.
func (s *Session) deliverPrint(e *Event) {
	const enough = 8 << 10
	if e.Schema.Kind == object.PrintRecord {
		s.printed = s.Codec.AppendPrint(s.printed, e.Fields())
	} else {
		s.printed = s.Codec.AppendPrintf(s.printed, &e.Schema.Format, e.Fields())
	}
	switch {
	case s.Timestamps:
		s.Output.stampLines(e.Time())
		s.writePrinted()
		s.Output.stampLines(0)
	case s.Output.Wrap != nil || len(s.printed) >= enough:
		s.writePrinted()
	}
}

func (s *Session) writePrinted() {
	if len(s.printed) > 0 {
		_, _ = s.Output.Write(s.printed)
		s.printed = s.printed[:0]
	}
}

func (s *Session) deliverEvent(e *Event) {
	if s.Export != nil {
		s.succeeds(s.Export.Record(e))
	}
	if e.Schema.Kind != object.EventRecord && e.Schema.Kind != object.SampleRecord {
		return
	}
	if s.Timestamps {
		s.Output.stampLines(e.Time())
		defer s.Output.stampLines(0)
	}
	if listeners := s.listenersOf(e.Schema); listeners != nil {
		s.dispatch(*e, listeners)
	} else if s.Export == nil || !s.Export.Show(e) {
		s.line = append(s.AppendEvent(s.line[:0], *e), '\n')
		_, _ = s.Output.Write(s.line)
	}
}

func (s *Session) listenersOf(schema *object.Record) []*listener {
	if schema.Kind == object.SampleRecord {
		return s.sampleListeners[schema.Sample]
	}
	return s.listeners[schema.Event]
}

// AppendEvent appends an event or a sample as it is printed.
func (s *Session) AppendEvent(dst []byte, e Event) []byte {
	if e.Schema.Kind == object.SampleRecord {
		return s.appendSample(dst, e)
	}
	return s.Codec.AppendFields(append(append(dst, e.Schema.Event.Name...), ':'), e.Fields())
}

func (s *Session) dispatch(e Event, listeners []*listener) {
	handled := false
	for _, l := range listeners {
		if !l.retired {
			l.event, handled = e, true
			s.call(&l.handler)
		}
	}
	if !handled {
		s.undelivered++
	}
}
