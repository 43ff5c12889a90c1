package session

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"gtr/runtime/internal/parallel"
	"gtr/runtime/value/event"
)

// When one goroutine cannot format events as fast as they come, a backlog forms. Several then
// format one part of it each, while the session's goroutine writes their texts in order. No host
// code runs meanwhile, so the routes stay as they are. A part ends early at an event that needs
// the session's goroutine. The texts of the parts after it are then thrown away, and those events
// are delivered in the usual way.

const (
	// maxFormatters is enough to format events faster than one file takes their text.
	maxFormatters = 8
	// partsPerFormatter keeps the formatters busy for most of the time that a round takes.
	partsPerFormatter = 4
	// A round that takes longer than longestRound is held up by the reader of the results. It is
	// cut short, so that the session gets to its other work, and no round starts for a while.
	longestRound, restAfterSlowRound = 100 * time.Millisecond, time.Second
)

// A formattedPart is the text of the first events of a Part.
type formattedPart struct {
	text []byte
	// whole says that they are all of its events.
	whole bool
}

// partBuffers holds *formattedPart, and lets their memory go when the backlog has.
var partBuffers = sync.Pool{New: func() any { return new(formattedPart) }}

// printBacklog prints the oldest of the waiting events, up to a time, on several CPUs. It returns
// false if there are too few for that, or if the next one must be delivered in the usual way.
func (d *dispatcher) printBacklog(until int64) bool {
	s := d.session
	if !d.last.concurrent || s.backlog == nil || s.config.Timestamps || d.subscriptions != s.Handlers.subscriptions {
		return false
	}
	start := time.Now()
	if start.Before(d.serialUntil) {
		return false
	}
	// Half of the CPUs are left to the traced programs, and the session and its source need one each.
	formatters := min(max(runtime.GOMAXPROCS(0)/2-1, 1), maxFormatters)
	parts := s.backlog.Split(formatters*partsPerFormatter, until)
	if len(parts) < partsPerFormatter {
		return false
	}
	results := make([]chan *formattedPart, len(parts))
	for i := range results {
		results[i] = make(chan *formattedPart, 1)
	}
	var stopped atomic.Bool
	go func() {
		_ = parallel.For(len(parts), formatters, func(i int) error { // No job fails.
			results[i] <- d.formatPart(parts[i], &stopped)
			return nil
		})
	}()
	for i, part := range parts {
		formatted := <-results[i]
		if !stopped.Load() {
			s.config.Results.WriteUnwrapped(formatted.text)
			part.Consume()
			slow := time.Since(start) > longestRound
			if stopped.Store(slow || !formatted.whole); slow {
				d.serialUntil = time.Now().Add(restAfterSlowRound)
			}
		}
		partBuffers.Put(formatted)
	}
	return !stopped.Load()
}

func (d *dispatcher) formatPart(part Part, stopped *atomic.Bool) *formattedPart {
	formatted, r := partBuffers.Get().(*formattedPart), &route{}
	text := formatted.text[:0]
	formatted.whole = part.Read(func(e *event.Event) bool {
		if r.schema != e.Schema {
			if r = d.routes[e.Schema]; r == nil || !r.concurrent {
				return false
			}
		}
		longer, ok := r.format(text, e)
		if ok = ok && !stopped.Load(); ok {
			text = longer
		}
		return ok
	})
	formatted.text = text
	return formatted
}
