package session

import (
	"time"

	"gtr/compiler/object"
	"gtr/compiler/target"
	"gtr/compiler/types"
	"gtr/runtime/event"
)

// An Event is one emit. Its Record is valid only while the handler runs.
type Event struct {
	event.Record
	Schema *object.Record
	Site   *target.Site
}

// Fields returns what was emitted.
func (e Event) Fields() types.Datum { return types.Datum{Type: &e.Schema.Type, Memory: e.Body()} }

// readEvents delivers events for at most a tick, so that slow handlers starve no
// timer. It returns how soon it wants to be called again.
func (s *Session) readEvents() time.Duration {
	const clockEvery = 16
	start, count, more := time.Now(), 0, true
	wait := s.reader.Read(func(record event.Record) bool {
		s.deliver(record)
		count++
		more = count%clockEvery != 0 || time.Since(start) < event.Tick
		return more
	})
	if !more {
		return 0
	}
	return wait
}

func (s *Session) deliver(record event.Record) {
	if s.brake.hurried.Load() {
		s.undelivered++
		return
	}
	if record.Source() != event.Own {
		s.deliverFed(record)
		return
	}
	obj := s.batches[record.Batch()].loaded.Object
	e := &s.event // to pass it on by value would cost a flood a tenth of its time
	e.Record, e.Schema, e.Site = record, obj.Records[record.Schema()], obj.Sites[record.Site()]
	s.deliverEvent(e)
}

func (s *Session) deliverEvent(e *Event) {
	if kind := e.Schema.Kind; s.Export != nil && kind != object.PrintRecord && kind != object.PrintfRecord {
		s.succeeds(s.Export.Record(e))
	}
	if s.Timestamps {
		s.Output.stampLines(e.Time())
		defer s.Output.stampLines(0)
	}
	switch e.Schema.Kind {
	case object.PrintRecord:
		s.line = s.Codec.AppendPrint(s.line[:0], e.Fields())
	case object.PrintfRecord:
		s.line = s.Codec.AppendPrintf(s.line[:0], e.Schema.Format, e.Fields())
	case object.EventRecord, object.SampleRecord:
		if listeners := s.listenersOf(e.Schema); listeners != nil {
			s.dispatch(*e, listeners)
			return
		}
		if s.Export != nil && s.Export.Show(e) {
			return
		}
		s.line = append(s.AppendEvent(s.line[:0], *e), '\n')
	default:
		return
	}
	_, _ = s.Output.Write(s.line)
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
