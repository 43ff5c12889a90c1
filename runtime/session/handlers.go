package session

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gtr/runtime/value/event"
)

// A handler is host code that the session calls.
type handler struct {
	run         func() error
	takesEvents bool
	// failed says that it has returned an error, and is not to be called again.
	failed bool
	// interrupted says that the session has stopped it, because of a signal.
	interrupted bool
}

// A subscriber is a handler that passes events to a sink.
type subscriber struct {
	handler
	// event is the argument for the next run. Keeping it here avoids a closure for each event.
	event *event.Event
	// formatter is the sink, if that is a Formatter.
	formatter Formatter
}

type timer struct {
	handler
	delay   time.Duration
	repeats bool
	due     int64 // Never until tracing has begun
}

// Handlers holds the host code that a script has registered.
type Handlers struct {
	now           func() int64
	timersStarted bool

	starts, exits []*handler
	timers        []*timer
	subscribers   map[event.Topic][]*subscriber
	// subscriptions counts the changes to subscribers, so that the dispatcher can cache lookups.
	subscriptions int
}

func newHandlers(now func() int64) Handlers {
	return Handlers{now: now, subscribers: map[event.Topic][]*subscriber{}}
}

// OnStart registers code to run once all probes are attached, before the command starts.
// If tracing has begun, the code runs at the first opportunity.
func (h *Handlers) OnStart(run func() error) {
	if h.timersStarted {
		h.After(0, run)
	} else {
		h.starts = append(h.starts, &handler{run: run})
	}
}

// OnExit registers code to run at the end, after all events.
func (h *Handlers) OnExit(run func() error) { h.exits = append(h.exits, &handler{run: run}) }

// Subscribe sends a topic's events to a sink that runs host code. They are then not printed.
func (h *Handlers) Subscribe(topic event.Topic, sink Sink) {
	s := &subscriber{handler: handler{takesEvents: true}}
	s.run = func() error { return sink.Write(s.event) }
	s.formatter, _ = sink.(Formatter)
	h.subscribers[topic] = append(h.subscribers[topic], s)
	h.subscriptions++
}

// Every registers code to run at each interval, and once more for the last, partial one.
func (h *Handlers) Every(interval time.Duration, run func() error) { h.addTimer(interval, true, run) }

// After registers code to run once after a delay, unless the run ends first.
func (h *Handlers) After(delay time.Duration, run func() error) { h.addTimer(delay, false, run) }

func (h *Handlers) addTimer(delay time.Duration, repeats bool, run func() error) {
	t := &timer{handler: handler{run: run}, delay: delay, repeats: repeats, due: Never}
	if h.timersStarted {
		t.due = h.now() + int64(delay)
	}
	h.timers = append(h.timers, t)
}

func (h *Handlers) removeTimer(t *timer) {
	h.timers = slices.DeleteFunc(h.timers, func(other *timer) bool { return other == t })
}

// startTimers starts the clock of the timers so far. The time spent attaching probes does not count.
func (h *Handlers) startTimers(now int64) {
	h.timersStarted = true
	for _, t := range h.timers {
		t.due = now + int64(t.delay)
	}
}

// nextTimer returns the timer that is due first, or nil. Of several, it is the one that was added first.
func (h *Handlers) nextTimer() *timer {
	if len(h.timers) == 0 {
		return nil
	}
	return slices.MinFunc(h.timers, func(a, b *timer) int { return cmp.Compare(a.due, b.due) })
}

func (h *Handlers) nextDue() int64 {
	if t := h.nextTimer(); t != nil {
		return t.due
	}
	return Never
}

// A Checkpoint is the set of handlers at one time.
type Checkpoint struct {
	handlers                     *Handlers
	timers, exits, subscriptions int
	subscribers                  map[event.Topic][]*subscriber
}

// Checkpoint lets the REPL undo an entry that fails. No handler may run until the last use of the result.
func (h *Handlers) Checkpoint() Checkpoint {
	return Checkpoint{h, len(h.timers), len(h.exits), h.subscriptions, maps.Clone(h.subscribers)}
}

// HasAdditions reports whether any handler has been registered since the checkpoint.
func (c Checkpoint) HasAdditions() bool {
	h := c.handlers
	return len(h.timers) > c.timers || len(h.exits) > c.exits || h.subscriptions > c.subscriptions
}

// Restore removes the handlers that have been registered since the checkpoint.
func (c Checkpoint) Restore() {
	h := c.handlers
	h.timers, h.exits, h.subscribers = h.timers[:c.timers], h.exits[:c.exits], c.subscribers
	h.subscriptions++
}
