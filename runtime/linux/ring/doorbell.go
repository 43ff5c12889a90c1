package ring

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"
)

// A doorbell lets the reader stop polling while the rings are quiet. The reader sets a shared
// word before it sleeps. A program that writes a record and finds the word set also writes to
// the doorbell's ring, which wakes the reader.
type doorbell struct {
	ring   *ring
	asleep *atomic.Uint64
	since  int64 // when asleep was set
	// quietFrom is when polls began to find nothing, or 0.
	quietFrom int64
}

// quietBeforeSleep is how long the rings must be quiet before the reader stops polling. It is
// long because waking the reader is done by the traced task. That costs the task time, and
// shows up in probes on the scheduler.
const quietBeforeSleep = 5 * time.Second

// AddWakeup maps the ring buffer of role object.Wakeup, which has size bytes. asleep is the shared
// word object.ControlAsleep.
func (r *Reader) AddWakeup(fd, size int, asleep *atomic.Uint64) error {
	ring, err := mapRing(fd, size)
	if err != nil {
		return err
	}
	r.doorbell.Store(&doorbell{ring: ring, asleep: asleep})
	return r.listen(fd)
}

// needsPolling reports whether a record may turn up in the ring without ringing the doorbell.
// Other compilers' programs never ring it, and a ring that is not empty has a record on its way.
func (r *ring) needsPolling() bool { return r.source != Own || r.used() > 0 }

// idleWait returns how long to wait after a poll, made at the time polled, that found nothing.
func (b *doorbell) idleWait(polled int64, clock Clock) time.Duration {
	if b.quietFrom = cmp.Or(b.quietFrom, polled); polled-b.quietFrom < int64(quietBeforeSleep) {
		return Tick
	}
	if b.asleep.Load() == 0 {
		b.ring.consumer.Store(b.ring.producer.Load())
		b.asleep.Store(1)
		b.since = clock.Now()
	}
	// A program that read the word just before it was set does not ring. It had already
	// written its record by then, so one more poll finds that.
	if polled-b.since < int64(Tick/2) {
		return Tick
	}
	return math.MaxInt64
}
