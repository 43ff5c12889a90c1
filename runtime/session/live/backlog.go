package live

import (
	"errors"
	"time"

	"gtr/runtime/linux/ring"
	"gtr/runtime/session"
	"gtr/runtime/value/event"
)

// A part is a batch of the queue's records. It implements session.Part.
type part struct {
	queue   *queue
	decoder *decoder
	batch   ring.Batch
	until   int64
	// What Read has delivered.
	records, size int
}

func (p *part) Read(deliver func(*event.Event) bool) (whole bool) {
	for rest := p.batch[p.size:]; len(rest) > 0; p.records, p.size = p.records+1, len(p.batch)-len(rest) {
		var record ring.Record
		if record, rest = rest.Next(); record.Time() >= p.until || !deliver(p.decoder.decode(record)) {
			return false
		}
	}
	return true
}

func (p *part) Consume() { p.queue.collector.Load().Consume(p.records, p.size) }

// Split returns the oldest events in at most n parts, whose reading ends before the time until.
func (q *queue) Split(n int, until int64) (parts []session.Part) {
	c := q.collector.Load()
	if c == nil {
		return nil
	}
	batches, _ := c.Peek(make([]ring.Batch, 0, n))
	for i, batch := range batches {
		if i == len(q.decoders) {
			q.decoders = append(q.decoders, &decoder{queue: q})
		}
		parts = append(parts, &part{queue: q, decoder: q.decoders[i], batch: batch, until: until})
	}
	return parts
}

// Len returns how many events wait.
func (q *queue) Len() int64 {
	if c := q.collector.Load(); c != nil {
		return c.Len()
	}
	return 0
}

// oldest returns the first batch. If there is none, no event before the time complete is still to come.
func (q *queue) oldest() (batch ring.Batch, complete int64) {
	c := q.collector.Load()
	if c == nil {
		return nil, session.Never
	}
	var one [1]ring.Batch
	_, complete = c.Peek(one[:0])
	return one[0], complete
}

// Reached returns a time such that all earlier events have been delivered.
func (q *queue) Reached() int64 {
	batch, complete := q.oldest()
	switch {
	case len(batch) > 0:
		first, _ := batch.Next()
		return min(first.Time(), q.endedAt)
	case q.endedAt == session.Never:
		return min(complete, q.Clock.Now())
	case q.probeExited():
		// When the probe called exit() is not known, so no timer may run after the last event.
		return 0
	}
	return q.endedAt
}

// Drop discards the events that wait, and returns their number.
func (q *queue) Drop() int64 {
	if c := q.collector.Load(); c != nil {
		return c.Drop()
	}
	return 0
}

// finish is called once the probes are off and none is running.
func (q *queue) finish(haltedAt int64) {
	q.endedAt = haltedAt
	if c := q.collector.Load(); c != nil {
		c.Finish()
	}
}

// catchUp has the records that are in the rings now moved to the queue, at once if the run has ended.
func (q *queue) catchUp() {
	if c := q.collector.Load(); c != nil && q.endedAt != session.Never {
		c.Finish()
	} else if c != nil {
		c.Await(q.Clock.Now())
	}
}

var errNoMemory = errors.New("cannot allocate memory for the remaining events")

// read delivers the events before nextTimer, and returns how soon it wants to be called again.
// It returns after one ring.Tick at the latest, so that a flood cannot starve the REPL or the
// flushing of files.
func (q *queue) read(nextTimer int64, deliver func(*event.Event) bool) (time.Duration, error) {
	// Reading the clock costs as much as printing an event, so it is done ever more seldom. A
	// slow handler is still noticed early.
	const longestStride = 64
	start, stride, left, more := time.Now(), 1, 1, true
	take := func(e *event.Event) bool {
		if !more {
			return false
		}
		more = deliver(e)
		if left--; left == 0 {
			stride = min(2*stride, longestStride)
			left, more = stride, more && time.Since(start) < ring.Tick
		}
		return true
	}
	for more {
		batch, _ := q.oldest()
		if len(batch) == 0 && q.endedAt != session.Never && q.Len() > 0 {
			return 0, errNoMemory
		} else if len(batch) == 0 {
			return q.waitFor(nextTimer), nil
		}
		p := part{queue: q, decoder: &q.decoder, batch: batch, until: nextTimer}
		more = p.Read(take) && more
		p.Consume()
	}
	return 0, nil
}

// waitFor returns how long the session may wait while the queue is empty. A timer that is due
// waits for the events before it, which may still be in the rings.
func (q *queue) waitFor(nextTimer int64) time.Duration {
	wait := time.Duration(nextTimer - q.Clock.Now())
	if c := q.collector.Load(); wait <= 0 && c != nil {
		c.Await(nextTimer)
		return session.Never
	}
	return wait
}
