package session

import (
	"time"

	"gtr/compiler/object"
	"gtr/runtime/internal/loss"
	"gtr/runtime/value/event"
	"gtr/runtime/value/state"
)

// A Sink is where events end up: a saved file, or a Lua handler. It is called on the session's
// goroutine.
type Sink interface {
	Write(*event.Event) error
}

// A Formatter gives the Format of a schema's events. The session writes that text to its Results.
//
// A Sink that is also a Formatter, and is its topic's first subscriber, gets only the events that
// its Format refuses.
type Formatter interface {
	Format(*event.Schema) event.Format
}

// A Printer formats the events that nothing else takes, and refuses none. It writes the final
// results to the session's Results.
type Printer interface {
	Formatter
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
// that a recording loses if gtr is killed. A backlog or a slow handler can make it longer.
const exportDelay = 100 * time.Millisecond

// A dispatcher sends each event to its sinks: first to the Exporter, then to the handlers
// that subscribe to it, and to the Printer only if neither takes it.
type dispatcher struct {
	session *Session
	// routes are valid while Handlers.subscriptions equals subscriptions. last is the route of
	// the last event, since most events have the same schema as the one before.
	routes        map[*event.Schema]*route
	last          *route
	subscriptions int
	// lines collects formatted events until flush, because taking the stream's lock would be a
	// large part of the cost of each short line.
	lines []byte
	// serialUntil is when printBacklog may use other goroutines again.
	serialUntil time.Time
	// flushDue receives exportDelay after the first event that the Exporter has not flushed.
	flushDue  chan struct{}
	unflushed bool
	// exports says that some event has gone to the Exporter.
	exports bool
}

// A route is where the events of one schema go.
type route struct {
	schema      *event.Schema
	export      bool
	subscribers []*subscriber
	// format may be nil. If there are subscribers, it stands in for the first.
	format event.Format
	// concurrent says that format is all there is to do, and that any goroutine may call it.
	concurrent bool
}

func newDispatcher(s *Session) dispatcher {
	return dispatcher{session: s, routes: map[*event.Schema]*route{}, last: &route{}, flushDue: make(chan struct{}, 1)}
}

func (d *dispatcher) forgetRoutes() {
	clear(d.routes)
	d.last, d.subscriptions = &route{}, d.session.Handlers.subscriptions
}

func (d *dispatcher) routeOf(schema *event.Schema) *route {
	if d.subscriptions != d.session.Handlers.subscriptions {
		d.forgetRoutes()
	}
	if d.last.schema != schema {
		if d.last = d.routes[schema]; d.last == nil {
			d.last = d.newRoute(schema)
			d.routes[schema] = d.last
		}
	}
	return d.last
}

func (d *dispatcher) newRoute(schema *event.Schema) *route {
	s, r := d.session, &route{schema: schema}
	s.hadEvents = true
	if exporter := s.config.Exporter; !schema.IsPrint() {
		r.export, r.subscribers = exporter != nil && exporter.Takes(schema), s.Handlers.subscribers[schema.Topic()]
	}
	switch {
	case r.subscribers != nil:
		if first := r.subscribers[0]; first.formatter != nil && !first.failed {
			r.format = first.formatter.Format(schema)
		}
	case !r.export && schema.Kind != object.SpanRecord:
		r.format = s.config.Printer.Format(schema)
	}
	r.concurrent = r.format != nil && !r.export && len(r.subscribers) <= 1 && schema.IsSelfContained()
	return r
}

// deliver dispatches one event. It returns false if the source should return to the session,
// because a handler has added a timer, or the run or the delivery has to end.
func (d *dispatcher) deliver(e *event.Event) bool {
	s := d.session
	timers := len(s.Handlers.timers)
	if s.config.Timestamps {
		s.config.Results.SetTimestamp(e.Time())
		d.dispatch(e)
		d.flush()
		s.config.Results.SetTimestamp(0)
	} else {
		d.dispatch(e)
	}
	return len(s.Handlers.timers) == timers && s.shutdown.isStopped() == s.finishing && !s.shutdown.dropBacklog.Load()
}

func (d *dispatcher) dispatch(e *event.Event) {
	const flushAt = 16 << 10
	r := d.routeOf(e.Schema)
	if r.export {
		d.export(e)
	}
	subscribers, handled := r.subscribers, false
	if r.format != nil {
		if lines, ok := r.format(d.lines, e); ok {
			d.lines, subscribers, handled = lines, subscribers[min(1, len(subscribers)):], true
		}
	}
	if len(subscribers) > 0 {
		d.flush()
		if !d.callSubscribers(e, subscribers) && !handled {
			d.countUnhandled(r)
		}
	} else if len(d.lines) >= flushAt {
		d.flush()
	}
}

func (d *dispatcher) countUnhandled(r *route) {
	if r.export {
		d.session.onlySaved.Add(1)
	} else {
		d.session.undelivered.Add(1)
	}
}

// save is deliver for a backlog that is being given up. It only passes the event to the Exporter.
func (d *dispatcher) save(e *event.Event) {
	r := d.routeOf(e.Schema)
	if r.export {
		d.export(e)
	}
	if r.subscribers != nil || r.format != nil {
		d.countUnhandled(r)
	}
}

// flush passes the collected lines on. It must be called before anything else writes to Results.
func (d *dispatcher) flush() {
	if len(d.lines) > 0 {
		d.session.config.Results.WriteUnwrapped(d.lines)
		d.lines = d.lines[:0]
	}
}

func (d *dispatcher) export(e *event.Event) { d.exported(d.session.config.Exporter.Write(e)) }

// Exported takes the result of a write that host code has made to the Exporter. An error ends the run.
func (s *Session) Exported(err error) { s.dispatcher.exported(err) }

func (d *dispatcher) exported(err error) {
	d.session.succeeds(err)
	if !d.unflushed {
		d.unflushed, d.exports = true, true
		time.AfterFunc(exportDelay, func() { d.flushDue <- struct{}{} })
	}
}

func (d *dispatcher) flushExporter() {
	d.unflushed = false
	d.session.succeeds(d.session.config.Exporter.Flush())
}

// callSubscribers reports whether any was still there to be called.
func (d *dispatcher) callSubscribers(e *event.Event, subscribers []*subscriber) (called bool) {
	for _, one := range subscribers {
		if !one.failed {
			one.event, called = e, true
			if d.session.callHandler(&one.handler); one.failed {
				d.forgetRoutes()
			}
		}
	}
	return called
}
