package session

import (
	"time"

	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Sink is where events end up: text, JSON, a saved file, or a Lua handler. It is called
// on the session's goroutine.
type Sink interface {
	Write(*event.Event) error
}

// A Printer is the sink for what nothing else takes. It writes to the session's Results.
type Printer interface {
	Sink
	// Flush passes on any lines that Write has collected. The session calls it before
	// anything else writes to Results, which keeps the lines in order.
	Flush()
	// These print the state that host code has not read.
	WriteAggregation(*state.Snapshot)
	WriteMap(state.Table)
	// WriteLosses comes last.
	WriteLosses(loss.List)
}

// An Exporter is the sink that saves events to files. An error from it ends the run.
type Exporter interface {
	Sink
	// Begin is called once nothing can keep the run from starting, so it may replace older files.
	Begin() error
	// Takes reports whether the events of a schema are saved.
	Takes(*event.Schema) bool
	// Flush writes buffered events to the files.
	Flush() error
}

// exportDelay is the longest that an event waits in the Exporter's buffers, and so the most
// that a recording loses if gtr is killed. A slow handler can make it longer.
const exportDelay = 100 * time.Millisecond

// A dispatcher sends each event to its sinks: first to the Exporter, then to the handlers
// that subscribe to it, and to the Printer only if neither takes it.
type dispatcher struct {
	session *Session
	// route is that of the last event. Most events have the same schema as the one before.
	route route
	// flushDue receives exportDelay after the first event that the Exporter has not flushed.
	flushDue  chan struct{}
	unflushed bool
}

// A route is where the events of one schema go.
type route struct {
	schema          *event.Schema
	subscriptions   int
	export, printed bool
	subscribers     []*subscriber
}

func newDispatcher(s *Session) dispatcher {
	return dispatcher{session: s, flushDue: make(chan struct{}, 1)}
}

func (d *dispatcher) findRoute(schema *event.Schema) {
	handlers, exporter := &d.session.Handlers, d.session.config.Exporter
	r := route{schema: schema, subscriptions: handlers.subscriptions, subscribers: handlers.subscribers[schema.Topic()]}
	r.export = exporter != nil && exporter.Takes(schema)
	r.printed = !r.export && r.subscribers == nil && schema.Kind != object.SpanRecord
	d.route = r
}

// deliver dispatches one event. It returns false if a handler has added a timer, or the run
// has been stopped.
func (d *dispatcher) deliver(e *event.Event) bool {
	s := d.session
	timers := len(s.Handlers.timers)
	switch {
	case s.shutdown.dropEvents.Load():
		s.undelivered.Add(1)
	case s.config.Timestamps:
		s.config.Results.SetTimestamp(e.Time())
		d.dispatch(e)
		s.config.Printer.Flush()
		s.config.Results.SetTimestamp(0)
	default:
		d.dispatch(e)
	}
	return len(s.Handlers.timers) == timers && !s.shutdown.isStopped()
}

func (d *dispatcher) dispatch(e *event.Event) {
	s := d.session
	if e.Schema.IsPrint() {
		s.succeeds(s.config.Printer.Write(e))
		return
	}
	if d.route.schema != e.Schema || d.route.subscriptions != s.Handlers.subscriptions {
		d.findRoute(e.Schema)
	}
	switch r := &d.route; {
	case r.printed:
		s.succeeds(s.config.Printer.Write(e))
	case r.export:
		d.export(e)
		fallthrough
	default:
		d.callSubscribers(e, r.subscribers)
	}
}

func (d *dispatcher) export(e *event.Event) {
	d.session.succeeds(d.session.config.Exporter.Write(e))
	if !d.unflushed {
		d.unflushed = true
		time.AfterFunc(exportDelay, func() { d.flushDue <- struct{}{} })
	}
}

func (d *dispatcher) flushExporter() {
	d.unflushed = false
	d.session.succeeds(d.session.config.Exporter.Flush())
}

func (d *dispatcher) callSubscribers(e *event.Event, subscribers []*subscriber) {
	if subscribers == nil {
		return
	}
	s, handled := d.session, false
	s.config.Printer.Flush()
	for _, one := range subscribers {
		if !one.failed {
			one.event, handled = e, true
			s.callHandler(&one.handler)
		}
	}
	if !handled {
		s.undelivered.Add(1)
	}
}
